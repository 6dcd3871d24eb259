//! Known traffic through two nodes, over both of a year's changes of the clocks.

use std::net::IpAddr;
use std::process::Command;

use jiff::Timestamp;
use rand::prelude::*;

use super::clock::Clock;
use super::tally::{Link, Person, View, Visit, seconds};
use super::*;

on_every_store![every_report_equals_an_independent_tally];

const FOLDING: &str = "clicks: {fold_every: 1s}";
const SETTLING: &str = "clicks: {fold_every: 20ms}";
const NOT_FOLDING: &str = "clicks: {fold_every: 100years}";
const VISITS_PER_ROUND: usize = 120;
const NETWORKS: usize = 24;

/// With their device, browser and system.
const BROWSERS: [[&str; 4]; 4] = [
    [IPHONE, "mobile", "Safari", "iOS"],
    ["Mozilla/5.0 (X11; Linux x86_64; rv:127.0) Gecko/20100101 Firefox/127.0", "desktop", "Firefox", "Linux"],
    [
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36 Edg/126.0.0.0",
        "desktop",
        "Edge",
        "Windows",
    ],
    [
        "Mozilla/5.0 (Linux; Android 14; SM-X710) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
        "tablet",
        "Chrome",
        "Android",
    ],
];

/// Each as it is sent, and as it is reported.
const REFERRERS: [[&str; 2]; 6] = [
    ["", "direct"],
    ["https://news.example/private-path?token=1", "news.example"],
    ["http://News.Example:8080", "news.example"],
    ["android-app://org.example.mail/", "org.example.mail"],
    ["https://-1.example/", "-1.example"],
    ["http://198.51.100.2/", "other"],
];
const COUNTRIES: [[&str; 2]; 4] = [["DE", "DE"], ["in", "IN"], ["XX", "unknown"], ["", "unknown"]];

fn address(network: usize) -> IpAddr {
    let text =
        if network.is_multiple_of(2) { format!("198.51.100.{network}") } else { format!("2001:db8:7:{network}::1") };
    text.parse().unwrap()
}

/// More than a report shows, and the first code on a second site too.
fn links() -> Vec<Link> {
    let code = |number| if number == 1 { "=1+1".to_owned() } else { format!("link{number}") };
    let link =
        |site, number: usize| Link { site, code: code(number), is_anns: number % 4 == 2, is_tagged: number % 3 < 2 };
    (0..40).map(|number| link("default", number)).chain([link("short", 0)]).collect()
}

struct Traffic<'a> {
    links: &'a [Link],
    clock: Clock,
    now: i64,
    random: StdRng,
    visits: Vec<Visit<'a>>,
}

impl<'a> Traffic<'a> {
    fn send(&mut self, browser: &mut Connection, link: &'a Link, person: Option<Person>, request: Request) {
        let host = if link.site == "short" { "other.test" } else { HOST };
        browser.send(&request.header("Host", host)).leads_to(TARGET);
        self.visits.push(Visit { at: self.now, link, person });
    }

    /// Has every link in the nodes' memory, for an outage.
    fn warm(&mut self, nodes: &[Node]) {
        for mut browser in nodes.iter().map(Node::connect) {
            for link in self.links {
                self.send(&mut browser, link, None, Request::new("HEAD", &format!("/{}", link.code)));
            }
        }
    }

    fn rounds(&mut self, nodes: &[Node], times: &[&str]) {
        for time in times {
            self.now = seconds(time);
            self.clock.set(Timestamp::from_second(self.now).unwrap());
            let mut browsers: Vec<_> = nodes.iter().map(Node::connect).collect();
            for number in 0..VISITS_PER_ROUND {
                self.visit(&mut browsers[number % nodes.len()]);
            }
        }
    }

    fn visit(&mut self, browser: &mut Connection) {
        let random = &mut self.random;
        let link = &self.links[(random.random::<f64>().powi(2) * self.links.len() as f64) as usize];
        let [agent, device, name, system] = *BROWSERS.choose(random).unwrap();
        let (referrer, country) = (REFERRERS.choose(random).unwrap(), COUNTRIES.choose(random).unwrap());
        let network = random.random_range(0..NETWORKS);
        let mut request = Request::get(&format!("/{}", link.code)).header("User-Agent", agent);
        for (header, value) in
            [("Referer", referrer[0]), ("CF-IPCountry", country[0]), ("X-Forwarded-For", &address(network).to_string())]
        {
            request = if value.is_empty() { request } else { request.header(header, value) };
        }
        let person = Person { identity: (network, agent), names: [referrer[1], country[1], device, name, system] };
        match random.random_range(0..10) {
            0 => self.send(browser, link, None, request.header("User-Agent", GOOGLEBOT)),
            1 => self.send(browser, link, None, request.header("Sec-Purpose", "prefetch")),
            _ => self.send(browser, link, Some(person), request),
        }
    }

