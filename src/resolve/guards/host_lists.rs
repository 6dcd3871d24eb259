//! Reads the lists of hosts, and follows each of their files by itself: a faulty one holds up no other.

use std::fs::File;
use std::io::Read;
use std::mem::replace;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::config::{ConfigError, TargetSettings};
use crate::link::{HostRules, HostSet};

#[derive(Clone)]
pub struct HostLists {
    /// The sets of the files come first, in the order of the two fields below.
    pub(super) rules: HostRules,
    allowed_files: Vec<ListFile>,
    blocked_files: Vec<ListFile>,
}

#[derive(Clone)]
struct ListFile {
    path: PathBuf,
    /// At the last look.
    seen: Version,
    /// At the last attempt to read it.
    tried: Version,
}

/// A file that cannot be opened has none, so it is read again once it can.
type Version = Option<(SystemTime, u64)>;

fn version(path: &Path) -> Version {
    let about = File::open(path).ok()?.metadata().ok()?;
    Some((about.modified().ok()?, about.len()))
}

impl HostLists {
    pub fn read(settings: &TargetSettings) -> Result<Self, ConfigError> {
        let (allowed, allowed_files) = read_all("targets.allowed", &settings.allowed_hosts, &settings.allowed_files)?;
        let (blocked, blocked_files) = read_all("targets.blocked", &settings.blocked_hosts, &settings.blocked_files)?;
        Ok(Self { rules: HostRules { allowed, blocked }, allowed_files, blocked_files })
    }

    pub(super) fn has_files(&self) -> bool {
        !self.allowed_files.is_empty() || !self.blocked_files.is_empty()
    }

    /// Takes one look at each file.
    pub(super) fn refreshed(mut self) -> Self {
        let allowed = self.allowed_files.iter_mut().zip(&mut self.rules.allowed);
        for (file, hosts) in allowed.chain(self.blocked_files.iter_mut().zip(&mut self.rules.blocked)) {
            file.refresh(hosts);
        }
        self
    }
}

impl ListFile {
    /// A file is read once it has stopped changing, so that a half-written one takes no effect.
    fn refresh(&mut self, hosts: &mut Arc<HostSet>) {
        let now = version(&self.path);
        if replace(&mut self.seen, now) != now || replace(&mut self.tried, now) == now {
            return;
        }
        let file = self.path.display();
        match read_file(&self.path, !hosts.is_empty()) {
            Ok(fresh) => {
                *hosts = Arc::new(fresh);
                tracing::info!(%file, "read a host list again");
            }
            Err(cause) => tracing::warn!(%file, "keeping the earlier host list: {cause}"),
        }
    }
}

fn read_all(key: &str, named: &[String], paths: &[PathBuf]) -> Result<(Vec<Arc<HostSet>>, Vec<ListFile>), ConfigError> {
    let mut inline = HostSet::default();
    if let Some(host) = named.iter().find(|host| !inline.add(host)) {
        return Err(ConfigError::one(format_args!("{key}_hosts"), format_args!("`{host}` is not a host")));
    }
    let (mut sets, mut files) = (Vec::new(), Vec::new());
    for path in paths {
        let seen = version(path);
        let fault = |cause| ConfigError::one(format_args!("{key}_files"), format_args!("{}: {cause}", path.display()));
        sets.push(Arc::new(read_file(path, false).map_err(fault)?));
        files.push(ListFile { path: path.clone(), seen, tried: seen });
    }
    sets.extend((!inline.is_empty()).then(|| Arc::new(inline)));
    Ok((sets, files))
}

fn read_file(path: &Path, had_hosts: bool) -> anyhow::Result<HostSet> {
    let (mut list, mut set) = (String::new(), HostSet::default());
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(File::open(path)?)
        .read_to_string(&mut list)?;
    let (file, (taken, left_out)) = (path.display(), set.add_list(&list));
    match left_out.first() {
        None if list.trim().is_empty() => {
            ensure!(!had_hosts, "a file has become empty, as after a failed download");
            tracing::warn!(%file, "a host list is empty");
        }
        None => {}
        // Such as the error page of a download that failed.
        Some(line) if taken == 0 => bail!("line {line} is not a host such as bad.example, nor is any other"),
        // Published lists have slips, and one must not switch the rest off.
        Some(first_line) => {
            let lines = left_out.len();
            tracing::warn!(%file, lines, first_line, "left out the lines of a host list that are not hosts");
        }
    }
    Ok(set)
}
