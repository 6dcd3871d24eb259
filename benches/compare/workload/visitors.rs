//! The headers that people's browsers send.

use rand::rngs::SmallRng;

use super::pick;
use crate::load::{Expected, Request};

/// `{v}` is a version.
const AGENTS: [&str; 8] = [
    "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1{v}.0.0.0 Safari/537.36",
    "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1{v}.0.0.0 Safari/537.36 \
     Edg/1{v}.0.0.0",
    "(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1{v}.0.0.0 Safari/537.36",
    "(Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1{v}.0.0.0 Mobile Safari/537.36",
    "(iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{v}.0 \
     Mobile/15E148 Safari/604.1",
    "(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{v}.0 Safari/605.1.15",
    "(Windows NT 10.0; Win64; x64; rv:1{v}.0) Gecko/20100101 Firefox/1{v}.0",
    "(X11; Linux x86_64; rv:1{v}.0) Gecko/20100101 Firefox/1{v}.0",
];
const LANGUAGES: [&str; 4] = ["en-US,en;q=0.9", "en-GB,en;q=0.9", "de-DE,de;q=0.9,en;q=0.8", "ja,en-US;q=0.9"];
const NAVIGATION: &str = "\
Connection: keep-alive\r
Upgrade-Insecure-Requests: 1\r
Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r
Accept-Encoding: gzip, deflate, br, zstd\r
Sec-Fetch-Site: cross-site\r
Sec-Fetch-Mode: navigate\r
Sec-Fetch-User: ?1\r
Sec-Fetch-Dest: document\r
";
const BIG_REFERRERS: [&str; 8] = [
    "www.google.com",
    "t.co",
    "l.facebook.com",
    "www.linkedin.com",
    "www.reddit.com",
    "news.ycombinator.com",
    "mail.google.com",
    "www.youtube.com",
];

pub struct Visitors {
    browsers: Vec<String>,
    referrers: Vec<String>,
}

impl Visitors {
    pub fn new() -> Self {
        let agents = (12..42).flat_map(|version| AGENTS.map(|agent| agent.replace("{v}", &version.to_string())));
        let browsers = agents.enumerate().map(|(index, agent)| {
            let language = LANGUAGES[index / AGENTS.len() % LANGUAGES.len()];
            format!("User-Agent: Mozilla/5.0 {agent}\r\n{NAVIGATION}Accept-Language: {language}\r\n")
        });
        // Four in ten name no referrer, five a big site, and one a site of the long tail.
        let referrers = (0..1000).map(|index| match index % 10 {
            0..4 => String::new(),
            4..9 => format!("Referer: https://{}/\r\n", BIG_REFERRERS[index / 10 % BIG_REFERRERS.len()]),
            _ => format!("Referer: https://blog{index}.example.net/posts/{index}\r\n"),
        });
        Self { browsers: browsers.collect(), referrers: referrers.collect() }
    }

    /// A random visitor's user agent and referrer.
    pub fn values(&self, rng: &mut SmallRng) -> (&str, &str) {
        let first_value =
            |lines: &'_ str| lines.find(' ').zip(lines.find('\r')).map_or(0..0, |(space, end)| space + 1..end);
        let [browser, referrer] = [pick(&self.browsers, rng), pick(&self.referrers, rng)];
        (&browser[first_value(browser)], &referrer[first_value(referrer)])
    }

    /// A random visitor's GET.
    pub fn get<'a>(&'a self, path: &'a str, expected: Expected<'a>, rng: &mut SmallRng) -> Request<'a> {
        let headers = [pick(&self.browsers, rng).as_str(), pick(&self.referrers, rng).as_str()];
        Request { path, headers, body: None, due: None, expected }
    }
}
