//! The edge's settings that a reload replaces, and a visitor as they show them.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::sync::Arc;

use super::request::Request;
use crate::clicks::{Agent, Clicks, Country, Seen, referrer_host};
use crate::config::{PublicSettings, Settings, networks};
use crate::link::{HostSet, LinkId, Networks, Site, Sites, Visitor, subscriber};

pub struct Scope {
    pub(super) sites: Arc<Sites>,
    trusted_proxies: Networks,
    blocked_addresses: Networks,
    public: PublicSettings,
    pub(super) known_hosts: HostSet,
    pub(super) limits_misses: bool,
    pub(super) has_previews: bool,
}

impl Scope {
    pub fn new(settings: &Settings, sites: Arc<Sites>) -> Self {
        let mut known_hosts = HostSet::default();
        for host in &settings.public.known_hosts {
            known_hosts.add(host);
        }
        Self {
            sites,
            trusted_proxies: networks(&settings.trusted_proxies),
            blocked_addresses: networks(&settings.blocked_addresses),
            public: settings.public.clone(),
            known_hosts,
            limits_misses: settings.rate_limits.misses.is_some(),
            has_previews: settings.previews.fetch,
        }
    }

    #[inline]
    pub(super) fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.contains(peer)
    }

    #[inline]
    pub(super) fn visitor(&self, request: &Request<'_>) -> IpAddr {
        self.client(request.peer, request.forwarded_for.into_iter())
    }

    /// The lines of `X-Forwarded-For` come last first.
    #[inline]
    pub fn client<'a>(&self, peer: IpAddr, forwarded_for: impl Iterator<Item = &'a [u8]>) -> IpAddr {
        self.trusted_proxies.client(peer, forwarded_for)
    }

    pub fn blocks(&self, address: IpAddr) -> bool {
        self.blocked_addresses.contains(address)
    }

    pub(super) fn is_public(&self, site: &Site) -> bool {
        self.public.site.as_deref() == Some(&site.name)
    }

    pub(super) fn takes_reports(&self, site: &Site) -> bool {
        self.public.reports_everywhere || self.is_public(site)
    }
}

pub struct Guest<'a> {
    pub request: &'a Request<'a>,
    pub address: IpAddr,
    stated_country: Option<Country>,
    clicks: &'a Clicks,
}

impl<'a> Guest<'a> {
    #[inline]
    pub fn new(scope: &Scope, request: &'a Request<'a>, clicks: &'a Clicks) -> Self {
        let stated_country = Country::parse(request.country).filter(|_| scope.trusts(request.peer));
        Self { request, address: scope.visitor(request), stated_country, clicks }
    }

    pub fn is_person(&self) -> bool {
        !self.request.is_automatic() && !Agent::of(self.request.user_agent).is_bot
    }

    /// For rules, which may ask the same thing many times.
    pub fn facts(&self) -> Facts<'_> {
        Facts { guest: self, agent: OnceCell::new(), country: OnceCell::new() }
    }

    #[inline]
    pub fn count_click(&self, site: &Site, link_id: LinkId, code: &str, variant: Option<&str>, unix_milliseconds: i64) {
        let Request { user_agent, referrer, .. } = *self.request;
        let (is_automatic, address, country) = (self.request.is_automatic(), self.address, self.stated_country);
        self.clicks.record(
            &site.name,
            &Seen { link_id, code, variant, unix_milliseconds, is_automatic, address, country, user_agent, referrer },
        );
    }
}

pub struct Facts<'a> {
    guest: &'a Guest<'a>,
    agent: OnceCell<Agent>,
    country: OnceCell<Option<Country>>,
}

impl Visitor for Facts<'_> {
    fn country(&self) -> Option<[u8; 2]> {
        let Guest { stated_country, clicks, address, .. } = self.guest;
        self.country
            .get_or_init(|| stated_country.or_else(|| clicks.geoip.load().as_ref()?.country(*address)))
            .map(|country| country.0)
    }

    fn device_and_system(&self) -> [&'static str; 2] {
        let agent = self.agent.get_or_init(|| Agent::of(self.guest.request.user_agent));
        [agent.device, agent.system]
    }

    fn languages(&self) -> &[u8] {
        self.guest.request.languages
    }

    fn referrer_host(&self) -> &[u8] {
        referrer_host(self.guest.request.referrer).unwrap_or_default()
    }

    fn steady_hash(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(self.guest.request.user_agent, subscriber(self.guest.address))
    }
}
