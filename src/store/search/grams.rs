//! Runs of one to four bytes, each in a bucket. The buckets are part of the stored format.

pub type Bucket = usize;

pub const BUCKETS: usize = 1 << 15;

/// The first buckets, which no longer run shares: a word of one letter has nothing else to go by.
const SINGLE_BYTES: u64 = 256;

/// A block lets a bucket through by chance about once in five times.
const MAX_LOOKED_UP: usize = 10;

/// Hands over each run's length and bucket.
#[inline]
pub fn each(text: &str, mut take: impl FnMut(usize, Bucket)) {
    let hashed = |run: u32| {
        let hash = u64::from(run.wrapping_mul(0x9e37_79b1));
        (SINGLE_BYTES + ((hash * (BUCKETS as u64 - SINGLE_BYTES)) >> u32::BITS)) as Bucket
    };
    let mut window = 0_u32;
    for (position, byte) in text.bytes().map(|byte| byte.to_ascii_lowercase()).enumerate() {
        window = window << 8 | u32::from(byte);
        take(1, byte.into());
        for (length, mask) in [(2, 0xffff), (3, 0x00ff_ffff), (4, u32::MAX)] {
            if position + 1 >= length {
                take(length, hashed(window & mask));
            }
        }
    }
}

/// Some of a word's buckets, from all along it. Short runs rule out little, so only a short word uses them.
pub fn to_look_up(word: &str) -> Vec<Bucket> {
    let mut all = Vec::new();
    each(word, |length, bucket| all.extend((length >= 3 || word.len() <= 3).then_some(bucket)));
    all.iter().copied().step_by(all.len().div_ceil(MAX_LOOKED_UP).max(1)).collect()
}
