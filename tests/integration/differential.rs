//! The front door answers as the ordinary path does, however requests are framed, split or pipelined.
//!
//! The ordinary path is the example proxy, which gets each request whole on a connection of its own.
//! `TEST_SEED` picks other requests than the usual ones.

mod http2;

use std::time::Duration;

use rand::prelude::*;

use crate::harness::*;

const CONNECTIONS: usize = 150;
const FALLBACK: &str = "https://example.com/ended";

/// Separated by white space. `/menu` repeats so that plain redirects are common.
const PATHS: &str = r#"
    /menu /menu /menu /Menu /menu/ /menu). /%6Denu /menu%2F /menu%E2%80 /menu% //menu /./menu
    /caf%C3%A9 /cafe%CC%81 /café /aB1 /Ab1 /ab1 /moved /form /guide /guide/
    /docs /docs/a/b/ /DOCS/a%2fb /docs/{a}|"b" /docs/é /docs/../x
    /off /ended /later /deleted /page /missing / /%00
"#;
const QUERIES: &[&str] = &["", "", "", "", "?", "?a=1", "?ref=b&t=1&t=2", "?x=%zz&&=", "?q=é", "?a?b/c", "?a#b", "#b"];
const HOSTS: &[&str] = &["brief.test", "BRIEF.test:80", "brief.test.", "unknown.test", "[::1]:80"];
const HEADERS: &[(&str, &[u8])] = &[
    ("Connection", b"keep-alive"),
    ("connection", b"Keep-Alive, TE"),
    ("Sec-Purpose", b"prefetch"),
    ("PURPOSE", b"prefetch"),
    ("Referer", b"https://\xff.example/"),
    ("User-Agent", b""),
    ("X-Empty", b""),
    ("X-Padded", b" \t a \t "),
    ("Cookie", &[b'c'; 6000]),
    ("X-Forwarded-For", b"198.51.100.7"),
    ("Upgrade", b"h2c"),
];
/// A body that would be answered if it were taken for a request.
const BODY: &str = "GET /moved HTTP/1.1\r\nHost: short.test\r\n\r\n";

fn make_links(api: &Api) {
    for (code, target, fields) in [
        ("menu", "https://example.com/?ref=a#top", json!({})),
        ("menu", "https://example.com/brief", json!({"site": "brief", "forward_query": false})),
        ("café", "https://example.com/cafe", json!({"cache_seconds": 60})),
        ("aB1", TARGET, json!({})),
        ("Ab1", OTHER_TARGET, json!({})),
        ("moved", "https://example.com/moved", json!({"status": 301})),
        ("form", "https://example.com/form", json!({"status": 307})),
        ("docs", "https://d.example/v2?from=short", json!({"prefix": true})),
        ("guide", "/guide/", json!({})),
        ("off", TARGET, json!({"disabled": true})),
        ("ended", TARGET, json!({"disabled": true, "expired_url": FALLBACK})),
        ("later", TARGET, json!({"starts_at": from_now(86400)})),
        ("deleted", TARGET, json!({})),
    ] {
        api.link_with(code, target, fields);
    }
    api.delete("deleted").is(204);
}

fn any_target(random: &mut StdRng) -> String {
    format!("{}{}", PATHS.split_whitespace().choose(random).unwrap(), QUERIES.choose(random).unwrap())
}

/// A request after which the connection stays open.
fn any_request(random: &mut StdRng) -> Request {
    let target = any_target(random);
    let mut request = match random.random_range(0..20) {
        0 | 1 => Request::new("POST", &target).body(BODY.repeat(random.random_range(0..200))),
        2 | 3 => Request::new("POST", &target).chunked(BODY, random.random_range(1..50)),
        4 => Request::get(&target).body(BODY),
        5 => Request::get(&target).chunked(BODY, 16),
        6 => Request::get(&target).body(""),
        7 => Request::new(["OPTIONS", "DELETE", "get"].choose(random).unwrap(), &target),
        8..=10 => Request::new("HEAD", &target),
        _ => Request::get(&target),
    };
    if random.random_bool(0.2) {
        request = request.header(["host", "HOST"].choose(random).unwrap(), HOSTS.choose(random).unwrap());
    }
    for _ in 0..random.random_range(0..3) {
        let (name, value) = HEADERS.choose(random).unwrap();
        request = request.also(name, value);
    }
    if random.random_bool(0.03) {
        request = (0..150).fold(request, |request, index| request.also(&format!("X-{index}"), "1"));
    }
    request
}

