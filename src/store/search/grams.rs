//! Runs of three and of four bytes, hashed into buckets. The hash is part of the stored format.

pub type Bucket = usize;

const BUCKET_BITS: u32 = 15;
pub const BUCKETS: usize = 1 << BUCKET_BITS;

/// A block lets a bucket through by chance about once in five times.
const MAX_LOOKED_UP: usize = 10;

#[inline]
pub fn each(text: &str, mut take: impl FnMut(Bucket)) {
    let bucket = |gram: u32| (gram.wrapping_mul(0x9e37_79b1) >> (u32::BITS - BUCKET_BITS)) as Bucket;
    let mut window = 0_u32;
    for (position, byte) in text.bytes().enumerate() {
        window = window << 8 | u32::from(byte.to_ascii_lowercase());
        if position >= 2 {
            take(bucket(window & 0x00ff_ffff));
        }
        if position >= 3 {
            take(bucket(window));
        }
    }
}

/// Some of a word's buckets, from all along it. None for a word of under three bytes.
pub fn to_look_up(word: &str) -> Vec<Bucket> {
    let mut all = Vec::new();
    each(word, |bucket| all.push(bucket));
    all.iter().copied().step_by(all.len().div_ceil(MAX_LOOKED_UP).max(1)).collect()
}
