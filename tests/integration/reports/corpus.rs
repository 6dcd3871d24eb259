//! Public lists of user agents, and MaxMind's test databases.

use std::collections::BTreeSet;

use super::*;
use crate::corpus::{corpus_file, corpus_path};

/// The families of uap-core that are browsers, besides those with Browser, Firefox or Opera in their name.
/// Model-labelled from the names, as are the next two lists.
const BROWSERS: &str = "AOL, AVG, Amazon Silk, Android, Avira, BOLT, Baidu Explorer, Basilisk, BlackBerry WebKit, \
    Brave, Bunjalloo, CCleaner, Chrome, Chrome Frame, Chrome Mobile, Chrome Mobile WebView, Chrome Mobile iOS, \
    Chromium, Coc Coc, Comodo Dragon, Conkeror, Crosswalk, Dolfin, Dolphin, Dragon, DuckDuckGo, DuckDuckGo Mobile, \
    Ecosia Android, Ecosia iOS, Edge, Edge Mobile, Espial, FireWeb, HbbTV, IE, IE Large Screen, IE Mobile, IceCat, \
    Iron, Kindle, Konqueror, Ladybird, LuaKit, Maxthon, Midori, Minimo, Mobile Safari, Mobile Safari UI/WKWebView, \
    MozillaDeveloperPreview, NCSA Mosaic, NetCast Smart TV, NetFront, NetFront NX, Norton, Obigo, Odin, Openwave, \
    Otter, Pale Moon, Planetweb, Puffin, Qt Web Engine, Quark, Quark PC, QupZilla, Rekonq, RockMelt, Safari, \
    Samsung Internet, Seznam prohlížeč, Skyfire, Sleipnir, Snowshoe, Vivaldi, Waterfox, WeTab, WebKit Nightly, \
    Whale, mDolphin";

/// Apps that show pages in a browser of their own. Their strings without `Mozilla/` are their API clients.
const APPS: &str = "Facebook, Facebook Messenger, Flipboard, Google, Instabridge, Instagram, KakaoTalk, LINE, Phantom, \
    Pinterest, Snapchat, Steam Client, Steam Deck, Steam GameOverlay, Telegram, TikTok, TopBuzz, Twitter, Weibo";

/// For the file of systems, which does not name the browser.
const ENGINES: &str =
    "gecko, webkit, msie, trident, opera, netfront, ucweb, browser, mosaic, links, midp, hbbtv, konqueror";

/// User agents with their family.
fn uap(name: &str) -> BTreeMap<String, String> {
    let file: Value = serde_yaml::from_str(&corpus_file(&format!("user-agents/uap-test_{name}.yaml")).1).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let cases = file["test_cases"].as_array().unwrap();
    cases.iter().map(|case| (text(&case["user_agent_string"]), text(&case["family"]))).collect()
}

fn real_browsers() -> BTreeSet<String> {
    let (by_browser, by_system) = (uap("ua"), uap("os"));
    let is_browser = |(agent, family): &(&String, &String)| {
        let is_in = |list: &str| list.split(", ").any(|name| name == *family);
        let says_so = ["browser", "firefox", "opera"].iter().any(|word| family.to_lowercase().contains(word));
        let is_namesake = *family == "S3 Browser" || family.ends_with("Spider");
        is_in(BROWSERS) || says_so && !is_namesake || is_in(APPS) && agent.contains("Mozilla/")
    };
    let names_an_engine = |agent: &&String| {
        let agent = agent.to_lowercase();
        ENGINES.split(", ").any(|name| agent.contains(name)) && !(agent.contains("compatible") && agent.contains("bot"))
    };
    let unlabelled = by_system.keys().filter(|agent| !by_browser.contains_key(*agent));
    by_browser
        .iter()
        .filter(is_browser)
        .map(|(agent, _)| agent)
        .chain(unlabelled.filter(names_an_engine))
        .cloned()
        .collect()
}

/// The share of the user agents that count as bots, in percent. Prints those that count otherwise than expected.
fn percent_of_bots(agents: &[String], expects_bots: bool) -> f64 {
    let node = Node::start();
    let codes = codes_of(&node.api.bulk(agents.iter().map(|_| json!({"long_url": TARGET}))).into());
    let mut browser = node.connect();
    for (code, agent) in codes.iter().zip(agents) {
        browser.send(&Request::get(&format!("/{code}")).header("User-Agent", agent)).leads_to(TARGET);
    }
    saves(&node, agents.len());
    for (_, agent) in codes.iter().zip(agents).filter(|(code, _)| (node.api.clicks(code) == 0) != expects_bots) {
        println!("misjudged: {agent}");
    }
    let bots = node.api.totals("default").1;
    let percent = 100.0 * bots as f64 / agents.len() as f64;
    println!("{bots} of {} count as bots: {percent:.2}%", agents.len());
    percent
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn known_crawlers_count_as_bots() {
    let crawlers: Vec<Value> = serde_json::from_str(&corpus_file("user-agents/crawler-user-agents.json").1).unwrap();
    let instances = crawlers.iter().flat_map(|crawler| crawler["instances"].as_array().unwrap());
    let agents: Vec<_> = instances.map(|agent| agent.as_str().unwrap().to_owned()).collect();
    assert!(agents.len() > 2000 && percent_of_bots(&agents, true) >= 97.0);
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn real_browsers_count_as_people() {
    let agents = Vec::from_iter(real_browsers());
    assert!(agents.len() > 600 && percent_of_bots(&agents, false) <= 0.5);
}

fn locating_with(database: &str) -> Node {
    let database = json!({"geoip": {"database": corpus_path(&format!("geoip/GeoLite2-{database}-Test.mmdb"))}});
    let node = Setup::new().yaml(BEHIND_A_CDN).yaml(&database.to_string()).start();
    node.api.link("menu", TARGET);
    node
}

fn from(chain: &str) -> Request {
    Request::get("/menu").header("X-Forwarded-For", chain)
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn each_network_of_the_country_database_counts_for_its_country() {
    let source: Vec<BTreeMap<String, Value>> =
        serde_json::from_str(&corpus_file("geoip/GeoLite2-Country-Test.json").1).unwrap();
    let networks: Vec<_> = source.iter().flatten().collect();
    assert!(networks.len() > 200);
    let node = locating_with("Country");
    for (network, _) in &networks {
        node.send(from(network.split('/').next().unwrap())).is(302);
    }
    saves(&node, networks.len());
    let expected = counted(networks.iter().map(|(_, it)| it["country"]["iso_code"].as_str().unwrap_or("unknown")));
    assert_eq!(BTreeMap::from_iter(rows(&link_report(&node, "menu"), "countries")), expected);
}

#[test]
#[ignore = "needs WAYPOST_CORPUS"]
fn the_city_database_locates_the_visitor_unless_the_cdn_knows_better() {
    let node = locating_with("City");
    for request in [
        from("81.2.69.160"),
        from("216.160.83.56, 89.160.20.112, 10.0.0.5"),
        from("216.160.83.56").header("CF-IPCountry", "XX"),
        from("81.2.69.160").header("CF-IPCountry", "FR"),
        from("198.51.100.7"),
    ] {
        node.send(request).is(302);
    }
    saves(&node, 5);
    assert_eq!(rows(&link_report(&node, "menu"), "countries"), ["FR", "GB", "SE", "US", "unknown"].map(|it| (it, 1)));
}