/// A request after which a server may close.
fn any_last_request(random: &mut StdRng) -> Request {
    let request = Request::get("/menu");
    match random.random_range(0..17) {
        0 => any_request(random).header("Connection", "close"),
        1 => request.version("HTTP/1.0"),
        2 => request.version("HTTP/1.0").header("Connection", "keep-alive"),
        3 => request.version("HTTP/1.2"),
        4 => request.without("Host").version("HTTP/1.0"),
        5 => request.also("Host", "brief.test"),
        6 => request.header("Host", "ann@brief.test"),
        7 => request.header("Content-Length", "nine"),
        8 => request.body("").also("Content-Length", "1"),
        9 => request.header("Transfer-Encoding", "gzip"),
        10 => request.also("Bad Name", "1"),
        11 => request.also("X-Folded", "a\r\n b"),
        12 => request.header("Connection", "Upgrade").header("Upgrade", "websocket"),
        13 => Request::get("/menu?\x7f"),
        14 => Request::get("/menu x"),
        15 => request.header("Host", ["", "a b", "brief.test:x", "brief.test/a"].choose(random).unwrap()),
        _ => Request::get("http://brief.test/menu").header("Host", HOSTS.choose(random).unwrap()),
    }
}

/// Writes the bytes in pieces, whose ends favour the line breaks where a parser could lose its place.
fn write_in_pieces(connection: &Connection, bytes: &[u8], random: &mut StdRng) {
    let breaks: Vec<_> = (0..bytes.len()).filter(|&index| b"\r\n".contains(&bytes[index])).collect();
    let cuts = random.random_range(0..8);
    let mut ends: Vec<_> = breaks.sample(random, cuts).copied().collect();
    ends.extend((0..cuts).map(|_| random.random_range(0..bytes.len())).chain([bytes.len()]));
    ends.sort_unstable();

    let mut start = 0;
    for end in ends {
        // The last request may be refused before it is all written; its answer is still read and compared.
        if connection.write(&bytes[start..end]).is_err() {
            return;
        }
        start = end;
        // Not a wait for anything: it keeps the pieces from arriving as one read.
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn seed() -> u64 {
    std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Both on one store.
fn both_ways_to(site: &MockSite) -> (Node, OwnProxy) {
    let node = Setup::new()
        .in_front_of(site)
        .yaml(&format!("sites: {{brief: {{public_url: 'https://brief.test', upstreams: ['{}']}}}}", site.url()));
    let node = node.start();
    make_links(&node.api);
    let mut ordinary = OwnProxy::start(&node.setup, site);
    // Stock Pingora logs each malformed request as an error.
    ordinary.process.tolerate("pingora");
    (node, ordinary)
}

/// Waits for the clicks of the ordinary path's answers, and then for as many of each kind from the front door's.
fn counts_alike<'a>(node: &Node, ordinary: impl Iterator<Item = &'a Response>, through_the_door: impl FnOnce()) {
    let redirects = ordinary.filter(|it| it.header("location").is_some_and(|to| !to.starts_with(FALLBACK))).count();
    assert!(redirects > CONNECTIONS, "too few redirects to show anything");
    let totals = || ["default", "brief"].map(|site| <[u64; 2]>::from(node.api.totals(site))).concat();
    counts_up_to(redirects as u64, || totals().iter().sum());
    let ordinary_totals = totals();
    through_the_door();
    counts_up_to(2 * redirects as u64, || totals().iter().sum());
    assert_eq!(totals(), ordinary_totals.iter().map(|count| 2 * count).collect::<Vec<_>>());
}

#[test]
fn the_front_door_answers_and_counts_as_the_ordinary_path_does() {
    let (seed, site) = (seed(), MockSite::with_pages(&["/page", "/"]));
    let (random, (node, ordinary)) = (&mut StdRng::seed_from_u64(seed), both_ways_to(&site));

    let mut conversations = Vec::new();
    for _ in 0..CONNECTIONS {
        let mut requests: Vec<_> = (0..random.random_range(1..10)).map(|_| any_request(random)).collect();
        requests.push(any_last_request(random));
        let answers: Vec<_> = requests.iter().map(|request| ordinary.send(request.clone())).collect();
        conversations.push((requests, answers));
    }
    counts_alike(&node, conversations.iter().flat_map(|(_, answers)| answers), || {
        for (requests, answers) in &conversations {
            let mut connection = node.connect();
            write_in_pieces(&connection, &requests.iter().flat_map(Request::bytes).collect::<Vec<_>>(), random);
            for (request, expected) in requests.iter().zip(answers) {
                let context = format!("seed {seed}: {:.600}", request.bytes().escape_ascii().to_string());
                let answer = connection.answer_to(request).unwrap_or_else(|error| panic!("{context}: {error}"));
                assert_eq!(answer.status, expected.status, "{context}");
                // How a refusal is worded is each proxy's own affair.
                if expected.status != 400 {
                    assert_eq!(answer.substance(), expected.substance(), "{context}");
                }
            }
        }
    });
}
