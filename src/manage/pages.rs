//! Keeps codes from hiding the site's own pages, by a list of reserved paths and by asking the site.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use async_trait::async_trait;
use futures::{StreamExt, stream};

use super::policy::new_targets;
use super::{Actor, Kind, LinkView, Manager, Policy, Refusal, Result, Role, codes};
use crate::link::{Alphabet, Code, Key, Link, Route, Site, Visit, candidates, host_of, leaves_to_site};
use crate::resolve::Limit;
use crate::store::{Filter, Sort};

const RESERVED: [&str; 5] = ["api", "admin", "login", "robots.txt", ".well-known"];

/// Few, because the site is live.
pub const LINKS_AT_A_TIME: usize = 4;

/// A shorter generated code, such as `faq2`, could be a page by chance.
const TOO_RANDOM_FOR_A_PAGE: usize = 7;

const OVERRIDE: &str = "an admin can take it anyway with override_site (--override-site)";

#[async_trait]
pub trait SiteProbe: Send + Sync {
    /// The status that the site gives for a path, following no redirect, or why it gives none.
    async fn status(&self, site: &Site, path: &str) -> Result<u16, String>;
}

/// A link that is about to be written, and the one that has its code now.
pub struct Claim<'a> {
    pub site: &'a Site,
    pub link: &'a Link,
    pub before: Option<&'a Link>,
    pub skips_site: bool,
    /// A dry run must not use up the custom codes that the real one needs.
    pub is_rehearsed: bool,
}

impl Claim<'_> {
    /// The faces with custom codes, each with the face that had that code before.
    fn custom_faces(&self) -> impl Iterator<Item = (Cow<'_, Link>, Option<Cow<'_, Link>>)> {
        self.link.faces().filter(|face| !face.generated).map(|face| {
            let before = self.before.and_then(|before| before.faces().find(|earlier| earlier.code == face.code));
            (face, before)
        })
    }
}

impl Manager {
    /// The checks that ask someone else, and so come before the transaction. A verdict for each claim, in order.
    pub(super) async fn check_claims(&self, policy: &Policy, actor: &Actor, claims: Vec<Claim<'_>>) -> Vec<Result<()>> {
        let urls: Vec<&str> = (claims.iter().filter(|_| policy.reputation.is_some()))
            .flat_map(|claim| new_targets(claim.before, claim.link).map(|(_, target)| target.as_str()))
            .filter(|target| host_of(target).is_some())
            .collect();
        let threats = match &policy.reputation {
            Some(service) => {
                service.threats(&urls).await.inspect_err(|cause| tracing::warn!(cause, "the reputation check failed"))
            }
            None => Ok(HashMap::new()),
        };
        let (threats, silent_site) = (&threats, &OnceLock::new());
        let check = |claim| async move {
            require_good_reputation(&claim, threats)?;
            let new_codes = Claim::custom_faces(&claim).filter(|(_, before)| before.is_none()).count();
            if actor.role != Role::Admin && new_codes > 0 && !claim.is_rehearsed {
                self.guards.limiter.take(Limit::CustomCodes, actor.subject(), new_codes as u64).await?;
            }
            for (face, before) in
                claim.custom_faces().filter(|_| !claim.skips_site && is_guarded(policy, claim.site)).collect::<Vec<_>>()
            {
                self.check_face(policy, claim.site, &face, before.as_deref(), silent_site).await?;
            }
            Ok(())
        };
        stream::iter(claims.into_iter().map(check).collect::<Vec<_>>()).buffered(LINKS_AT_A_TIME).collect().await
    }

    /// A site that fails to answer once is not asked again.
    async fn check_face(
        &self,
        policy: &Policy,
        site: &Site,
        link: &Link,
        before: Option<&Link>,
        silent_site: &OnceLock<(String, Refusal)>,
    ) -> Result<()> {
        let field = if link.options.copy_of.is_some() { "aliases" } else { "custom_alias" };
        let reserved = |link| reserved_by(policy, site, link);
        if let Some(name) = reserved(link).filter(|_| before.and_then(reserved).is_none()) {
            let cause = format_args!("`{}` is reserved for the site, as is all of `{name}`; {OVERRIDE}", link.code);
            return Err(Refusal::of_field(Kind::CodeReserved, field, cause));
        }
        let already_taken = before.map(|before| paths_taken(site, before)).unwrap_or_default();
        for path in paths_taken(site, link).difference(&already_taken) {
            if let Some((_, refusal)) = silent_site.get().filter(|(name, _)| *name == *site.name) {
                return Err(refusal.clone());
            }
            let status = self.page_status(site, path).await.inspect_err(|refusal| {
                silent_site.get_or_init(|| (site.name.to_string(), refusal.clone()));
            })?;
            if let Some(status) = status {
                let cause =
                    format_args!("`{}` would hide the site's page {path} (status {status}); {OVERRIDE}", link.code);
                return Err(Refusal::of_field(Kind::HidesPage, field, cause));
            }
        }
        Ok(())
    }