    fn wait_until_saved(&self, node: &Node) {
        let totals = || ["default", "short"].map(|site| node.api.totals(site));
        counts_up_to(self.visits.len() as u64, || totals().iter().map(|(people, bots)| people + bots).sum());
    }

    fn check(&self, admin: &Api, ann: &Api) {
        type Covers = fn(&Link) -> bool;
        let subjects: [(&str, &Api, &str, Covers); 7] = [
            ("link", admin, "/api/urls/link0/stats?site=default", |link| link.code == "link0"),
            ("link", ann, "/api/urls/link38/stats?site=default", |link| link.code == "link38"),
            ("site", admin, "/api/stats?site=default", |_| true),
            ("second site", admin, "/api/stats?site=short", |_| true),
            ("tag", admin, "/api/stats?site=default&tag=Sale", |link| link.is_tagged),
            ("editor", ann, "/api/stats?site=default", |link| link.is_anns),
            ("editor's tag", ann, "/api/stats?site=default&tag=sale", |link| link.is_anns && link.is_tagged),
        ];
        for view in views() {
            for (subject, reader, path, covers) in subjects {
                let is_covered = |link: &Link| path.contains(&format!("site={}", link.site)) && covers(link);
                let report = reader.get(&format!("{path}&{}", view.query)).is(200).json();
                view.check(subject, &report, self.visits.iter().filter(|visit| is_covered(visit.link)), self.now);
            }
        }
    }
}

fn views() -> Vec<View> {
    let berlin = |interval| View::all("Europe/Berlin", interval);
    vec![
        View::all("UTC", "day"),
        berlin("day"),
        berlin("week"),
        berlin("month"),
        // Days of 23 and of 25 hours.
        berlin("hour").between(["2030-03-31", "2030-03-30T23:00Z"], ["2030-03-31", "2030-03-31T22:00Z"]),
        berlin("hour").between(["2030-10-27", "2030-10-26T22:00Z"], ["2030-10-27", "2030-10-27T23:00Z"]),
        // Within one day, and widened to quarters of an hour.
        berlin("day").between(["2030-10-26T20:44", "2030-10-26T18:30Z"], ["2030-10-26T23:46", "2030-10-26T22:00Z"]),
        View::all("Asia/Kolkata", "day")
            .between(["2030-10-20", "2030-10-19T18:30Z"], ["2030-10-27", "2030-10-27T18:30Z"]),
        View::all("Asia/Kolkata", "hour")
            .between(["2030-10-27T00:00:00+05:30", "2030-10-26T18:30Z"], ["2030-10-27T01:00:00Z", "2030-10-27T01:00Z"]),
        View::all("+05:45", "month").between(["2030-01-15", "2030-01-14T18:15Z"], ["2030-10-26", "2030-10-26T18:15Z"]),
    ]
}

