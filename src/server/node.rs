//! The parts of a running node, built from the settings and rebuilt by a reload.

use std::sync::Arc;

use anyhow::Context;

use super::UPSTREAM_FLAG;
use super::adapters::PublicDesk;
use super::jobs::keep_running;
use super::module::ShortLinks;
use super::prepared::Prepared;
use super::stores::open_unless_down;
use crate::clicks::Saver;
use crate::config::{BaseUrl, ConfigError, Settings};
use crate::edge::tls::{Acme, Certificates};
use crate::edge::{AccessLog, FrontDoor, Links, PlainHttp, Scope, SiteProxy, Unmatched, Upstreams};
use crate::manage::{Manager, Previewer, Webhook};
use crate::store::Store;

pub const ADMIN_KEY_VARIABLE: &str = "WAYPOST_ADMIN_KEY";
const SHORTEST_SAFE_KEY: usize = 16;

pub struct Node {
    /// As they were at the start.
    pub settings: Settings,
    pub manager: Arc<Manager>,
    pub certificates: Arc<Certificates>,
    pub admin_certificates: Arc<Certificates>,
    pub access_log: Option<Arc<AccessLog>>,
    /// Made by this start, and to be shown.
    pub first_key: Option<String>,
    pub(super) module: ShortLinks,
    pub(super) upstreams: Arc<Upstreams>,
    acme: Option<Arc<Acme>>,
    webhooks: Vec<Webhook>,
    previewer: Option<Previewer>,
}

impl Node {
    pub async fn new(settings: Settings, upstream_flag: &[BaseUrl]) -> anyhow::Result<Self> {
        let Prepared { sites, pools, certificates, admin_certificates, geoip, hosts } =
            Prepared::new(&settings).await?;
        let module = ShortLinks::build(&settings, sites.clone(), geoip, hosts, Unmatched::Waypost)?;
        let (upstreams, certificates) = (Upstreams::new(pools), Certificates::new("tls", certificates));
        let store = module.store.clone();
        let manager = Arc::new(Manager::new(
            &settings,
            sites,
            store.clone(),
            Some(module.resolver.clone()),
            module.guards.clone(),
            upstreams.clone(),
        ));
        module.links.open_desk(PublicDesk(manager.clone()));
        let previewer = settings.previews.fetch.then(|| Previewer::new(&manager, &settings.previews)).transpose()?;
        let access_log = settings
            .log
            .access
            .as_deref()
            .map(|path| AccessLog::start(path).with_context(|| format!("log.access: {}", path.display())));
        let access_log = access_log.transpose()?;

        let has_store = open_unless_down(&store).await?;
        let flag = upstream_flag.iter().map(|url| format!("{} ", url.0)).collect::<String>();
        if has_store && store.secrets(UPSTREAM_FLAG).await?.remove(UPSTREAM_FLAG).unwrap_or_default() != flag {
            store.put_secret(UPSTREAM_FLAG, &flag, None).await?;
        }
        if settings.public_url.is_none() && !settings.upstreams.is_empty() {
            tracing::info!(
                "set `public_url` to the site's address: short URLs begin with it, and the site is asked by that name which paths are pages"
            );
        }
        let acme = settings.tls.as_ref().and_then(|tls| tls.acme.clone());
        let acme = acme.map(|acme| Acme::new(acme, settings.acme_hosts(), Arc::new(store), certificates.clone()));
        // The first handshake must not find the node without the certificates that the store holds.
        if let Some(acme) = acme.as_ref().filter(|_| has_store) {
            acme.load().await?;
        }
        let mut webhooks = Vec::new();
        for (position, hook) in settings.webhooks.iter().enumerate() {
            let webhook = webhooks.push_mut(Webhook::new(manager.clone(), position, hook.clone())?);
            // A new one begins at the present, which must be before this node takes a write.
            if has_store {
                webhook.progress().await?;
            }
        }
        let first_key = admin_key(&manager, has_store).await?;
        let admin_certificates = Certificates::new("admin", admin_certificates);
        Ok(Self {
            settings,
            manager,
            certificates,
            admin_certificates,
            access_log,
            first_key,
            module,
            upstreams,
            acme,
            webhooks,
            previewer,
        })
    }

