//! The fuzz targets. They need the library's private parts, so each file here is a test module of the module that
//! it tries. `run` builds the unit tests with libFuzzer's `main` in place of their own.

mod link;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub use link::site;

use crate::edge::fuzz as edge;
use crate::manage::fuzz as manage;
use crate::resolve::fuzz as resolve;
use crate::store::fuzz as store;
use crate::transfer::fuzz as transfer;

struct Target {
    name: &'static str,
    /// Panics at a fault.
    check: fn(&[u8]),
    seeds: fn() -> Vec<Vec<u8>>,
}

const TARGETS: &[Target] = &[
    Target { name: "head", check: edge::head, seeds: edge::heads },
    Target { name: "framing", check: edge::framing, seeds: edge::bodies },
    Target { name: "code", check: link::code, seeds: link::codes },
    Target { name: "target", check: link::target, seeds: link::targets },
    Target { name: "location", check: link::location, seeds: link::visits },
    Target { name: "routes", check: link::routes, seeds: link::packed_links },
    Target { name: "import", check: transfer::text, seeds: transfer::lists },
    Target { name: "workbook", check: transfer::workbook, seeds: transfer::sheets },
    Target { name: "cursor", check: manage::cursor, seeds: manage::cursors },
    Target { name: "tally", check: store::tally, seeds: store::tallies },
    Target { name: "visitors", check: store::visitors, seeds: store::crowds },
    Target { name: "stored-link", check: store::stored_link, seeds: store::options },
    Target { name: "search", check: store::search, seeds: store::indexes },
    Target { name: "click-log", check: store::clicks::click_log, seeds: store::clicks::rows },
    Target { name: "survey", check: resolve::survey, seeds: resolve::surveys },
];

pub fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<&Target> = std::sync::LazyLock::new(|| {
    let Ok(name) = std::env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    };
    let Some(target) = TARGETS.iter().find(|target| target.name == name) else {
        eprintln!("`{name}` is not one of {:?}", Vec::from_iter(TARGETS.iter().map(|target| target.name)));
        std::process::exit(2);
    };
    if let Ok(folder) = std::env::var("FUZZ_CORPUS") {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            std::fs::write(format!("{folder}/seed-{number}"), seed).unwrap();
        }
    }
    target
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: std::sync::LazyLock::force(&CHOSEN), |input: &[u8]| (CHOSEN.check)(input));

#[test]
fn every_target_holds_for_its_seeds_and_for_damaged_ones() {
    let mut random = StdRng::seed_from_u64(1);
    for target in TARGETS {
        println!("{}", target.name);
        for mut input in (target.seeds)() {
            for _ in 0..8 {
                (target.check)(&input);
                let place = random.random_range(0..input.len());
                input[place] = random.random();
            }
        }
    }
}
