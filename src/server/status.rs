//! Asks the store, Redis and the upstreams how they are, and reads the certificates' dates, for the status page.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;

use super::node::Node;
use crate::config::ConfigError;
use crate::edge::Upstreams;
use crate::edge::tls::Certificates;
use crate::edge::tls::pem::Identity;
use crate::link::Sites;
use crate::manage::{Condition, Finding, Inspector};
use crate::resolve::{Duty, Redis};
use crate::store::Store;

const PATIENCE: Duration = Duration::from_secs(3);
/// Renewal is overdue in the last such part of a certificate's life: 15 days of 90.
const OVERDUE_PART: i32 = 6;

pub struct Surroundings {
    store: Store,
    engine: &'static str,
    redis: Option<Redis>,
    upstreams: Arc<Upstreams>,
    /// Of each listener that speaks TLS.
    certificates: Vec<(&'static str, Arc<Certificates>)>,
}

impl Surroundings {
    pub fn of(node: &Node) -> Result<Self, ConfigError> {
        let settings = &node.settings;
        let edge = settings.tls.is_some().then(|| ("Visitors", node.certificates.clone()));
        let admin = (!settings.admin.certificates.is_empty()).then(|| ("Dashboard", node.admin_certificates.clone()));
        Ok(Self {
            store: node.module.store.clone(),
            engine: if settings.store.url.is_postgres() { "Postgres" } else { "SQLite" },
            redis: Redis::configured(settings, Duty::Lookups)?,
            upstreams: node.upstreams.clone(),
            certificates: edge.into_iter().chain(admin).collect(),
        })
    }
}

#[async_trait]
impl Inspector for Surroundings {
    async fn inspect(&self, sites: &Sites) -> Vec<Finding> {
        let mut checks = vec![timed("Store", self.engine.to_owned(), self.store.check()).boxed()];
        for index in 0..self.store.replicas() {
            checks.push(timed("Store", format!("Replica {}", index + 1), self.store.check_replica(index)).boxed());
        }
        if let Some(redis) = &self.redis {
            checks.push(timed("Redis", "Shared cache".to_owned(), redis.check()).boxed());
        }
        for site in sites.iter() {
            for url in &site.upstreams {
                let subject = format!("{} ({})", url.origin().ascii_serialization(), site.name);
                let check = self.upstreams.check(site, url).map(|answer| match answer? {
                    status @ 500.. => Err(format!("It answers with the status {status}")),
                    _ => Ok(()),
                });
                checks.push(timed("Upstreams", subject, check).boxed());
            }
        }
        let mut findings = join_all(checks).await;
        for (listener, certificates) in &self.certificates {
            let in_use = certificates.in_use();
            findings.extend(in_use.iter().map(|identity| certificate(listener, identity)));
            findings.extend(in_use.is_empty().then(|| Finding {
                part: "Certificates",
                subject: (*listener).to_owned(),
                condition: Condition::Failing,
                detail: "None has been issued yet".to_owned(),
            }));
        }
        let mut in_order = Vec::new();
        for (part, without) in [
            ("Store", ""),
            ("Redis", "Lookups go from memory to the store"),
            ("Upstreams", "Every site is a short domain"),
            ("Certificates", "This node speaks plain HTTP"),
        ] {
            let found: Vec<_> = findings.extract_if(.., |finding| finding.part == part).collect();
            let unused =
                Finding { part, subject: "None".to_owned(), condition: Condition::Unused, detail: without.to_owned() };
            in_order.extend(if found.is_empty() { vec![unused] } else { found });
        }
        in_order
    }
}

async fn timed(part: &'static str, subject: String, check: impl Future<Output = Result<(), impl Display>>) -> Finding {
    let began = Instant::now();
    let (condition, detail) = match tokio::time::timeout(PATIENCE, check).await {
        Ok(Ok(())) => (Condition::Working, format!("Answered in {:.1} ms", began.elapsed().as_secs_f64() * 1000.0)),
        Ok(Err(cause)) => (Condition::Failing, cause.to_string()),
        Err(_) => (Condition::Failing, format!("No answer within {PATIENCE:?}")),
    };
    Finding { part, subject, condition, detail }
}

fn certificate(listener: &str, identity: &Identity) -> Finding {
    let (life, left) =
        [identity.starts_at, Timestamp::now()].map(|since| identity.expires_at.duration_since(since)).into();
    let until = format!("Valid until {}", identity.expires_at.strftime("%-d %b %Y, %H:%M UTC"));
    let (condition, detail) = match identity.date_fault() {
        Some(fault) => (Condition::Failing, format!("It {fault}")),
        None if left < life / OVERDUE_PART => (Condition::Doubtful, format!("{until}, and due for renewal")),
        None => (Condition::Working, until),
    };
    Finding { part: "Certificates", subject: format!("{listener}: {}", identity.names.join(", ")), condition, detail }
}
