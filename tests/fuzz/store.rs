//! Tallies with their visitors, links in JSON, and the search index.

use std::sync::LazyLock;

use async_trait::async_trait;
use futures::FutureExt;

pub use super::clicks::fuzz as clicks;
use super::database::{Row, Value};
use super::search::Block;
use super::*;
use crate::link::{Options, Route, Routes};

fn sample(slot: Slot, visitors: Visitors, referrers: u64) -> Tally {
    let names = (0..referrers).map(|number| (Dimension::Referrer, number.to_string().into(), number % 7 + 1));
    let names = names.chain([(Dimension::Country, "DE".into(), 1)]);
    Tally::new(slot, Counts { people: 900, bots: 1 }, visitors, names)
}

fn crowd(numbers: impl Iterator<Item = u64>) -> Visitors {
    Visitors::of(numbers.map(|number| Visitors::mark(xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes()))).collect())
}

pub fn tallies() -> Vec<Vec<u8>> {
    let sizes = [(3, 2), (3, 199), (3, 201), (6000, 2)];
    sizes.map(|(visitors, referrers)| sample(1, crowd(0..visitors), referrers).pack()).into()
}

pub fn tally(input: &[u8]) {
    static SOUND: LazyLock<Tally> = LazyLock::new(|| sample(2, crowd(0..50), 20));
    let Ok(tally) = Tally::unpack(input) else { return };
    assert!(tally.bytes() <= 256 + 16 * input.len());
    assert_eq!(Tally::unpack(&tally.pack()).unwrap().pack(), tally.pack());
    assert_eq!(Tally::unpack_series(input).unwrap(), tally.series());

    let mut expected = tally.counts();
    expected.add(SOUND.counts());
    for (mut merged, other) in [(tally.clone(), &*SOUND), (SOUND.clone(), &tally)] {
        merged.merge(other);
        assert_eq!(merged.counts(), expected);
        assert!(merged.series().is_sorted_by(|a, b| a.0 < b.0));
        assert!(merged.visitors.estimate() >= 45, "visitors were lost");
        assert!(merged.shares(Dimension::Referrer).len() <= 200);
    }
}

pub fn crowds() -> Vec<Vec<u8>> {
    vec!["\0some visitors".into(), "\x7fa crowd".into()]
}

/// The first byte is the size of a crowd, which the visitors in the other bytes join.
pub fn visitors(input: &[u8]) {
    let [size, rest @ ..] = input else { return };
    let few = || rest.as_chunks().0.iter().map(|pair| u64::from(u16::from_le_bytes(*pair)));
    let many = 0..if *size < 64 { u64::from(*size) } else { 4300 + u64::from(*size) };
    let (few, many, all) = (crowd(few()), crowd(many.clone()), crowd(many.chain(few())));
    for (mut merged, other) in [(few.clone(), &many), (many.clone(), &few)] {
        merged.merge(other);
        let once = merged.estimate();
        assert!(once.abs_diff(all.estimate()) <= all.estimate() / 40);
        merged.merge(other);
        assert_eq!(merged.estimate(), once, "visitors were counted twice");
    }
}

const LINK: &str = r#"{"title":"a","tags":["b"],"starts_at":"2030-01-01T00:00:00.5Z","expired_url":"/c","status":308,
"cache_seconds":1,"prefix":true,"max_clicks":2,"aliases":["d"],"copy_of":[3,"e"],"password_hash":"f","choices":[
[{"if":{"query":{"g":["h"]},"until":"2031-01-01T00:00:00+01:00"},"long_url":"/i"}],[{"long_url":"/j","weight":4}]]}"#;

pub fn options() -> Vec<Vec<u8>> {
    vec![LINK.into()]
}

pub fn stored_link(input: &[u8]) {
    let Ok(options) = serde_json::from_slice::<Options>(input) else { return };
    let written = links::json(&options);
    let text = format!(
        r#"{{"stamp":1,"fingerprint":0,"link":{{"id":1,"site":"s","code":"a","generated":false,"deleted":false,"owner":"",
        "created_at":"2030-01-01T00:00Z","updated_at":"2030-01-01T00:00Z","long_url":"/","options":{written}}}}}"#
    );
    let link = serde_json::from_str::<Stored>(&text).unwrap().link;
    assert_eq!(link.options, options);
    let mut packed = Vec::new();
    Route::from(&link).pack_onto(&mut packed);
    assert_eq!(Routes(&packed).next().unwrap().extras, Route::from(&link).extras);
}

pub fn indexes() -> Vec<Vec<u8>> {
    let blocks = [(1, 2), (3, 4)].map(|(first_id, last_id)| Block { first_id, last_id, oldest: 1, newest: 4 });
    vec![[&[8][..], &[3; 8], &postcard::to_stdvec(&blocks[..]).unwrap()].concat()]
}

/// Answers the three reads of an index of one segment, whose pages are all alike.
struct Index {
    page: Vec<u8>,
    blocks: Vec<u8>,
}

#[async_trait]
impl Transaction for Index {
    async fn run(&mut self, statements: Vec<Statement>) -> Result<Vec<Rows>> {
        let rows = |statement: &Statement| match &statement.params[..] {
            [Value::Ints(ids)] => {
                let blob = if statement.sql.contains("waypost_search_pages") { &self.page } else { &self.blocks };
                ids.iter().map(|&id| Row::new(vec![id.into(), blob.clone().into()])).collect()
            }
            _ => vec![Row::new([0, 4, 1, 0].map(Value::Int).into())],
        };
        Ok(statements.iter().map(rows).collect())
    }

    async fn commit(self: Box<Self>, _: Vec<Statement>) -> Result<()> {
        Ok(())
    }
}

/// The length of a page, the page, and the segment's blocks.
pub fn search(input: &[u8]) {
    let [length, rest @ ..] = input else { return };
    let Some((page, blocks)) = rest.split_at_checked((*length).into()) else { return };
    let leads = |words: &[&str]| {
        let mut snapshot = Snapshot(Box::new(Index { page: page.to_vec(), blocks: blocks.to_vec() }));
        let words = Vec::from_iter(words.iter().map(|&word| [word.to_owned(), word.to_owned()]));
        let leads = snapshot.leads(&words).now_or_never().unwrap().ok()?;
        Some(Vec::from_iter(leads.blocks.iter().map(|block| block.first_id)))
    };
    let Some(of_one) = leads(&["a"]) else { return };
    assert!(of_one.len() <= page.len().min(blocks.len() / 4));
    assert!(leads(&["a", "word"]).unwrap().iter().all(|block| of_one.contains(block)), "a further word found more");
}
