//! Visitors' reports of abuse, and what an admin does about them.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fields::one_line;
use super::{Actor, Change, Manager, Refusal, Result};
use crate::link::subscriber;
use crate::resolve::Limit;

const MAX_REASON_CHARS: usize = 1000;
const REPORTS_SHOWN: usize = 1000;

#[derive(Serialize, utoipa::ToSchema)]
pub struct AbuseReport {
    pub code: String,
    pub long_url: String,
    pub owner: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// A stranger's text.
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    /// Turn the link off.
    Disable,
    /// Leave the link as it is.
    Dismiss,
}

impl Manager {
    pub async fn report_abuse(&self, from: IpAddr, host: &[u8], path: &str, reason: &str) -> Result<()> {
        let policy = self.policy.load_full();
        let reason = one_line("reason", &reason.split_whitespace().collect::<Vec<_>>().join(" "), MAX_REASON_CHARS)?;
        if reason.is_empty() {
            return Err(Refusal::invalid("reason", "is required"));
        }
        self.guards.limiter.take(Limit::AnonymousWrites, subscriber(from), 1).await?;
        let link = self.matching(policy.sites.for_host(host), host, path).await?.link;
        Ok(self.store.add_complaint(link.id, &reason).await?)
    }

    /// The oldest that are still open.
    pub async fn abuse_reports(&self, actor: &Actor, site: Option<&str>) -> Result<Vec<AbuseReport>> {
        actor.require_admin("read reports of abuse")?;
        let policy = self.policy.load_full();
        let complaints = self.store.complaints(&policy.site_for(actor, site)?.name, REPORTS_SHOWN).await?;
        let reports = complaints.into_iter().map(|complaint| {
            let link = complaint.about.link;
            AbuseReport {
                code: link.code.to_string(),
                long_url: link.long_url.as_str().to_owned(),
                owner: link.owner,
                at: complaint.made_at,
                reason: complaint.reason,
            }
        });
        Ok(reports.collect())
    }

    /// Closes every report of a link.
    pub async fn rule_on_abuse(&self, actor: &Actor, site: Option<&str>, code: &str, ruling: Ruling) -> Result<()> {
        actor.require_admin("act on reports of abuse")?;
        let link = self.existing(self.policy.load_full().site_for(actor, site)?, code).await?.link;
        if ruling == Ruling::Disable {
            self.change(actor, site, code, Change::take_down(), None).await?;
        }
        Ok(self.store.remove_complaints(link.id).await?)
    }
}