    pub fn links(&self) -> Arc<Links> {
        self.module.links.clone()
    }

    pub fn front_door(&self) -> Arc<FrontDoor> {
        let redirect_port = self.settings.tls.as_ref().filter(|tls| tls.redirect_http).map(|tls| tls.listen.port());
        FrontDoor::new(SiteProxy {
            links: self.module.links.clone(),
            upstreams: self.upstreams.clone(),
            plain_http: Arc::new(PlainHttp { acme: self.acme.clone(), redirect_port }),
            access_log: self.access_log.clone(),
            limits: self.settings.limits.clone(),
        })
    }

    /// The jobs run as long as the runtime. The saver of clicks is the caller's to run.
    pub fn start_jobs(&self) -> Saver {
        crate::metrics::report_build();
        self.upstreams.prepare_checks();
        keep_running("resolving upstreams", &self.upstreams, Upstreams::keep_resolving);
        keep_running("checking upstreams", &self.upstreams, Upstreams::keep_checking);
        for certificates in [&self.certificates, &self.admin_certificates] {
            keep_running("reading certificates", certificates, Certificates::keep_reading_files);
        }
        if let Some(acme) = &self.acme {
            keep_running("renewing certificates", acme, Acme::keep_current);
        }
        self.webhooks
            .iter()
            .for_each(|webhook| keep_running("delivering to a webhook", webhook, Webhook::keep_delivering));
        self.previewer
            .iter()
            .for_each(|previewer| keep_running("fetching previews", previewer, Previewer::keep_fetching));
        keep_running("checking targets again", &self.manager, Manager::keep_rechecking);
        keep_running("indexing links", &self.module.store, Store::keep_indexing);
        let keeper = (self.manager.clone(), self.settings.retention.clone());
        keep_running("housekeeping", &keeper, |(manager, retention)| manager.keep_house(retention));
        self.module.start_jobs()
    }

    /// Changes nothing unless all of it is sound.
    pub async fn reload(&self, settings: Settings) -> Result<(), ConfigError> {
        let Prepared { sites, pools, certificates, admin_certificates, geoip, hosts } =
            Prepared::new(&settings).await?;
        self.upstreams.replace(pools);
        self.module.guards.reload(&settings, hosts);
        self.module.clicks.geoip.store(geoip.map(Arc::new));
        self.module.links.set_scope(Scope::new(&settings, sites.clone()));
        self.manager.reload(&settings, sites);
        // A listener that speaks TLS cannot be left without a certificate.
        if settings.tls.is_some() {
            self.certificates.replace(certificates);
            self.acme.iter().for_each(|acme| acme.reload(settings.acme_hosts()));
        }
        if !settings.admin.certificates.is_empty() {
            self.admin_certificates.replace(admin_certificates);
        }
        tracing::info!("reloaded");
        for key in self.settings.keys_that_need_a_restart(&settings) {
            tracing::warn!("`{key}` has changed, and takes effect only with a restart or `serve --upgrade`");
        }
        Ok(())
    }
}

/// Takes the key from the environment, or else makes the store's first.
async fn admin_key(manager: &Manager, has_store: bool) -> anyhow::Result<Option<String>> {
    match std::env::var(ADMIN_KEY_VARIABLE).unwrap_or_default().trim() {
        "" if has_store => return Ok(manager.create_first_key().await?.map(|new| new.key)),
        "" => {}
        key => {
            if key.len() < SHORTEST_SAFE_KEY {
                tracing::warn!(
                    "{ADMIN_KEY_VARIABLE} is short enough to guess; use {SHORTEST_SAFE_KEY} random characters or more"
                );
            }
            manager.accept_admin_key(key);
        }
    }
    Ok(None)
}
