//! Shortening and expanding without a key.

use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Actor, Kind, LinkFields, LinkView, Manager, Policy, Refusal, Result, Role};
use crate::link::{Answer, Code, Route, Site, Target, Visit, candidates, decide, subscriber};
use crate::resolve::Limit;

/// The owner of links made without a key. A key of this name has them as its own.
const ANONYMOUS: &str = "anonymous";

/// All that a stranger may set.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublicFields {
    pub long_url: String,
    pub expires_in: Option<u32>,
}

/// All that a stranger is told.
#[derive(Serialize)]
pub struct PublicLink {
    pub code: String,
    pub short_url: String,
    pub long_url: String,
    pub expires_at: Option<Timestamp>,
}

impl Policy {
    fn public_site(&self) -> Result<&Site> {
        self.public
            .site
            .as_deref()
            .and_then(|name| self.sites.named(name))
            .ok_or_else(|| Refusal::new(Kind::NotFound, "no site is public"))
    }
}

impl Manager {
    pub async fn shorten_publicly(&self, from: IpAddr, given: PublicFields) -> Result<PublicLink> {
        let policy = self.policy.load_full();
        let site = policy.public_site()?;
        let longest =
            policy.links.max_lifetime.map_or(policy.public.lifetime, |longest| longest.min(policy.public.lifetime));
        let longest = u32::try_from(longest.as_secs().max(1)).unwrap_or(u32::MAX);
        if given.expires_in > Some(longest) {
            return Err(Refusal::invalid("expires_in", format_args!("must be at most {longest}")));
        }
        let target = Target::parse(&given.long_url, &[]).map_err(|fault| Refusal::invalid("long_url", fault))?;
        let url = Url::parse(target.as_str()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Refusal::invalid("long_url", "must begin with https:// or http://"))?;
        self.guards.limiter.take(Limit::AnonymousWrites, subscriber(from), 1).await?;
        // A link of ours in between would hide from the preview where this one leads.
        if let Some((site, path)) = policy.sites.follow(site, url.as_str()) {
            match self.matching(site, b"", &path).await {
                Ok(_) => return Err(Refusal::invalid("long_url", "is a short link already")),
                Err(refusal) if refusal.kind != Kind::NotFound => return Err(refusal),
                Err(_) => {}
            }
        }
        let fields = LinkFields {
            long_url: Some(Some(given.long_url)),
            site: Some(site.name.to_string()),
            expires_in: given.expires_in.or(Some(longest)),
            reuse: Some(false),
            is_anonymous: true,
            ..LinkFields::default()
        };
        let actor = Actor { name: ANONYMOUS.to_owned(), role: Role::Editor, sites: Vec::new() };
        let (_, LinkView { code, short_url, long_url, expires_at, .. }) = self.shorten(&actor, fields, None).await?;
        Ok(PublicLink { code, short_url, long_url, expires_at })
    }

    /// Tells no more than a visit would, by a visitor of whom nothing is known.
    pub async fn expand_publicly(&self, from: IpAddr, path: &str) -> Result<PublicLink> {
        let policy = self.policy.load_full();
        let (site, now) = (policy.public_site()?, Timestamp::now().as_millisecond());
        self.guards.limiter.take(Limit::AnonymousReads, subscriber(from), 1).await?;
        let link = self.matching(site, b"", path).await?.link;
        let (visit, faces, mut location) = (Visit::of(path), link.faces().collect::<Vec<_>>(), Vec::new());
        let candidates: Vec<_> =
            site.link_path(visit.path).into_iter().flat_map(|path| candidates(path, true)).collect();
        let found = candidates.iter().find_map(|it| it.pick(faces.iter().map(|face| Route::from(&**face))));
        let found = found.ok_or_else(Refusal::no_match)?;
        let answer = decide(site, found, &visit, &(), now, &mut location);
        if !matches!(answer, Answer::Redirect { .. } | Answer::Guarded { .. })
            || self.guards.refused_host(&location).is_some()
        {
            return Err(Refusal::no_match());
        }
        if link.options.is_secret() {
            return Err(Refusal::forbidden("this link's target is shown only to those who open it"));
        }
        let code = Code::trusted(found.route.code.to_owned());
        Ok(PublicLink {
            code: code.to_string(),
            short_url: site.short_url(&code),
            long_url: String::from_utf8_lossy(&location).into_owned(),
            expires_at: link.options.expires_at,
        })
    }
}