fn every_report_equals_an_independent_tally(store: &Store) {
    let (links, now) = (links(), seconds("2030-03-30T12:01Z"));
    let clock = Clock::at(Timestamp::from_second(now).unwrap());
    let second_site = "sites: {short: {public_url: 'https://other.test'}}";
    let nodes =
        [(); 2].map(|()| clock.rules(Setup::on(store)).yaml(BEHIND_A_CDN).yaml(second_site).yaml(FOLDING).start());
    let key = nodes[0].api.post("/api/keys", json!({"name": "ann", "role": "editor"})).is(201).json()["key"].clone();
    let ann = |node: &Node| node.api.with_key(key.as_str().unwrap());
    for link in &links {
        let owner = if link.is_anns { ann(&nodes[0]) } else { nodes[0].api.clone() };
        let tags = [if link.is_tagged { "sale" } else { "news" }];
        owner.link_with(&link.code, TARGET, json!({"site": link.site, "tags": tags}));
    }
    nodes[1].catch_up();

    // Each round is early in its quarter of an hour, and most are on one side of some midnight.
    let mut traffic = Traffic { links: &links, clock, now, random: StdRng::seed_from_u64(2030), visits: Vec::new() };
    traffic.warm(&nodes);
    traffic.rounds(&nodes, &["2030-03-30T22:46Z", "2030-03-30T23:01Z"]);
    nodes.iter().for_each(|node| saves(node, links.len() + VISITS_PER_ROUND));
    store.while_unreadable(|| {
        traffic.rounds(&nodes, &["2030-03-31T00:46Z", "2030-03-31T01:01Z"]);
        eventually("saves to fail", || nodes.iter().all(|node| node.process.stderr().contains("saving clicks")));
        traffic.rounds(&nodes, &["2030-03-31T21:46Z"]);
    });
    traffic.rounds(&nodes, &["2030-03-31T22:01Z", "2030-10-26T18:16Z", "2030-10-26T18:31Z", "2030-10-26T21:46Z"]);
    traffic.wait_until_saved(&nodes[0]);
    wait_for_the_fold(store);

    // The restart finds clicks that are not yet saved.
    traffic.rounds(&nodes, &["2030-10-26T21:47Z"]);
    let nodes = nodes.map(|node| node.stop().yaml(NOT_FOLDING).start());
    traffic.rounds(&nodes, &["2030-10-26T21:48Z", "2030-10-26T22:01Z", "2030-10-27T00:16Z", "2030-10-27T01:16Z"]);
    traffic.rounds(&nodes, &["2030-10-27T22:46Z", "2030-10-27T23:01Z", "2030-10-31T23:01Z"]);
    traffic.wait_until_saved(&nodes[0]);
    assert!(store.number("SELECT count(*) FROM waypost_click_log") > 0);
    traffic.check(&nodes[1].api, &ann(&nodes[1]));
    nobody_is_named_in(store);

    let [_, node] = nodes;
    let node = node.stop().yaml(FOLDING).start();
    wait_for_the_fold(store);
    traffic.check(&node.api, &ann(&node));

    let node = node.stop().yaml(SETTLING).start();
    eventually("tallies to be settled", || store.number("SELECT count(*) FROM waypost_recent_tallies") == 0);
    traffic.check(&node.api, &ann(&node));
    the_command_and_the_csv_agree_with(&node);
}

fn the_command_and_the_csv_agree_with(node: &Node) {
    let path = "/api/stats?tz=Europe/Berlin&interval=month";
    let stats = |more: &[&str]| {
        node.setup.run(&[&["stats", "--tz", "Europe/Berlin", "--interval", "month"], more].concat()).exits(0)
    };
    let report = node.api.get(path).is(200).json();
    assert_eq!(stats(&["--json"]).json(), report);
    assert_eq!(stats(&["--tag", "sale", "--json"]).json(), node.api.get(&format!("{path}&tag=sale")).json());
    assert_eq!(node.setup.run(&["stats", "=1+1", "--json"]).exits(0).json(), link_report(node, "=1+1"));
    stats(&[]).mentions(&format!("{} clicks", report["clicks"])).mentions("2030-11-01").mentions("news.example");

    let mut expected = "section,name,count\n".to_owned();
    for total in ["clicks", "bots", "visitors"] {
        expected += &format!("totals,{total},{}\n", report[total]);
    }
    for ((_, clicks), month) in rows(&report, "series").into_iter().zip(3..) {
        expected += &format!("series,2030-{month:02}-01,{clicks}\n");
    }
    for section in ["referrers", "countries", "devices", "browsers", "systems", "top_links"] {
        for (name, clicks) in rows(&report, section) {
            expected += &format!("{section},{name},{clicks}\n");
        }
    }
    let csv = node.api.get(&format!("{path}&format=csv")).is(200).has("content-type", "text/csv; charset=utf-8");
    let csv = csv.mentions("top_links,'=1+1,").mentions("referrers,'-1.example,").text();
    assert_eq!(csv.replace('\'', ""), expected);
    assert_eq!(stats(&["--format", "csv"]).stdout, csv);
}

fn nobody_is_named_in(store: &Store) {
    let url = store.url();
    let contents = match url.strip_prefix("sqlite://") {
        Some(file) => ["", "-wal"].map(|ending| std::fs::read(format!("{file}{ending}")).unwrap()).concat(),
        None => Command::new("pg_dump").arg(&url).output().unwrap().stdout,
    };
    // A dump has bytes in hexadecimal.
    let holds = |bytes: &[u8]| {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        [bytes, hex.as_bytes()].iter().any(|form| memchr::memmem::find(&contents, form).is_some())
    };
    assert!(holds(b"news.example"));
    for text in ["198.51.100.", "2001:db8", "Mozilla", "Googlebot", "SM-X710", "private-path"] {
        assert!(!holds(text.as_bytes()), "{text}");
    }
    for address in (0..NETWORKS).map(address) {
        let octets = match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets()[..8].to_vec(),
        };
        assert!(!holds(&octets), "{address}");
    }
}
