//! What both visits and writes are held to: the lists of hosts, and rate limits.

use std::convert::Infallible;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;

use super::Limiter;
use crate::config::{ConfigError, Settings, TargetSettings};
use crate::link::{HostRules, HostSet};

const LOOK_AT_FILES_EVERY: Duration = Duration::from_secs(1);

pub struct Guards {
    pub limiter: Limiter,
    hosts: ArcSwap<HostLists>,
    /// Spares a redirect the look at `hosts`.
    has_host_rules: AtomicBool,
}

/// The lists as they were read.
pub struct HostLists {
    rules: HostRules,
    settings: TargetSettings,
    versions: Versions,
}

type Versions = Vec<Option<(SystemTime, u64)>>;

/// A file that cannot be opened has none, so it is read again once it can.
fn versions(settings: &TargetSettings) -> Versions {
    let version = |file: &PathBuf| {
        let about = std::fs::File::open(file).ok()?.metadata().ok()?;
        Some((about.modified().ok()?, about.len()))
    };
    settings.allowed_files.iter().chain(&settings.blocked_files).map(version).collect()
}

impl HostLists {
    pub fn read(settings: &TargetSettings) -> Result<Self, ConfigError> {
        let versions = versions(settings);
        let allowed = host_set("targets.allowed", &settings.allowed_hosts, &settings.allowed_files)?;
        let blocked = host_set("targets.blocked", &settings.blocked_hosts, &settings.blocked_files)?;
        let allowed = (!settings.allowed_hosts.is_empty() || !settings.allowed_files.is_empty()).then_some(allowed);
        Ok(Self { rules: HostRules { allowed, blocked }, settings: settings.clone(), versions })
    }
}

fn host_set(key: &str, hosts: &[String], files: &[PathBuf]) -> Result<HostSet, ConfigError> {
    let mut set = HostSet::default();
    if let Some(host) = hosts.iter().find(|host| !set.add(host)) {
        return Err(ConfigError::one(format_args!("{key}_hosts"), format_args!("`{host}` is not a host")));
    }
    for file in files {
        let mut list = String::new();
        let read = std::fs::File::open(file).and_then(|open| {
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .encoding(Some(encoding_rs::UTF_8))
                .bom_override(true)
                .build(open)
                .read_to_string(&mut list)
        });
        let fault = |cause: &dyn std::fmt::Display| {
            ConfigError::one(format_args!("{key}_files"), format_args!("{}: {cause}", file.display()))
        };
        read.map_err(|error| fault(&error))?;
        let (taken, left_out) = set.add_list(&list);
        match left_out.first() {
            None if list.trim().is_empty() => tracing::warn!(file = %file.display(), "a host list is empty"),
            None => {}
            // Such as the error page of a download that failed.
            Some(line) if taken == 0 => {
                return Err(fault(&format_args!("line {line} is not a host such as bad.example, nor is any other")));
            }
            // Published lists have slips, and one must not switch the rest off.
            Some(first_line) => {
                let (file, lines) = (file.display(), left_out.len());
                tracing::warn!(%file, lines, first_line, "left out the lines of a host list that are not hosts");
            }
        }
    }
    Ok(set)
}

impl Guards {
    pub fn new(limiter: Limiter, hosts: HostLists) -> Arc<Self> {
        Arc::new(Self {
            limiter,
            has_host_rules: (!hosts.rules.are_empty()).into(),
            hosts: ArcSwap::from_pointee(hosts),
        })
    }

    pub fn reload(&self, settings: &Settings, hosts: HostLists) {
        self.limiter.set_rates(&settings.rate_limits);
        self.has_host_rules.store(!hosts.rules.are_empty(), Relaxed);
        self.hosts.store(Arc::new(hosts));
    }

    /// The host of a target that may not be used.
    #[inline]
    pub fn refused_host(&self, target: &[u8]) -> Option<String> {
        if !self.has_host_rules.load(Relaxed) {
            return None;
        }
        // What a visitor added comes after the host, and need not be text.
        let text = target.utf8_chunks().next()?.valid();
        self.hosts.load().rules.refused_host(text).map(Into::into)
    }

    /// A file is read once it has stopped changing, so that a half-written one takes no effect.
    pub async fn keep_reading_lists(self: Arc<Self>) -> Infallible {
        let (mut seen, mut tried) = (Versions::new(), Versions::new());
        loop {
            tokio::time::sleep(LOOK_AT_FILES_EVERY).await;
            let current = self.hosts.load_full();
            let earlier = std::mem::replace(&mut seen, versions(&current.settings));
            if seen == current.versions || seen != earlier || seen == std::mem::replace(&mut tried, seen.clone()) {
                continue;
            }
            if current.versions.iter().zip(&seen).any(|pair| matches!(pair, (Some((_, 1..)), Some((_, 0))))) {
                tracing::warn!("keeping the earlier host lists: a file has become empty, as after a failed download");
                continue;
            }
            let settings = current.settings.clone();
            match tokio::task::spawn_blocking(move || HostLists::read(&settings)).await {
                Ok(Ok(hosts)) => {
                    self.has_host_rules.fetch_or(!hosts.rules.are_empty(), Relaxed);
                    // A reload meanwhile wins.
                    self.hosts.compare_and_swap(&current, Arc::new(hosts));
                    tracing::info!("read the host lists again");
                }
                Ok(Err(error)) => tracing::warn!("keeping the earlier host lists: {error}"),
                Err(_) => {}
            }
        }
    }
}
