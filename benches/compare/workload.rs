//! The links, and the visits that they get.

mod visitors;

use std::collections::HashSet;
use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use rand::RngExt;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::SmallRng;
use rand_distr::Zipf;

use crate::lab::Lab;
use crate::load::{CONNECTIONS, Expected, Request};
pub use visitors::Visitors;

/// In about a fifth of the targets.
pub const COMMON_WORD: &str = "garden";
/// Only in the oldest link's target, which a search from the newest finds last.
pub const RARE_WORD: &str = "zeppelin";
const WORDS: [&str; 16] = [
    COMMON_WORD,
    "kitchen",
    "travel",
    "winter",
    "summer",
    "review",
    "guide",
    "recipe",
    "launch",
    "report",
    "camera",
    "running",
    "coffee",
    "design",
    "family",
    "market",
];
const SOURCES: [&str; 4] = ["newsletter", "social", "partner", "print"];

#[derive(Clone)]
pub struct Link {
    pub path: String,
    pub target: String,
}

impl Link {
    pub fn code(&self) -> &str {
        &self.path[1..]
    }
}

/// Codes like generated ones, and targets of about 110 bytes.
pub fn links(count: usize, rng: &mut SmallRng) -> Vec<Link> {
    // nginx's `map` ignores case, so no two codes may differ by case alone.
    let mut taken = HashSet::with_capacity(count);
    let mut links = Vec::with_capacity(count);
    while links.len() < count {
        let code = Alphanumeric.sample_string(rng, 7);
        let digits = code.bytes().filter(u8::is_ascii_digit).count();
        if (1..code.len()).contains(&digits) && taken.insert(code.to_lowercase()) {
            let [section, topic, subject] = [(); 3].map(|()| pick(&WORDS, rng));
            let subject = if links.is_empty() { &RARE_WORD } else { subject };
            let (host, source) = (rng.random_range(0..500), pick(&SOURCES, rng));
            let (page, campaign) = (rng.random::<u32>(), Alphanumeric.sample_string(rng, 20));
            let target = format!(
                "https://www{host}.example.org/{section}/{topic}-{subject}-{page}\
                 ?utm_source={source}&utm_campaign={campaign}"
            );
            links.push(Link { path: format!("/{code}"), target });
        }
    }
    links
}

/// Links with the same targets, under codes that no other round has.
pub fn renamed(links: &[Link], count: usize, round: usize) -> Vec<Link> {
    let rename = |(link, number): (&Link, _)| Link { path: format!("{}-{round}-{number}", link.path), ..link.clone() };
    links.iter().cycle().zip(0..count).map(rename).collect()
}

/// Writes a line for each link.
pub fn write(file: &Path, links: &[Link], line: impl Fn(&Link) -> String) -> Result<()> {
    let mut file = BufWriter::new(File::create(file)?);
    links.iter().try_for_each(|link| writeln!(file, "{}", line(link)))?;
    // Now, or the kernel would write it out during someone's turn.
    Ok(file.into_inner()?.sync_all()?)
}

#[derive(Clone, Copy)]
pub enum Popularity {
    Zipf,
    Uniform,
}

/// Visits without end.
pub fn visits<'a>(
    lab: &'a Lab,
    links: &'a [Link],
    popularity: Popularity,
) -> Result<impl Iterator<Item = Request<'a>>> {
    let zipf = Zipf::new(links.len() as f64, 0.99)?;
    let mut rng = lab.rng();
    let mut choose = move || match popularity {
        Popularity::Zipf => ranked(links, rng.sample(zipf) as usize),
        Popularity::Uniform => pick(links, &mut rng),
    };
    // Some at a time, so that the waits for memory overlap.
    let some = move || {
        let chosen: [&Link; CONNECTIONS] = std::array::from_fn(|_| choose());
        for link in chosen {
            black_box([link.path.len(), link.target.len()]);
        }
        chosen
    };
    Ok(visit_each(lab, std::iter::repeat_with(some).flatten()))
}

/// The link in a place of the Zipf order, from 1. A prime stride scatters the popular links, which
/// would otherwise be neighbours in the store.
pub fn ranked<T>(links: &[T], place: usize) -> &T {
    &links[place * 2_654_435_761 % links.len()]
}

pub fn visit_each<'a>(lab: &'a Lab, links: impl IntoIterator<Item = &'a Link>) -> impl Iterator<Item = Request<'a>> {
    let mut rng = lab.rng();
    links.into_iter().map(move |link| lab.visitors.get(&link.path, Expected::Redirect { to: &link.target }, &mut rng))
}

pub fn pick<'a, T>(items: &'a [T], rng: &mut SmallRng) -> &'a T {
    &items[rng.random_range(..items.len())]
}
