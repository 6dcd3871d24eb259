//! Asks a Safe Browsing service (the Lookup API, version 4) about targets.

mod recheck;

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::config::SafeBrowsingSettings;

const GOOGLE: &str = "https://safebrowsing.googleapis.com/v4/threatMatches:find";
const THREAT_TYPES: [&str; 4] =
    ["MALWARE", "SOCIAL_ENGINEERING", "UNWANTED_SOFTWARE", "POTENTIALLY_HARMFUL_APPLICATION"];
const URLS_PER_REQUEST: usize = 500;
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct Reputation {
    settings: SafeBrowsingSettings,
    client: tokio::sync::OnceCell<reqwest::Client>,
}

/// An answer without matches is `{}`.
#[derive(Deserialize)]
struct Matches {
    #[serde(default)]
    matches: Vec<Match>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match {
    threat_type: String,
    threat: Threat,
}

#[derive(Deserialize)]
struct Threat {
    url: String,
}

fn in_words(threat_type: &str) -> String {
    threat_type.to_lowercase().replace('_', " ")
}

impl Reputation {
    pub fn new(settings: SafeBrowsingSettings) -> Self {
        Self { settings, client: tokio::sync::OnceCell::new() }
    }

    /// The kind of threat of each URL that is listed, or why the service did not say.
    pub async fn threats(&self, urls: &[&str]) -> Result<HashMap<String, String>, String> {
        let mut threats = HashMap::new();
        for some in urls.chunks(URLS_PER_REQUEST) {
            // The request's URL holds the key.
            let found = self.ask(some).await.map_err(|error| error.without_url().to_string())?;
            threats.extend(found.matches.into_iter().map(|found| (found.threat.url, in_words(&found.threat_type))));
        }
        Ok(threats)
    }

    async fn ask(&self, urls: &[&str]) -> reqwest::Result<Matches> {
        let client = self.client.get_or_try_init(async || reqwest::Client::builder().timeout(TIMEOUT).build()).await?;
        let mut url = self.settings.url.clone().map_or_else(|| GOOGLE.parse().expect("a valid URL"), |url| url.0);
        url.query_pairs_mut().append_pair("key", &self.settings.api_key);
        let request = json!({
            "client": { "clientId": "waypost", "clientVersion": env!("CARGO_PKG_VERSION") },
            "threatInfo": {
                "threatTypes": THREAT_TYPES,
                "platformTypes": ["ANY_PLATFORM"],
                "threatEntryTypes": ["URL"],
                "threatEntries": urls.iter().map(|url| json!({ "url": url })).collect::<Vec<_>>(),
            },
        });
        client.post(url).json(&request).send().await?.error_for_status()?.json().await
    }
}
