//! Short links as a module of any Pingora proxy. The binary is built on the same parts.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pingora::http::ResponseHeader;
use pingora::server::ShutdownWatch;
use pingora::services::background::{BackgroundService, GenBackgroundService, background_service};
use pingora_proxy::Session;

use super::click_stream::ClickStream;
use super::jobs::{keep_running, keep_saving};
use super::stores::open_unless_down;
use crate::clicks::{self, Clicks, Geoip, Saver};
use crate::config::{ConfigError, Settings};
use crate::edge::{Links, Outcome, Unmatched};
use crate::link::Sites;
use crate::resolve::{Guards, HostLists, Limiter, Resolver};
use crate::store::Store;
use crate::visitor_pages::Frames;

/// Pingora does not say when its last request has ended, so from the signal on, clicks are saved this often.
const SAVE_WHILE_STOPPING: Duration = Duration::from_millis(100);

/// Answers short links inside your own Pingora proxy. Clones share everything.
#[derive(Clone)]
pub struct ShortLinks {
    pub(super) links: Arc<Links>,
    pub(super) resolver: Arc<Resolver>,
    pub(super) guards: Arc<Guards>,
    pub(super) store: Store,
    pub(super) clicks: Arc<Clicks>,
    fold_every: Duration,
}

/// The settings are faulty, or the store turned Waypost away. A store that is merely down is no error.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

impl std::fmt::Debug for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl ShortLinks {
    /// Opens the store, and creates or migrates its tables.
    pub fn new(settings: &Settings) -> Result<Self, StartError> {
        if settings.upstreams.is_empty() {
            tracing::warn!("list your site in `upstreams`, so that no code can hide one of its pages");
        }
        // Connections belong to the runtime that made them, so this look uses its own of both.
        let look = || -> anyhow::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            Ok(runtime.block_on(open_unless_down(&super::store(settings)?)).map(drop)?)
        };
        let looked = std::thread::scope(|scope| scope.spawn(look).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let built = looked.and_then(|()| {
            Ok(Self::build(
                settings,
                Arc::new(settings.sites()),
                Geoip::configured(settings)?,
                HostLists::read(&settings.targets)?,
                Unmatched::Host,
            )?)
        });
        built.map_err(|error| StartError(format!("{error:#}")))
    }

    /// Call it first in your `request_filter`. `true` means that the request was a link's, and has been answered.
    pub async fn request_filter(&self, session: &mut Session) -> pingora::Result<bool> {
        let is_answered = self.links.request_filter(session).await?;
        if !is_answered {
            Outcome::Proxied.count();
        }
        Ok(is_answered)
    }

    /// Optional, for your `response_filter`: notes the site's 404s for the report of missed paths, and
    /// turns one into a 503 where the path may be a link that could not be looked up.
    pub fn response_filter(&self, session: &Session, response: &mut ResponseHeader) -> pingora::Result<()> {
        self.links.response_filter(session, response)
    }

    /// Follows changes of links and saves clicks. Add it to your server, once.
    pub fn background_service(&self) -> GenBackgroundService<impl BackgroundService + use<>> {
        background_service("waypost", Background(self.clone()))
    }

    pub(super) fn build(
        settings: &Settings,
        sites: Arc<Sites>,
        geoip: Option<Geoip>,
        hosts: HostLists,
        unmatched: Unmatched,
    ) -> Result<Self, ConfigError> {
        Frames::read(settings)?.install();
        let store = super::store(settings)?;
        let resolver = Resolver::new(settings, store.clone())?;
        let clicks =
            Arc::new(Clicks::new(ClickStream::configured(settings)?.map(|stream| Box::new(stream) as _), geoip));
        let guards = Guards::new(Limiter::new(settings)?, hosts);
        store.report_health();
        let links = Arc::new(Links::new(settings, sites, resolver.clone(), guards.clone(), clicks.clone(), unmatched));
        Ok(Self { links, guards, resolver, store, clicks, fold_every: settings.clicks.fold_every })
    }

    /// Starts the feed and the folding of clicks, which run as long as the runtime. The saver is the caller's to run.
    pub(super) fn start_jobs(&self) -> Saver {
        keep_running("following the change feed", &self.resolver, Resolver::follow_feed);
        keep_running("reading host lists", &self.guards, Guards::keep_reading_lists);
        keep_running("folding clicks", self, |this| clicks::fold::keep_folding(this.store, this.fold_every));
        Saver::new(self.clicks.clone(), self.store.clone())
    }
}

struct Background(ShortLinks);

#[async_trait]
impl BackgroundService for Background {
    async fn start(&self, mut shutdown: ShutdownWatch) {
        let mut saver = self.0.start_jobs();
        keep_saving(&mut saver, async { drop(shutdown.changed().await) }).await;
        loop {
            saver.run(tokio::time::sleep(SAVE_WHILE_STOPPING)).await;
        }
    }
}
