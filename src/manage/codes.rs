//! Generates codes.

use aes::Aes256;
use fpe::ff1::{FF1, FlexibleNumeralString};
use rand::seq::IndexedRandom;

use crate::config::{CodeScheme, CodeSettings};
use crate::link::{Alphabet, Code, is_wordless};
use crate::store::Ledger;

/// After this many taken codes in a row a length is crowded, and a longer random code is tried.
const ATTEMPTS_PER_LENGTH: usize = 16;

pub fn generate(settings: &CodeSettings, ledger: &mut Ledger, earlier_attempts: usize) -> Code {
    let extra_length = earlier_attempts / ATTEMPTS_PER_LENGTH;
    loop {
        let code = match settings.scheme {
            CodeScheme::Counter if extra_length == 0 => {
                let number = ledger.next_code_number();
                permuted(number, settings.length(), settings.alphabet, ledger.code_secret())
            }
            _ => random(settings.length() + extra_length, settings.alphabet),
        };
        if is_wordless(&code) {
            return Code::trusted(code);
        }
    }
}

pub fn random(length: usize, alphabet: Alphabet) -> String {
    let mut random = rand::rng();
    (0..length).filter_map(|_| alphabet.characters().choose(&mut random)).copied().map(char::from).collect()
}

/// Numbers use up each length before the next, in an order that only the secret can tell.
fn permuted(number: u64, shortest: usize, alphabet: Alphabet, secret: &[u8; 32]) -> String {
    let characters = alphabet.characters();
    let radix = characters.len() as u64;
    let (mut number, mut length) = (number, shortest as u32);
    while let Some(beyond) = radix.checked_pow(length).and_then(|codes| number.checked_sub(codes)) {
        (number, length) = (beyond, length + 1);
    }
    let digits: Vec<u16> =
        (0..length).map(|place| radix.checked_pow(place).map_or(0, |unit| number / unit % radix) as u16).collect();
    let cipher = FF1::<Aes256>::new(secret, radix as u32).expect("every alphabet is a valid radix");
    let shuffled =
        cipher.encrypt(&[], &FlexibleNumeralString::from(digits)).expect("four characters make a million codes");
    Vec::from(shuffled).into_iter().map(|digit| char::from(characters[usize::from(digit)])).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_counter_repeats_no_code_and_grows_only_when_it_must() {
        let codes_of_four = 32_u64.pow(4);
        let code = |number| permuted(number, 4, Alphabet::Print, &[7; 32]);
        let around_the_end: HashSet<String> = (codes_of_four - 500..codes_of_four + 500).map(code).collect();
        assert_eq!(around_the_end.len(), 1000);
        assert_eq!(around_the_end.iter().filter(|code| code.len() == 4).count(), 500);
        assert_ne!(code(0), permuted(0, 4, Alphabet::Print, &[8; 32]));
        assert_eq!(permuted(u64::MAX, 32, Alphabet::Base62, &[7; 32]).len(), 32);
    }
}