    /// The status of a path that is a page: one that the site does not give a made-up sibling too.
    async fn page_status(&self, site: &Site, path: &str) -> Result<Option<u16>> {
        let status = self.ask_site(site, path).await?;
        if !matches!(status, 200..=299 | 401 | 403 | 405 | 500..) {
            return Ok(None);
        }
        let parent = path.trim_end_matches('/').rsplit_once('/').map_or("", |(parent, _)| parent);
        let slash = if path.ends_with('/') { "/" } else { "" };
        let sibling = format!("{parent}/{}{slash}", codes::random(16, Alphabet::Print));
        match status {
            _ if self.ask_site(site, &sibling).await? == status => Ok(None),
            500.. => Err(unanswered(format_args!("status {status}"))),
            _ => Ok(Some(status)),
        }
    }

    async fn ask_site(&self, site: &Site, path: &str) -> Result<u16> {
        match self.probe.status(site, path).await {
            Ok(status @ (429 | 502..=504)) => Err(unanswered(format_args!("status {status}"))),
            answer => answer.map_err(unanswered),
        }
    }

    /// Reports each link that hides a page now, with that page's path.
    pub async fn find_hidden_pages(&self, actor: &Actor, mut report: impl FnMut(LinkView, String)) -> Result<()> {
        actor.require_admin_of_all("check all links")?;
        let policy = self.policy.load_full();
        for site in policy.sites.iter().filter(|site| site.has_pages()) {
            let (filter, mut cursor) = (Filter { site: &site.name, ..Filter::default() }, None);
            loop {
                let (links, next) = self.store.list(&filter, Sort::Oldest, cursor, 1000).await?;
                let mut checks = stream::iter(links)
                    .map(|stored| async move {
                        for path in paths_of_all_codes(site, &stored.link) {
                            if self.page_status(site, &path).await?.is_some() {
                                return Ok(Some((LinkView::new(site, stored, 0, None), path)));
                            }
                        }
                        Result::<_>::Ok(None)
                    })
                    .buffered(LINKS_AT_A_TIME);
                while let Some(hidden) = checks.next().await {
                    hidden?.into_iter().for_each(|(link, path)| report(link, path));
                }
                let Some(next) = next else { break };
                cursor = Some(next);
            }
        }
        Ok(())
    }
}

fn unanswered(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Kind::SiteUnavailable,
        format_args!("the site did not say whether the code would hide a page ({cause}); {OVERRIDE}"),
    )
}

/// If the service does not answer, a key's holder is given the benefit of the doubt, and a stranger is not.
fn require_good_reputation(claim: &Claim<'_>, threats: &Result<HashMap<String, String>, String>) -> Result<()> {
    match threats {
        Ok(threats) => match new_targets(claim.before, claim.link)
            .find_map(|(field, target)| Some((field, threats.get(target.as_str())?)))
        {
            Some((field, kind)) => {
                Err(Refusal::of_field(Kind::TargetBlocked, field, format_args!("is listed as {kind}")))
            }
            None => Ok(()),
        },
        Err(_) if claim.link.options.is_anonymous && claim.before.is_none() => {
            Err(Refusal::new(Kind::ReputationUnavailable, "the target cannot be checked just now; try again shortly"))
        }
        Err(_) => Ok(()),
    }
}

/// Whether a custom code on this site could be reserved, or hide a page.
pub fn is_guarded(policy: &Policy, site: &Site) -> bool {
    site.has_pages() || !policy.links.reserved.is_empty()
}

pub fn reserved_by<'a>(policy: &'a Policy, site: &Site, link: &Link) -> Option<&'a str> {
    let folded = |path: &str| format!("{}/", Key::new("", path.trim_start_matches('/')).as_str().trim_end_matches('/'));
    let (code, path) =
        (folded(link.code.as_str()), folded(&format!("{}{}", site.link_prefix, link.code.relative_path())));
    let overlaps = |taken: &str, name: &str| {
        let reserved = folded(name);
        taken.starts_with(&reserved) || (link.options.prefix && reserved.starts_with(taken))
    };
    let built_in = RESERVED.into_iter().find(|name| site.has_pages() && overlaps(&path, name));
    built_in.or_else(|| {
        policy.links.reserved.iter().map(String::as_str).find(|name| overlaps(&path, name) || overlaps(&code, name))
    })
}

pub fn paths_of_all_codes(site: &Site, link: &Link) -> BTreeSet<String> {
    link.faces().filter(|_| !link.deleted).flat_map(|face| paths_taken(site, &face)).collect()
}

/// The likely spellings of a page that the link would answer in the site's place.
fn paths_taken(site: &Site, link: &Link) -> BTreeSet<String> {
    if !site.has_pages() || (link.generated && link.code.as_str().len() >= TOO_RANDOM_FOR_A_PAGE) {
        return BTreeSet::new();
    }
    let typed = [site.path_of(&link.code), site.path_of(&Code::trusted(link.code.as_str().to_lowercase()))];
    let spellings =
        typed.iter().map(|path| path.trim_end_matches('/')).flat_map(|bare| [bare.to_owned(), format!("{bare}/")]);
    let is_taken = |path: &String| {
        let mut whole = site.link_path(path.as_bytes()).into_iter().flat_map(|path| candidates(path, false));
        let found = whole.find_map(|candidate| candidate.pick(std::iter::once(Route::from(link))));
        found.is_some_and(|found| !leaves_to_site(site, found, &Visit::of(path)))
    };
    spellings.filter(is_taken).collect()
}
