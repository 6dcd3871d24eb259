//! What a user agent says: a bot, or a person's device, browser and system.

use std::sync::LazyLock;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use woothee::parser::Parser;

/// Real ones are under 400 bytes. The rest of a longer one is not looked at.
pub const MAX_AGENT_BYTES: usize = 512;

const CACHED_AGENTS: usize = 20_000;

const UNKNOWN: &str = "unknown";

static KNOWN: LazyLock<Cache<u64, Agent>> = LazyLock::new(|| Cache::new(CACHED_AGENTS));

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Agent {
    pub is_bot: bool,
    /// `desktop`, `mobile`, `tablet`, `appliance` or `unknown`.
    pub device: &'static str,
    pub browser: &'static str,
    pub system: &'static str,
}

/// The same on every node, since visitors are told apart by it.
#[inline]
pub fn hash(user_agent: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(user_agent)
}

impl Agent {
    pub fn of(user_agent: &[u8]) -> Self {
        let user_agent = user_agent.get(..MAX_AGENT_BYTES).unwrap_or(user_agent);
        let hash = hash(user_agent);
        KNOWN.get(&hash).unwrap_or_else(|| {
            let agent = Self::parse(&String::from_utf8_lossy(user_agent));
            KNOWN.insert(hash, agent);
            agent
        })
    }

    /// Whether the user agent with this [`hash`] needs no parsing.
    pub(super) fn is_known(hash: u64) -> bool {
        KNOWN.contains_key(&hash)
    }

    fn parse(text: &str) -> Self {
        let parsed = Parser::new().parse(text).unwrap_or_default();
        let system = match parsed.os {
            "iPhone" | "iPad" | "iPod" | "iOS" => "iOS",
            "Mac OSX" | "Mac OS Classic" => "macOS",
            name if name.starts_with("Windows") => "Windows",
            name => lasting(name),
        };
        let device = match parsed.category {
            _ if parsed.os == "iPad" || (system == "Android" && !text.contains("Mobi")) => "tablet",
            "pc" => "desktop",
            "smartphone" | "mobilephone" => "mobile",
            "appliance" => "appliance",
            _ => UNKNOWN,
        };
        // Apps' HTTP libraries name the handset too.
        let is_handset = matches!(device, "mobile" | "tablet" | "appliance")
            && !text.starts_with("Dalvik/")
            && !text.contains("CFNetwork/");
        let is_browser = parsed.browser_type == "browser" || is_handset || names_a_browser(text);
        Self {
            is_bot: !is_browser || parsed.category == "crawler" || gives_a_contact(text) || is_listed(text),
            device,
            browser: lasting(parsed.name),
            system,
        }
    }
}

/// Nearly all say `Mozilla/`. Those of feature phones, televisions and terminals name an engine or a standard.
fn names_a_browser(text: &str) -> bool {
    const SIGNS: [&str; 12] = [
        "Mozilla/", "Browser", "WebKit", "NetFront", "UCWEB", "MIDP", "WAP", "HbbTV", "Mosaic", "Links ", "Links/",
        "Lynx/",
    ];
    SIGNS.iter().any(|sign| text.contains(sign))
}

/// A URL or a mail address. Browsers put an `@` in versions and locales, but no domain after it.
fn gives_a_contact(text: &str) -> bool {
    let is_domain = |rest: &str| {
        let name = rest.split(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter)).next();
        name.unwrap_or_default().split('.').skip(1).any(|label| label.starts_with(char::is_alphabetic))
    };
    text.contains("://") || text.split('@').skip(1).any(is_domain)
}

/// Whether either list of known bots has it.
fn is_listed(text: &str) -> bool {
    static LISTED: LazyLock<isbot::Bots> = LazyLock::new(isbot::Bots::default);
    // The list names chat and social apps for their link previews, but their own browsers carry people.
    let is_in_app = |crawler: &iscrawl::CrawlerInfo| {
        crawler.tags.iter().any(|tag| tag == "social-preview")
            && text.starts_with("Mozilla/")
            && text.contains("Mobile")
            && !text.contains("compatible")
    };
    let text = &without_phone_model(text);
    LISTED.is_bot(text)
        || iscrawl::crawler_info(text).is_some_and(|it| !is_in_app(it) && !is_only_a_fragment(&it.pattern, text))
}

/// Makers call their phones anything, such as Cubot. A product with a version is no phone.
fn without_phone_model(text: &str) -> String {
    let parts = text.strip_prefix("Mozilla/5.0 (Linux; ").and_then(|rest| rest.split_once(") AppleWebKit/"));
    match parts {
        Some((platform, rest)) if platform.contains("Android") && !platform.contains("compatible") => {
            let products = platform.split(';').filter(|field| field.contains('/') && !field.contains("Build/"));
            format!("Mozilla/5.0 (Linux; Android;{}) AppleWebKit/{rest}", products.collect::<Vec<_>>().join(";"))
        }
        _ => text.to_owned(),
    }
}

/// A short name can turn up by chance, as the end of a version or the start of a longer word.
fn is_only_a_fragment(pattern: &str, text: &str) -> bool {
    let name = pattern.replace('\\', "");
    let is_digit = |letter: char| letter.is_ascii_digit();
    text.split_once(&name).is_some_and(|(before, after)| {
        name.starts_with(is_digit) && before.ends_with(is_digit)
            || name.ends_with(char::is_alphabetic) && after.starts_with(char::is_lowercase)
    })
}

/// The parser's names come from its own fixed list, but are typed as parts of its input.
fn lasting(name: &str) -> &'static str {
    const MOST_NAMES: usize = 200;
    static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut names = NAMES.lock();
    match names.iter().find(|known| **known == name) {
        Some(known) => known,
        None if name.is_empty() || name == woothee::woothee::VALUE_UNKNOWN || names.len() >= MOST_NAMES => UNKNOWN,
        None => names.push_mut(name.to_owned().leak()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IPHONE: &str =
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148";

    #[test]
    fn an_apps_browser_is_a_person_and_its_preview_is_not() {
        for app in ["WhatsApp/2.24", "Viber/22", "[FBAN/FBIOS;FBAV/470.0]", "Instagram 334.0"] {
            let agent = Agent::parse(&format!("{IPHONE} {app}"));
            assert_eq!((agent.is_bot, agent.device, agent.system), (false, "mobile", "iOS"), "{app}");
        }
        for preview in ["WhatsApp/2.24.1 A", "facebookexternalhit/1.1", "Slackbot-LinkExpanding 1.0", "curl/8.5.0", ""]
        {
            assert!(Agent::parse(preview).is_bot, "{preview}");
        }
    }

    #[test]
    fn a_chance_likeness_makes_no_bot() {
        for (ending, is_bot) in [
            ("(App ios@9.1.3)", false),
            ("(ops@example.com)", true),
            ("Build/4.1008/37", false),
            ("008/0.83", true),
            ("[FBCR/OrangeBotswana]", false),
        ] {
            assert_eq!(Agent::parse(&format!("{IPHONE} {ending}")).is_bot, is_bot, "{ending}");
        }
        assert!(!Agent::parse("Mozilla/5.0 (Linux; Android 13; CUBOT) AppleWebKit/537.36 Mobile").is_bot);
        assert!(!Agent::parse("Phone/1.0 Profile/MIDP-2.0 Configuration/CLDC-1.1").is_bot);
    }
}
