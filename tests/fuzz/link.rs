//! Codes, targets, the `Location` of a visit, and routes as Redis holds them.

use url::Url;

use super::texts;
use crate::link::*;

pub fn site() -> Site {
    Site {
        name: DEFAULT_SITE.into(),
        public_url: Url::parse("https://short.test").unwrap(),
        hosts: vec!["short.test".to_owned()],
        link_prefix: "/".to_owned(),
        upstreams: Vec::new(),
    }
}

fn link(code: Code, long_url: Target, options: Options) -> Link {
    let (created_at, updated_at) = Default::default();
    let (site, owner) = (DEFAULT_SITE.to_owned(), String::new());
    Link { id: 1, site, code, generated: false, deleted: false, owner, created_at, updated_at, long_url, options }
}

fn is_fit_for_a_header(location: &[u8]) -> bool {
    location.iter().all(u8::is_ascii_graphic)
}

/// Where a browser on the site goes.
fn landing(location: &[u8]) -> Option<Url> {
    site().public_url.join(str::from_utf8(location).unwrap()).ok()
}

pub fn codes() -> Vec<Vec<u8>> {
    texts(&["/", "Docs/v1/", "cafe\u{301} 100%?).", "ΟΔΟΣ/İẞ한"])
}

pub fn code(input: &[u8]) {
    for candidate in candidates(&[b"/", input].concat(), true) {
        assert!(!candidate.spelling.contains(char::is_control));
        let key = Key::new("s", &candidate.spelling);
        assert_eq!(Key::new("s", &key.as_str()[2..]), key, "folding twice differs");
    }
    let Some(code) = str::from_utf8(input).ok().and_then(|typed| Code::parse(typed).ok()) else { return };
    assert_eq!(Code::parse(code.as_str()).as_ref(), Ok(&code));

    let link = link(code, Target::trusted("/".to_owned()), Options::default());
    let asked = Url::parse(&site().short_url(&link.code)).unwrap();
    let candidate = candidates(asked.path().as_bytes(), false).next().unwrap();
    assert_eq!(Key::new(DEFAULT_SITE, &candidate.spelling), link.key());
    assert!(candidate.pick(std::iter::once(Route::from(&link))).is_some(), "its short URL misses it");
}

pub fn targets() -> Vec<Vec<u8>> {
    texts(&["https://a.example:8/b c?d#é", "HTTP:bücher.example\\a", "http://[::1]/", "/a/../b", "tel:+1"])
}

pub fn target(input: &[u8]) {
    let Ok(given) = str::from_utf8(input) else { return };
    let Ok(target) = Target::parse(given, &[]) else { return };
    assert!(is_fit_for_a_header(target.as_str().as_bytes()));
    assert_eq!(Target::parse(target.as_str(), &[]).as_ref(), Ok(&target));

    let lands = landing(target.as_str().as_bytes()).unwrap();
    assert!(["http", "https", "mailto", "tel", "sms"].contains(&lands.scheme()));
    assert_eq!((lands.username(), lands.password()), ("", None));
    if lands.scheme().starts_with("http") {
        let meant = Url::parse(given.trim_ascii()).unwrap_or(site().public_url);
        assert_eq!(lands.origin(), meant.origin());
    }
    assert!(site().own_path(target.as_str(), b"").is_none() || lands.host_str().unwrap().starts_with("short.test"));
}

pub fn visits() -> Vec<Vec<u8>> {
    texts(&[
        "https://a.example/v2?ref=x&a+b#top\n/c/d?%72ef=y&e=1&&a%20b",
        "https://a.example/{path}?q={path}#{path}\n/a%20b&c?q=1",
        "/{path}\n/a/b?c",
        "https://short.test/go/x/{path}\n/x/y",
        "mailto:{path}\n/a?subject=b",
    ])
}

