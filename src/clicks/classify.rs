//! Turns the threads' records into a batch that holds no address and no user agent.

use std::hash::Hasher;
use std::net::IpAddr;

use foldhash::HashMap;
use siphasher::sip::SipHasher13;

use super::agent::Agent;
use super::capture::{Buffer, OfSite, Record};
use super::{Clicks, Country};
use crate::store::{Click, Dimension, Label, Labels, OpenBatch, Visitors, slot_of};

/// One click, for other pipelines. Its texts are empty where nothing is known.
pub struct ClickEvent<'a> {
    pub unix_milliseconds: i64,
    pub site: &'a str,
    pub code: &'a str,
    pub is_bot: bool,
    /// Each with its name in reports.
    pub labels: [(&'static str, &'a str); 6],
}

/// Must not wait: what it cannot take at once, it drops and counts.
pub trait ClickSink: Send + Sync {
    fn send(&self, events: &mut dyn Iterator<Item = ClickEvent<'_>>);
    /// Whether everything that it took has been passed on, or dropped.
    fn is_idle(&self) -> bool;
}

const LABEL_NAMES: [&str; 6] = ["referrer", "country", "device", "browser", "system", "variant"];

/// Moves all that has been recorded into `batch`.
pub fn classify(clicks: &Clicks, visitor_key: &[u8; 16], batch: &mut OpenBatch) {
    let (geoip, hasher) = (clicks.geoip.load_full(), SipHasher13::new_with_key(visitor_key));
    let mut countries = HashMap::<Option<Country>, Label>::default();
    for buffer in clicks.take() {
        let labels = &mut batch.labels;
        let agents = agent_labels(&buffer, labels);
        let referrers: Vec<Label> = buffer.referrers.all.iter().map(|(_, host)| referrer_label(host, labels)).collect();
        let variant_label = |(_, url): &(_, Box<[u8]>)| labels.label(Dimension::Variant, &String::from_utf8_lossy(url));
        let variants: Vec<Label> = buffer.variants.all.iter().map(variant_label).collect();
        for (site, OfSite { records, missed_paths }) in buffer.by_site {
            let click = |record: &Record| {
                let bot = Click {
                    link_id: record.link_id,
                    slot: slot_of(record.unix_milliseconds),
                    visitor: 0,
                    labels: [0; 6],
                };
                let Some((agent_hash, [device, browser, system])) =
                    record.agent.and_then(|agent| agents[usize::from(agent)])
                else {
                    return bot;
                };
                let country = record.country.or_else(|| geoip.as_ref()?.country(record.address));
                let country = *countries.entry(country).or_insert_with(|| {
                    batch.labels.label(Dimension::Country, country.as_ref().map_or("unknown", Country::as_str))
                });
                let of = |labels: &[Label], position: Option<u16>| {
                    position.map_or(0, |position| labels[usize::from(position)])
                };
                let labels =
                    [of(&referrers, record.referrer), country, device, browser, system, of(&variants, record.variant)];
                Click { visitor: Visitors::mark(visitor_hash(hasher, record.address, agent_hash)), labels, ..bot }
            };
            let made: Vec<Click> = records.iter().map(click).collect();
            batch.add(&site, &made);
            if !missed_paths.is_empty() {
                let now = slot_of(jiff::Timestamp::now().as_millisecond());
                batch.add_names(&site, now, Dimension::MissedPath, missed_paths.into_iter());
            }
            let Some(sink) = clicks.sink.as_ref().filter(|_| !made.is_empty()) else { continue };
            sink.send(&mut records.iter().zip(made).map(|(record, click)| ClickEvent {
                unix_milliseconds: record.unix_milliseconds,
                site: &site,
                code: buffer.codes.get(&record.link_id).map_or("", |code| code),
                is_bot: click.visitor == 0,
                labels: std::array::from_fn(|index| {
                    (LABEL_NAMES[index], batch.labels.name(click.labels[index]).map_or("", |(_, name)| name))
                }),
            }));
        }
    }
}

/// For each of a buffer's user agents that is a person's: its hash, and its device, browser and system.
fn agent_labels(buffer: &Buffer, labels: &mut Labels) -> Vec<Option<(u64, [Label; 3])>> {
    let of_agent = |(hash, text): &(u64, Box<[u8]>)| {
        let agent = Some(Agent::of(text)).filter(|agent| !agent.is_bot)?;
        let names =
            [(Dimension::Device, agent.device), (Dimension::Browser, agent.browser), (Dimension::System, agent.system)];
        Some((*hash, names.map(|(dimension, name)| labels.label(dimension, name))))
    };
    let all = || buffer.agents.all.iter().map(of_agent).collect();
    // New ones take long in a flood, and a worker that is held can stall the feed's timers. Handing it
    // over every second would cost memory, since each thread has a heap of its own.
    let has_new = !buffer.agents.all.iter().all(|(hash, _)| Agent::is_known(*hash));
    if has_new { crate::busy::with(all) } else { all() }
}

/// Only host names are kept: an address in a referrer may be a person's.
fn referrer_label(host: &[u8], labels: &mut Labels) -> Label {
    let is_name = host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte));
    match str::from_utf8(host) {
        Ok("") => labels.label(Dimension::Referrer, "direct"),
        Ok(host) if is_name && host.parse::<IpAddr>().is_err() => {
            labels.label(Dimension::Referrer, &host.to_ascii_lowercase())
        }
        _ => 0,
    }
}

