//! The request thread's part: one small record for each click, in a buffer of its own.

use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use compact_str::CompactString;
use foldhash::HashMap;

use super::agent::{self, MAX_AGENT_BYTES};
use super::{ClickSink, Country, DROPPED, Geoip};
use crate::link::LinkId;
use crate::metrics::PerThread;

/// Several seconds of one thread's clicks at full speed, in 48 MB.
const MAX_BUFFERED_CLICKS: usize = 1 << 20;

/// Distinct texts of each kind that a thread's buffer takes. Only a flood brings more: its further
/// user agents count as bots, and its further referrers as `other`.
const MAX_TEXTS: usize = 8192;
const MAX_MISSED_PATHS: usize = 1024;
const MAX_MISSED_PATH_BYTES: usize = 300;
const MAX_HOST_BYTES: usize = 253;

/// A redirect, as the edge saw it.
pub struct Seen<'a> {
    pub link_id: LinkId,
    pub code: &'a str,
    pub variant: Option<&'a str>,
    pub unix_milliseconds: i64,
    /// A HEAD request or a prefetch.
    pub is_automatic: bool,
    pub address: IpAddr,
    pub country: Option<Country>,
    pub user_agent: &'a [u8],
    pub referrer: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Record {
    pub link_id: LinkId,
    pub unix_milliseconds: i64,
    pub address: IpAddr,
    pub country: Option<Country>,
    /// Positions in the buffer's texts. A bot has no user agent.
    pub agent: Option<u16>,
    pub referrer: Option<u16>,
    pub variant: Option<u16>,
}

/// Each distinct text once, with its hash.
#[derive(Default)]
pub struct Texts {
    pub all: Vec<(u64, Box<[u8]>)>,
    positions: HashMap<u64, u16>,
}

impl Texts {
    #[inline]
    fn position(&mut self, text: &[u8]) -> Option<u16> {
        let hash = agent::hash(text);
        if let Some(&position) = self.positions.get(&hash) {
            return Some(position);
        }
        let position = u16::try_from(self.all.len()).ok().filter(|_| self.all.len() < MAX_TEXTS)?;
        self.all.push((hash, text.into()));
        self.positions.insert(hash, position);
        Some(position)
    }
}

#[derive(Default)]
pub struct OfSite {
    pub records: Vec<Record>,
    pub missed_paths: HashMap<CompactString, u64>,
}

#[derive(Default)]
pub struct Buffer {
    pub by_site: HashMap<Arc<str>, OfSite>,
    pub agents: Texts,
    pub referrers: Texts,
    pub variants: Texts,
    /// Kept only for a sink.
    pub codes: HashMap<LinkId, CompactString>,
    clicks: usize,
}

impl Buffer {
    #[inline]
    fn on_site(&mut self, site: &Arc<str>, act: impl FnOnce(&mut OfSite)) {
        match self.by_site.get_mut(&**site) {
            Some(of_site) => act(of_site),
            None => act(self.by_site.entry(site.clone()).or_default()),
        }
    }
}

pub struct Clicks {
    buffers: PerThread<Buffer>,
    pub(super) sink: Option<Box<dyn ClickSink>>,
    pub geoip: ArcSwapOption<Geoip>,
}

impl Clicks {
    pub fn new(sink: Option<Box<dyn ClickSink>>, geoip: Option<Geoip>) -> Self {
        Self { buffers: PerThread::default(), sink, geoip: ArcSwapOption::from_pointee(geoip) }
    }

    #[inline]
    pub fn record(&self, site: &Arc<str>, seen: &Seen<'_>) {
        self.buffers.with(Buffer::default, |buffer| {
            if buffer.clicks >= MAX_BUFFERED_CLICKS {
                return DROPPED.inc();
            }
            buffer.clicks += 1;
            let user_agent = seen.user_agent.get(..MAX_AGENT_BYTES).unwrap_or(seen.user_agent);
            let record = Record {
                link_id: seen.link_id,
                unix_milliseconds: seen.unix_milliseconds,
                address: seen.address,
                country: seen.country,
                agent: if seen.is_automatic { None } else { buffer.agents.position(user_agent) },
                referrer: referrer_host(seen.referrer).and_then(|host| buffer.referrers.position(host)),
                variant: seen.variant.and_then(|target| buffer.variants.position(target.as_bytes())),
            };
            if self.sink.is_some() {
                buffer.codes.entry(seen.link_id).or_insert_with(|| seen.code.into());
            }
            buffer.on_site(site, |of_site| of_site.records.push(record));
        });
    }

    /// Notes a path that got a 404.
    pub fn record_miss(&self, site: &Arc<str>, path: &[u8]) {
        let Some(path) = str::from_utf8(path)
            .ok()
            .filter(|path| path.len() <= MAX_MISSED_PATH_BYTES && !path.contains(char::is_control))
        else {
            return;
        };
        self.buffers.with(Buffer::default, |buffer| {
            buffer.on_site(site, |OfSite { missed_paths, .. }| {
                if missed_paths.len() < MAX_MISSED_PATHS || missed_paths.contains_key(path) {
                    *missed_paths.entry(path.into()).or_default() += 1;
                }
            });
        });
    }

    /// Takes every thread's buffer, and leaves each room for as many clicks again.
    pub(super) fn take(&self) -> Vec<Buffer> {
        let mut taken = Vec::new();
        self.buffers.for_each(|buffer| {
            let room = |of_site: &OfSite| OfSite {
                records: Vec::with_capacity(of_site.records.len() / 4 * 5),
                ..OfSite::default()
            };
            let busy = buffer.by_site.iter().filter(|(_, of_site)| !of_site.records.is_empty());
            let by_site = busy.map(|(site, of_site)| (site.clone(), room(of_site))).collect();
            taken.push(std::mem::replace(buffer, Buffer { by_site, ..Buffer::default() }));
        });
        taken
    }
}

/// Empty for a visit without a referrer, and `None` for one that is no URL. It is not yet checked.
#[inline]
pub fn referrer_host(referrer: &[u8]) -> Option<&[u8]> {
    if referrer.is_empty() {
        return Some(referrer);
    }
    let after_scheme = referrer[memchr::memchr(b':', referrer)?..].strip_prefix(b"://")?;
    let authority = &after_scheme[..memchr::memchr3(b'/', b'?', b'#', after_scheme).unwrap_or(after_scheme.len())];
    let host = crate::link::host_name(&authority[memchr::memrchr(b'@', authority).map_or(0, |at| at + 1)..]);
    (1..=MAX_HOST_BYTES).contains(&host.len()).then_some(host)
}
