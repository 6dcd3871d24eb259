//! The same for HTTP/2, where the front door takes streams from Pingora's connection.

use futures::future::join_all;
use http::Version;

use super::*;
use crate::edge::client::{Body, Client, Content, patiently, whole};

const REQUESTS: usize = 720;
const STREAMS_AT_A_TIME: usize = 8;

/// Those that belong to an HTTP/1 connection, which HTTP/2 forbids.
const OF_THE_HOP: [&str; 2] = ["connection", "upgrade"];

/// One request in both versions, if HTTP/2 can say it.
fn any_pair(random: &mut StdRng) -> Option<(Request, http::Request<Body>)> {
    let (method, body) = match random.random_range(0..12) {
        0 => ("POST", BODY),
        1 => ("GET", BODY),
        2 => ("OPTIONS", ""),
        3 | 4 => ("HEAD", ""),
        _ => ("GET", ""),
    };
    let target = Some(any_target(random)).filter(|target| !target.contains('#'))?;
    let host = if random.random_bool(0.2) { HOSTS.choose(random)? } else { HOST };
    let mut old = Request::new(method, &target).header("Host", host).without("User-Agent");
    let mut new = http::Request::builder().method(method).uri(format!("http://{host}{target}"));
    let count = random.random_range(0..3);
    let headers = HEADERS.sample(random, count).filter(|(name, _)| !OF_THE_HOP.contains(&&*name.to_lowercase()));
    for (name, value) in [("User-Agent", BROWSER.as_bytes())].iter().chain(headers) {
        (old, new) = (old.also(name, value), new.header(*name, value.trim_ascii()));
    }
    Some((if body.is_empty() { old } else { old.body(body) }, new.body(whole(body)).ok()?))
}

#[test]
fn streams_are_answered_and_counted_as_on_the_ordinary_path() {
    let (seed, site) = (seed(), MockSite::with_pages(&["/page", "/"]));
    let (random, (node, ordinary)) = (&mut StdRng::seed_from_u64(seed), both_ways_to(&site));
    let (old, new): (Vec<_>, Vec<_>) = std::iter::repeat_with(|| any_pair(random)).flatten().take(REQUESTS).unzip();
    let expected: Vec<_> = old.into_iter().map(|request| ordinary.send(request)).collect();

    let Client::Http2(connection) = Client::plain(&node, Version::HTTP_2) else { unreachable!() };
    let ask = async |request| {
        let (head, body) = connection.clone().send_request(request).await.unwrap().into_parts();
        let Content { headers, body, .. } = Content::read(head.headers, body).await.unwrap();
        let headers = headers.iter().filter(|(name, _)| *name != "date");
        let mut headers: Vec<_> =
            headers.map(|(name, it)| (name.to_string(), String::from_utf8_lossy(it.as_bytes()).into())).collect();
        headers.sort();
        (head.status.as_u16(), headers, body.escape_ascii().to_string())
    };
    counts_alike(&node, expected.iter(), || {
        let mut requests = new.into_iter();
        for expected in expected.chunks(STREAMS_AT_A_TIME) {
            let answers = patiently(join_all(requests.by_ref().take(STREAMS_AT_A_TIME).map(&ask)));
            for (answer, expected) in answers.into_iter().zip(expected) {
                assert_eq!(answer, expected.substance(), "seed {seed}: {expected}");
            }
        }
    });
}
