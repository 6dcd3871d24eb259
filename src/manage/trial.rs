//! Where a described visitor would go, by the same `decide` that answers real ones. It counts no click.

use jiff::Timestamp;

use super::choices::{DEVICES, SYSTEMS};
use super::{Actor, Manager, Refusal, Result};
use crate::link::{Answer, Link, Match, Route, Variant, Visit, Visitor, decide};

/// What is left empty is unknown.
pub struct Persona<'a> {
    pub country: &'a str,
    pub device: &'a str,
    pub system: &'a str,
    pub language: &'a str,
    pub referrer: &'a str,
    pub query: &'a str,
    pub at: Timestamp,
}

pub enum Destination {
    /// By the rule at this position, or else by the link's own target.
    Target { location: String, rule: Option<usize> },
    /// One of these, by lot.
    Variants(Vec<Variant>),
    /// The link is gone for this reason, and leads to its `expired_url` if it has one.
    Gone { reason: &'static str, location: Option<String> },
    /// As if there were no link.
    Site,
}

struct Described<'a> {
    persona: &'a Persona<'a>,
    referrer_host: String,
}

impl Visitor for Described<'_> {
    fn country(&self) -> Option<[u8; 2]> {
        self.persona.country.to_ascii_uppercase().as_bytes().try_into().ok()
    }

    fn device_and_system(&self) -> [&'static str; 2] {
        let among =
            |names: &[&'static str], given| names.iter().copied().find(|name| *name == given).unwrap_or_default();
        [among(&DEVICES, self.persona.device), among(&SYSTEMS, self.persona.system)]
    }

    fn languages(&self) -> &[u8] {
        self.persona.language.as_bytes()
    }

    fn referrer_host(&self) -> &[u8] {
        self.referrer_host.as_bytes()
    }

    fn steady_hash(&self) -> u64 {
        0
    }
}

impl<'a> Described<'a> {
    fn new(persona: &'a Persona<'a>) -> Result<Self> {
        let Persona { country, referrer, .. } = *persona;
        if !matches!(country.len(), 0 | 2) || !country.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err(Refusal::invalid("country", "must be two letters, such as DE or GB"));
        }
        let url =
            url::Url::parse(&format!("https://{}", referrer.split_once("://").map_or(referrer, |(_, rest)| rest)));
        let host = url.ok().and_then(|url| url.host_str().map(str::to_owned)).or(referrer.is_empty().then(String::new));
        let referrer_host = host.ok_or_else(|| Refusal::invalid("referrer", "must be a host name or a URL"))?;
        Ok(Self { persona, referrer_host })
    }
}

impl Manager {
    pub async fn try_visit(&self, actor: &Actor, site: &str, code: &str, persona: &Persona<'_>) -> Result<Destination> {
        let (policy, visitor) = (self.policy.load_full(), Described::new(persona)?);
        let site = policy.site_for(actor, Some(site))?;
        let link = self.existing(site, code).await?.link;
        actor.require_sight(&link)?;
        let (options, now, mut location) = (&link.options, persona.at.as_millisecond(), Vec::new());
        let request = format!("{}?{}", site.path_of(&link.code), persona.query.trim_start_matches('?'));
        let visit = Visit::of(&request);
        let found = Match { route: Route::from(&link), rest: Default::default() };
        let answer = decide(site, found, &visit, &visitor, now, &mut location);
        let location = String::from_utf8_lossy(&location).into_owned();
        let is_blocked = |url: &str| self.guards.refused_host(url.as_bytes()).is_some();
        let gone = |reason| {
            let url = options.expired_url.as_ref().map(|url| url.as_str().to_owned());
            Destination::Gone { reason, location: url.filter(|url| !is_blocked(url)) }
        };
        Ok(match answer {
            Answer::Site => Destination::Site,
            Answer::Gone | Answer::Fallback => {
                gone(if options.disabled { "it is turned off" } else { "it has expired" })
            }
            _ if self.is_used_up(&link).await? => gone("its clicks are used up"),
            Answer::Redirect { variant: Some(_), .. } | Answer::Guarded { variant: Some(_), .. } => {
                Destination::Variants(options.choices.variants().to_vec())
            }
            _ if is_blocked(&location) => Destination::Gone { reason: "its target is blocked", location: None },
            _ => Destination::Target { location, rule: options.choices.winning_rule(&visitor, visit.query, now) },
        })
    }

    async fn is_used_up(&self, link: &Link) -> Result<bool> {
        let Some(most) = link.options.max_clicks else { return Ok(false) };
        Ok(self.store.uses(link.id).await? >= most)
    }
}
