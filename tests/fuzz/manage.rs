//! The cursors of lists.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::read::read_cursor;
use crate::store::{Cursor, Sort};

fn packed(sort: Sort, cursor: &Cursor) -> Vec<u8> {
    postcard::to_stdvec(&(sort as u8, cursor)).unwrap()
}

pub fn cursors() -> Vec<Vec<u8>> {
    vec![packed(Sort::Newest, &Cursor::Number(1 << 50, 7)), packed(Sort::Code, &Cursor::Text("s/é".into(), "É".into()))]
}

pub fn cursor(input: &[u8]) {
    for text in [URL_SAFE_NO_PAD.encode(input), String::from_utf8_lossy(input).into_owned()] {
        let sorts = [Sort::Newest, Sort::Oldest, Sort::Code, Sort::Clicks].into_iter();
        let taken = Vec::from_iter(sorts.filter_map(|sort| Some((sort, read_cursor(&text, sort).ok()?))));
        assert!(taken.len() <= 1, "it suits two orders");
        let Some((sort, cursor)) = taken.first() else { continue };
        // Postgres would refuse a value of the wrong type, or a NUL, as a fault of ours.
        match cursor {
            Cursor::Number(..) => assert_ne!(*sort, Sort::Code),
            Cursor::Text(key, code) => assert!(*sort == Sort::Code && !format!("{key}{code}").contains('\0')),
        }
        let again = read_cursor(&URL_SAFE_NO_PAD.encode(packed(*sort, cursor)), *sort).unwrap();
        assert_eq!(packed(*sort, &again), packed(*sort, cursor));
    }
}