/// The target of the prefix link `go`, a line feed, and what a visitor sends after `/go`.
pub fn location(input: &[u8]) {
    let Some((target, sent)) = str::from_utf8(input).ok().and_then(|text| text.split_once('\n')) else { return };
    let Some(target) = Target::parse(target, &[]).ok().filter(Target::can_take_a_path) else { return };
    // Neither the door nor Pingora lets others through.
    if !is_fit_for_a_header(sent.as_bytes()) || sent.contains('#') {
        return;
    }
    let link = link(Code::trusted("go".to_owned()), target, Options { prefix: true, ..Options::default() });
    let sent = format!("/go{sent}");
    let visit = Visit::of(&sent);
    let answer = |visit: Visit<'_>| {
        let found = candidates(visit.path, true).find_map(|it| it.pick(std::iter::once(Route::from(&link))))?;
        let mut location = Vec::new();
        matches!(decide(&site(), found, &visit, &(), 0, &mut location), Answer::Redirect { .. }).then_some(location)
    };
    let Some(location) = answer(visit) else { return };
    assert!(is_fit_for_a_header(&location));
    assert!(location.len() <= link.long_url.as_str().len() + 24 * sent.len());

    let own = landing(link.long_url.as_str().as_bytes()).unwrap();
    if !own.scheme().starts_with("http") {
        return;
    }
    let (lands, bare) =
        (landing(&location).unwrap(), landing(&answer(Visit { query: b"", ..visit }).unwrap()).unwrap());
    assert_eq!((lands.origin(), lands.username()), (own.origin(), ""), "the visitor chose the host");
    assert_eq!((lands.path(), lands.fragment()), (bare.path(), bare.fragment()));
    assert!(bare.query_pairs().count() <= own.query_pairs().count(), "the path added a parameter");
    let pairs = |query: &[u8]| Vec::from_iter(url::form_urlencoded::parse(query).into_owned());
    let [mut expected, merged] = [bare, lands].map(|url| pairs(url.query().unwrap_or_default().as_bytes()));
    let mut added = pairs(visit.query);
    added.retain(|(name, _)| expected.iter().all(|(own, _)| own != name));
    expected.extend(added);
    // Names that are not UTF-8 look alike here, though they differ.
    if expected.iter().all(|(name, _)| !name.contains(char::REPLACEMENT_CHARACTER)) {
        assert_eq!(merged, expected);
    }
}

pub fn packed_links() -> Vec<Vec<u8>> {
    let options = [
        r#"{"prefix": true, "status": 308, "expires_at": "2030-01-01T00:00:00Z", "expired_url": "/over"}"#,
        r#"{"max_clicks": 1, "choices": [
            [{"if": {"query": {"a": ["b"]}, "from": "1970-01-01T00:00:00Z"}, "long_url": "/rule"},
             {"if": {"country": ["DE"], "device": ["ios"], "language": ["de"], "referrer": ["a"]}, "long_url": "/de"}],
            [{"long_url": "/one", "weight": 1}, {"long_url": "/two", "weight": 2}]]}"#,
    ];
    let pack = |options| {
        let (target, mut packed) = (Target::trusted("https://short.test/{path}".to_owned()), Vec::new());
        let link = link(Code::trusted("go".to_owned()), target, serde_json::from_str(options).unwrap());
        Route::from(&link).pack_onto(&mut packed);
        packed
    };
    options.map(pack).into()
}

pub fn routes(input: &[u8]) {
    if !Routes(input).is_sound() {
        return;
    }
    let mut again = Vec::new();
    for route in Routes(input) {
        route.pack_onto(&mut again);
        for (sent, rest) in [("/go", ""), ("/go/x?a=b", "/x")] {
            let (found, mut location) = (Match { route, rest: rest.as_bytes() }, Vec::new());
            decide(&site(), found, &Visit::of(sent), &(), 0, &mut location);
            assert!(is_fit_for_a_header(&location));
        }
    }
    assert_eq!(format!("{:?}", Vec::from_iter(Routes(&again))), format!("{:?}", Vec::from_iter(Routes(input))));
}
