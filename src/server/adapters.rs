//! Hands `manage` and `edge` what they need of modules that they may not import.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::edge::tls::CertificateStorage;
use crate::edge::{Desk, Upstreams};
use crate::link::{PublicRequest, Site};
use crate::manage::{Manager, SiteProbe};
use crate::store::Store;

pub struct PublicDesk(pub Arc<Manager>);

#[async_trait]
impl Desk for PublicDesk {
    async fn answer(&self, request: PublicRequest<'_>) -> http::Response<bytes::Bytes> {
        let (head, body) = crate::api::public::answer(&self.0, request).await.into_parts();
        http::Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default())
    }
}

#[async_trait]
impl CertificateStorage for Store {
    async fn read(&self, prefix: &str) -> anyhow::Result<BTreeMap<String, String>> {
        Ok(self.secrets(prefix).await?)
    }

    async fn write(&self, name: &str, text: &str, lasts: Option<Duration>) -> anyhow::Result<()> {
        Ok(self.put_secret(name, text, lasts).await?)
    }

    async fn claim(&self, name: &str, lasts: Duration, longest: Duration) -> anyhow::Result<bool> {
        Ok(self.claim_turn(name, lasts, longest).await?)
    }
}

#[async_trait]
impl SiteProbe for Upstreams {
    async fn status(&self, site: &Site, path: &str) -> Result<u16, String> {
        self.status_of(site, path).await
    }
}
