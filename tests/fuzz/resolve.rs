//! Saved surveys.

use super::filter::{CurrentFilter, Filter};
use super::stamps::Stamps;
use super::survey::Survey;
use crate::link::Key;
use crate::store::Stamp;

const SLOTS: usize = 2;

pub fn surveys() -> Vec<Vec<u8>> {
    let (filter, key) = (Filter::new(0, 16), Key::new("s", "saved"));
    filter.insert(&key, key.fixed_hash(), true);
    vec![Survey::pack(Stamp(1), &filter, &Stamps::from_words([1; SLOTS].into_iter())).concat()]
}

pub fn survey(input: &[u8]) {
    let Some(Survey { filter, stamps, .. }) = Survey::unpack(input, SLOTS) else { return };
    assert_eq!(stamps.words().len(), SLOTS);
    assert!(filter.bytes() <= input.len());

    let key = Key::new("s", "new");
    filter.insert(&key, key.fixed_hash(), true);
    assert!(filter.is_full() || filter.false_positive_ratio() <= 1.0);
    let current = CurrentFilter::default();
    current.set(Some(filter));
    assert!(current.may_hold(key.fixed_hash()) && current.may_hold_prefix(&key, key.fixed_hash()));
    let saved = Key::new("s", "saved");
    assert!(current.may_hold(saved.fixed_hash()), "damage hid a link");
}
