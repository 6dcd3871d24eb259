//! Refuses a link that would lead back to itself, by following its targets as a browser would.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{Kind, Refusal};
use crate::link::{Answer, Key, Link, Match, PATH_PLACEHOLDER, Route, Site, Sites, Visit};
use crate::link::{candidates, decide, decode_path, leaves_to_site};
use crate::store::{Ledger, Result, Stored};

/// Browsers give up after 20 redirects. A link with several targets branches, so this is more.
const MAX_STEPS: usize = 512;
const MAX_LOCATION_BYTES: usize = 32 * 1024;

/// Bounds how long one write holds the store's lock.
const MAX_LINKS_UNDER_A_TARGET: usize = 500;

fn targets(link: &Link) -> impl Iterator<Item = (&'static str, &str)> {
    link.targets().map(|(field, target)| (field, target.as_str()))
}

fn first_location(target: &str) -> Cow<'_, str> {
    if target.contains('{') { target.replace(PATH_PLACEHOLDER, "").into() } else { target.into() }
}

fn keys_of(site: &Site, path: &str) -> Vec<Key> {
    let link_path = site.link_path(path.as_bytes()).into_iter();
    link_path
        .flat_map(|path| candidates(path, true))
        .map(|candidate| Key::new(&site.name, &candidate.spelling))
        .collect()
}

/// Names the keys of the first step, which for most links is the only one.
pub fn prepare(ledger: &mut Ledger, sites: &Sites, link: &Link) {
    let Some(site) = sites.named(&link.site) else { return };
    for (site, path) in targets(link).filter_map(|(_, target)| sites.follow(site, target)) {
        keys_of(site, &path).into_iter().for_each(|key| ledger.want_links(key));
    }
}

/// Links that are disabled, expired or not yet started count as live, since they may become so.
pub async fn find(ledger: &mut Ledger, sites: &Sites, link: &Link) -> Result<Option<Refusal>> {
    let Some(site) = sites.named(&link.site) else { return Ok(None) };
    for (field, target) in targets(link) {
        let location = first_location(target);
        let Some((next_site, path)) = sites.follow(site, &location) else { continue };
        let mut starts = vec![(site, location.into_owned(), Ends::OnReturn)];
        // A prefix link also leads to every link under its target.
        if let Some(link_path) =
            next_site.link_path(path.as_bytes()).filter(|_| link.options.prefix && field != "expired_url")
        {
            let parent =
                Key::new(&next_site.name, &decode_path(link_path.get(1..).unwrap_or_default()).unwrap_or_default());
            for Stored { link: under, .. } in ledger.links_under(&parent, MAX_LINKS_UNDER_A_TARGET).await? {
                if targets(&under).any(|(_, target)| sites.follow(next_site, target).is_some()) {
                    starts.push((next_site, next_site.path_of(&under.code), Ends::OnRepeat));
                }
            }
        }
        for (from, location, ends) in starts {
            if let Some(cause) = walk(ledger, sites, link, from, location, ends).await? {
                return Ok(Some(Refusal::of_field(Kind::RedirectLoop, field, cause)));
            }
        }
    }
    Ok(None)
}

/// What counts as a loop.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    /// Reaching the written link at all.
    OnReturn,
    /// Reaching it twice: the walk began at another link, which may well lead through it once.
    OnRepeat,
}

async fn walk(
    ledger: &mut Ledger,
    sites: &Sites,
    written: &Link,
    from: &Site,
    location: String,
    ends: Ends,
) -> Result<Option<String>> {
    let trail = if ends == Ends::OnReturn { from.path_of(&written.code) } else { "...".to_owned() };
    let mut ahead = vec![(from, location, trail, ends)];
    for _ in 0..MAX_STEPS {
        let Some((from, location, trail, ends)) = ahead.pop() else { return Ok(None) };
        // Each prefix link with several placeholders multiplies the path.
        if location.len() > MAX_LOCATION_BYTES {
            break;
        }
        let Some((site, path)) = sites.follow(from, &location) else { continue };
        keys_of(site, &path).into_iter().for_each(|key| ledger.want_links(key));
        ledger.load().await?;
        let (Step { is_back, locations }, trail) =
            (step(ledger, sites, written, site, &path), format!("{trail} -> {path}"));
        if is_back && ends == Ends::OnReturn {
            return Ok(Some(format!("makes a redirect loop: {trail}")));
        }
        let ends = if is_back { Ends::OnReturn } else { ends };
        ahead.extend(locations.into_iter().map(|location| (site, location, trail.clone(), ends)));
    }
    Ok((ends == Ends::OnReturn).then(|| "leads into a loop, or further than a browser follows".to_owned()))
}

#[derive(Default)]
struct Step {
    /// The written link answers.
    is_back: bool,
    locations: BTreeSet<String>,
}

/// Where a visit to `path` goes next, were `written` in the store.
fn step(ledger: &Ledger, sites: &Sites, written: &Link, site: &Site, path: &str) -> Step {
    let is_written = |code: &str| *site.name == written.site && code == written.code.as_str();
    let Some(link_path) = site.link_path(path.as_bytes()) else { return Step::default() };
    let found = candidates(link_path, true).find_map(|candidate| {
        let key = Key::new(&site.name, &candidate.spelling);
        let others =
            ledger.loaded(&key).iter().map(|stored| &stored.link).filter(|link| !is_written(link.code.as_str()));
        candidate.pick(others.chain((written.key() == key).then_some(written)).map(Route::from))
    });
    let Some(found) = found else { return Step::default() };

    let visit = Visit::of(path);
    let is_left_to_site = leaves_to_site(site, found, &visit);
    let spelling = decode_path(link_path.get(1..).unwrap_or_default());
    let is_own_code = spelling.is_some_and(|text| text == written.code.relative_path());
    let is_back = is_written(found.route.code) && (is_own_code || !is_left_to_site);
    let location_of = |target| {
        let (mut location, live) = (Vec::new(), Match { route: found.route.leading_to(target), ..found });
        (decide(site, live, &visit, &(), 0, &mut location) != Answer::Site).then(|| String::from_utf8(location).ok())?
    };
    let locations = std::iter::once(found.route.target).chain(found.route.other_targets()).filter_map(location_of);
    // Only those that lead to a site of ours go on, so many rules do not use up the steps.
    let locations = locations
        .chain(found.route.expired_url().map(str::to_owned))
        .filter(|next| !is_left_to_site && sites.follow(site, next).is_some());
    Step { is_back, locations: locations.collect::<BTreeSet<_>>() }
}
