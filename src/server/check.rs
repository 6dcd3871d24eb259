//! `waypost check`: tries everything that a start would, and changes nothing in the store.

use anyhow::ensure;
use serde::Serialize;

use super::prepared::Prepared;
use crate::cli::{self, Output};
use crate::config::{ConfigError, Settings};
use crate::edge::Upstreams;
use crate::resolve::{Duty, Redis};

#[derive(Default, Serialize)]
struct Findings {
    /// Each begins with its key.
    faults: Vec<String>,
    hidden_pages: Vec<HiddenPage>,
}

#[derive(Serialize)]
struct HiddenPage {
    site: String,
    code: String,
    path: String,
}

pub async fn check(settings: Result<Settings, ConfigError>, checks_links: bool, output: Output) -> anyhow::Result<()> {
    let mut findings = Findings::default();
    let checked = async {
        let settings = settings?;
        findings.faults = connection_faults(&settings).await?;
        Ok::<_, ConfigError>(settings)
    };
    let settings = match checked.await {
        Ok(settings) => settings,
        Err(error) => {
            findings.faults = error.faults().to_vec();
            output.print(&findings, |_| String::new())?;
            return Err(error.into());
        }
    };
    if checks_links && findings.faults.is_empty() {
        let report = |link: crate::manage::LinkView, path| {
            findings.hidden_pages.push(HiddenPage { site: link.site, code: link.code, path })
        };
        super::manager(settings).await?.find_hidden_pages(&cli::actor(), report).await?;
    }

    output.print(&findings, |findings| match (&findings.faults[..], &findings.hidden_pages[..]) {
        ([], []) => "No faults".to_owned(),
        (_, hidden) => {
            let lines = hidden
                .iter()
                .map(|page| format!("`{}` on the site `{}` hides the page {}", page.code, page.site, page.path));
            lines.collect::<Vec<_>>().join("\n")
        }
    })?;
    ensure!(findings.faults.is_empty(), "the check found faults:\n  {}", findings.faults.join("\n  "));
    ensure!(findings.hidden_pages.is_empty(), "some links hide pages");
    Ok(())
}

async fn connection_faults(settings: &Settings) -> Result<Vec<String>, ConfigError> {
    let Prepared { sites, pools, certificates, admin_certificates, .. } = Prepared::new(settings).await?;
    let mut faults = [certificates.out_of_date("tls"), admin_certificates.out_of_date("admin")].concat();
    let mut note =
        |key: &str, result: Result<(), String>| faults.extend(result.err().map(|cause| format!("{key}: {cause}")));

    let store = super::store(settings)?;
    let checked = match store.check().await {
        Ok(()) if !settings.store.url.is_postgres() => store.check_pages().await,
        checked => checked,
    };
    note("store.url", checked.map_err(|error| error.to_string()));
    for index in 0..store.replicas() {
        note(&format!("store.replicas[{index}]"), store.check_replica(index).await.map_err(|error| error.to_string()));
    }
    if let Some(redis) = Redis::configured(settings, Duty::Lookups)? {
        note("redis.url", redis.check().await);
    }
    if let Some(file) = settings.tls.as_ref().and_then(|tls| tls.acme.as_ref()?.ca_file.as_ref()) {
        note("tls.acme.ca_file", crate::edge::tls::pem::chain_in(file).map(drop));
    }
    let upstreams = Upstreams::new(pools);
    for site in sites.iter() {
        let key = format!("{}upstreams", settings.proxy_of(site).1);
        for url in &site.upstreams {
            note(&key, upstreams.check(site, url).await.map(drop));
        }
    }
    Ok(faults)
}
