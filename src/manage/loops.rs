//! Refuses a link that would lead back to itself, by following its targets as a browser would.

use super::{Kind, Refusal};
use crate::link::{Answer, Key, Link, Match, PATH_PLACEHOLDER, Route, Site, Sites, Visit};
use crate::link::{candidates, decide, decode_path, leaves_to_site};
use crate::store::{Ledger, Result};

/// Browsers give up after 20 redirects. A link with an `expired_url` branches, so this is more.
const MAX_STEPS: usize = 64;

fn targets(link: &Link) -> impl Iterator<Item = (&'static str, &str)> {
    let expired_url = link.options.expired_url.as_ref().map(|url| ("expired_url", url.as_str()));
    std::iter::once(("long_url", link.long_url.as_str())).chain(expired_url)
}

fn first_location(target: &str) -> String {
    target.replace(PATH_PLACEHOLDER, "")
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
    for (field, target) in targets(link).filter(|(_, target)| sites.follow(site, target).is_some()) {
        let refuse = |cause: &str| Ok(Some(Refusal::of_field(Kind::RedirectLoop, field, cause)));
        let mut ahead = vec![(site, first_location(target), site.path_of(&link.code))];
        let mut steps = 0;
        while let Some((from, location, trail)) = ahead.pop() {
            let Some((site, path)) = sites.follow(from, &location) else { continue };
            keys_of(site, &path).into_iter().for_each(|key| ledger.want_links(key));
            ledger.load().await?;
            let trail = format!("{trail} -> {path}");
            match step(ledger, link, site, &path) {
                Step::Back => return refuse(&format!("makes a redirect loop: {trail}")),
                Step::On(locations) => {
                    ahead.extend(locations.into_iter().map(|location| (site, location, trail.clone())))
                }
            }
            steps += 1;
            if steps > MAX_STEPS {
                return refuse("leads into a loop, or through more links than a browser follows");
            }
        }
    }
    Ok(None)
}

enum Step {
    Back,
    On(Vec<String>),
}

/// Where a visit to `path` goes next, were `written` in the store.
fn step(ledger: &Ledger, written: &Link, site: &Site, path: &str) -> Step {
    let is_written = |code: &str| *site.name == written.site && code == written.code.as_str();
    let Some(link_path) = site.link_path(path.as_bytes()) else { return Step::On(Vec::new()) };
    let found = candidates(link_path, true).find_map(|candidate| {
        let key = Key::new(&site.name, &candidate.spelling);
        let others =
            ledger.loaded(&key).iter().map(|stored| &stored.link).filter(|link| !is_written(link.code.as_str()));
        candidate.pick(others.chain((written.key() == key).then_some(written)).map(Route::from))
    });
    let Some(found) = found else { return Step::On(Vec::new()) };

    let visit = Visit::new(true, b"", path.as_bytes());
    let is_left_to_site = leaves_to_site(site, found, &visit);
    if is_written(found.route.code) {
        let is_own_code = decode_path(link_path.get(1..).unwrap_or_default())
            .is_some_and(|text| text == written.code.relative_path());
        return if is_own_code || !is_left_to_site { Step::Back } else { Step::On(Vec::new()) };
    }
    let (mut location, live) = (Vec::new(), Match { route: found.route.at_any_time(), ..found });
    if is_left_to_site || decide(site, live, &visit, 0, &mut location) == Answer::Site {
        return Step::On(Vec::new());
    }
    let expired_url = found.route.timing.and_then(|timing| timing.expired_url).map(str::to_owned);
    Step::On(String::from_utf8(location).into_iter().chain(expired_url).collect())
}
