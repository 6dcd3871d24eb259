//! Fetches one target, within a time and a size, and from allowed addresses only.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, StatusCode};
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};

use super::addresses::may_fetch;
use super::page::Page;
use crate::link::Networks;
use crate::resolve::Guards;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 8;
/// Some pages have most of a megabyte of script above their title.
const MAX_BODY_BYTES: usize = 1 << 20;

pub enum Failure {
    /// The site says that the page is no more.
    Gone(String),
    /// The site does not answer.
    Down(String),
    /// Nothing can be told: it wants a sign-in or turns robots away, or may not be fetched.
    Unknown(String),
}

#[derive(Debug, thiserror::Error)]
#[error("its address is not public, and not in previews.allowed_networks")]
struct NotAllowed;

/// Connections go to the very addresses that were checked, so a name cannot change in between.
struct AllowedOnly(Networks);

impl Resolve for AllowedOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.0.clone();
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0))
                .await?
                .filter(|found| may_fetch(found.ip(), &allowed))
                .collect();
            if addresses.is_empty() { Err(NotAllowed.into()) } else { Ok(Box::new(addresses.into_iter()) as _) }
        })
    }
}

pub struct Fetcher {
    client: Client,
    allowed: Networks,
    guards: Arc<Guards>,
}

impl Fetcher {
    pub fn new(allowed: Networks, guards: Arc<Guards>) -> reqwest::Result<Self> {
        let client = Client::builder()
            // A proxy would resolve names itself, unchecked.
            .no_proxy()
            .dns_resolver(Arc::new(AllowedOnly(allowed.clone())))
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .user_agent(concat!("Mozilla/5.0 (compatible; Waypost/", env!("CARGO_PKG_VERSION"), "; link preview bot)"));
        Ok(Self { client: client.build()?, allowed, guards })
    }

    pub async fn fetch(&self, target: &str) -> Result<Page, Failure> {
        let deadline = Instant::now() + TIMEOUT;
        let answer = timeout_at(deadline, self.follow(target)).await;
        let mut response = answer.map_err(|_| Failure::Down(format!("no answer in {TIMEOUT:?}")))??;
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or("text/html")
            .to_ascii_lowercase();
        let mut body = Vec::new();
        // A page that never ends has usually said its title by then.
        while content_type.contains("html")
            && body.len() < MAX_BODY_BYTES
            && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
        {
            body.extend_from_slice(&chunk[..chunk.len().min(MAX_BODY_BYTES - body.len())]);
        }
        let url = response.url().clone();
        Ok(tokio::task::spawn_blocking(move || Page::read(&body, &content_type, &url)).await.unwrap_or_default())
    }

    async fn follow(&self, target: &str) -> Result<Response, Failure> {
        let mut next = Url::parse(target).ok();
        for _ in 0..=MAX_REDIRECTS {
            let url = next
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or_else(|| Failure::Unknown("it redirects off the web".to_owned()))?;
            if let Some(host) = self.guards.refused_host(url.as_str().as_bytes()) {
                return Err(Failure::Unknown(format!("it leads to {host}, which is not allowed here")));
            }
            // An address in the URL goes to no resolver.
            let is_allowed = match url.host() {
                Some(Host::Ipv4(address)) => may_fetch(address.into(), &self.allowed),
                Some(Host::Ipv6(address)) => may_fetch(address.into(), &self.allowed),
                _ => true,
            };
            if !is_allowed {
                return Err(Failure::Unknown(NotAllowed.to_string()));
            }
            let response =
                self.client.get(url.clone()).header(ACCEPT, "text/html,*/*;q=0.5").send().await.map_err(failure)?;
            let (status, location) = (response.status(), response.headers().get(LOCATION));
            let cause = format!("status {}", status.as_u16());
            next = match location {
                Some(location) if status.is_redirection() => {
                    url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
                }
                _ if status.is_success() => return Ok(response),
                _ if matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE) => return Err(Failure::Gone(cause)),
                _ if status.is_server_error() => return Err(Failure::Down(cause)),
                _ => return Err(Failure::Unknown(cause)),
            };
        }
        Err(Failure::Unknown(format!("more than {MAX_REDIRECTS} redirects")))
    }
}

fn failure(error: reqwest::Error) -> Failure {
    let error = anyhow::Error::from(error.without_url());
    let cause = error.root_cause();
    if cause.is::<NotAllowed>() { Failure::Unknown(cause.to_string()) } else { Failure::Down(cause.to_string()) }
}