#[inline]
fn visitor_hash(mut hasher: SipHasher13, address: IpAddr, agent_hash: u64) -> u64 {
    hasher.write_u64(crate::link::subscriber(address));
    hasher.write_u64(agent_hash);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;
    use crate::clicks::Seen;

    /// Counts the clicks that have a referrer, and those that have a country.
    struct Named(Arc<Mutex<[usize; 2]>>);

    impl ClickSink for Named {
        fn send(&self, events: &mut dyn Iterator<Item = ClickEvent<'_>>) {
            for event in events {
                let mut counts = self.0.lock();
                counts
                    .iter_mut()
                    .zip(event.labels)
                    .for_each(|(count, (_, name))| *count += usize::from(!name.is_empty()));
            }
        }

        fn is_idle(&self) -> bool {
            true
        }
    }

    #[test]
    fn a_flood_of_referrers_in_one_buffer_costs_no_click_and_no_country() {
        const THREADS: u8 = 5;
        const EACH: usize = 10_000;
        let (named, site) = (Arc::default(), Arc::from("default"));
        let clicks = Clicks::new(Some(Box::new(Named(Arc::clone(&named)))), None);
        // A thread that has ended would hand its buffer to the next.
        let all_done = std::sync::Barrier::new(THREADS.into());
        let flood = |thread: u8| {
            for number in 0..EACH {
                let referrer = format!("https://host{number}.thread{thread}.example/");
                let seen = Seen {
                    link_id: 1,
                    code: "menu",
                    variant: None,
                    unix_milliseconds: 0,
                    is_automatic: false,
                    address: [192, 0, 2, 1].into(),
                    country: Country::parse(&[b'A', b'A' + thread]),
                    user_agent: b"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
                    referrer: referrer.as_bytes(),
                };
                clicks.record(&site, &seen);
            }
            all_done.wait();
        };
        std::thread::scope(|scope| (0..THREADS).for_each(|thread| drop(scope.spawn(move || flood(thread)))));

        let (sent, mut batch) = (usize::from(THREADS) * EACH, OpenBatch::default());
        classify(&clicks, &[0; 16], &mut batch);
        let [referrers, countries] = *named.lock();
        assert_eq!((batch.clicks(), countries), (sent as u64, sent));
        assert!(referrers < sent / 2, "{referrers}");
    }
}
