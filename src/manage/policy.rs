//! The operator's settings for links, as a reload replaces them.

use std::sync::Arc;

use super::reputation::Reputation;
use super::sign_on::Providers;
use super::{Actor, Kind, Refusal, Result};
use crate::config::{AdminSettings, CodeSettings, LinkSettings, PublicSettings, Settings};
use crate::link::{DEFAULT_SITE, Link, Site, Sites, Target};
use crate::resolve::Guards;

pub struct Policy {
    pub sites: Arc<Sites>,
    pub admin: AdminSettings,
    pub links: LinkSettings,
    pub codes: CodeSettings,
    pub public: PublicSettings,
    pub reputation: Option<Reputation>,
    pub providers: Providers,
    guards: Arc<Guards>,
}

impl Policy {
    pub fn new(settings: &Settings, sites: Arc<Sites>, guards: Arc<Guards>) -> Arc<Self> {
        let (links, codes, public) = (settings.links.clone(), settings.codes.clone(), settings.public.clone());
        Arc::new(Self {
            sites,
            admin: settings.admin.clone(),
            links,
            codes,
            public,
            reputation: settings.targets.safe_browsing.clone().map(Reputation::new),
            providers: Providers::default(),
            guards,
        })
    }

    pub fn site(&self, name: Option<&str>) -> Result<&Site> {
        self.sites.named(name.unwrap_or(DEFAULT_SITE)).ok_or_else(|| {
            let names: Vec<&str> = self.sites.iter().map(|site| &*site.name).collect();
            Refusal::invalid("site", format_args!("must be one of: {}", names.join(", ")))
        })
    }

    pub fn site_for(&self, actor: &Actor, name: Option<&str>) -> Result<&Site> {
        if !actor.may_use(name.unwrap_or(DEFAULT_SITE)) {
            return Err(Refusal::of_field(
                Kind::Forbidden,
                "site",
                format_args!("must be one of this key's: {}", actor.sites.join(", ")),
            ));
        }
        self.site(name)
    }

    /// A link whose target has been blocked since can still be mended, turned off or deleted.
    pub fn require_allowed_targets(&self, before: Option<&Link>, link: &Link) -> Result<()> {
        for (field, target) in new_targets(before, link) {
            if let Some(host) = self.guards.refused_host(target.as_str().as_bytes()) {
                return Err(Refusal::of_field(
                    Kind::TargetBlocked,
                    field,
                    format_args!("leads to {host}, which is not allowed here"),
                ));
            }
        }
        Ok(())
    }
}

pub fn new_targets<'a>(before: Option<&'a Link>, link: &'a Link) -> impl Iterator<Item = (&'static str, &'a Target)> {
    let had = move |target| {
        before.is_some_and(|before| !before.deleted && before.targets().any(|(_, earlier)| earlier == target))
    };
    link.targets().filter(move |(_, target)| !link.deleted && !had(*target))
}
