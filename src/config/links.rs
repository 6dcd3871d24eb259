//! The settings of links and their generated codes.

use std::time::Duration;

use serde::Deserialize;

use super::load::{list, optional_duration};
use crate::link::{Alphabet, Scheme};

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CodeSettings {
    pub scheme: CodeScheme,
    length: Option<usize>,
    pub alphabet: Alphabet,
}

impl CodeSettings {
    /// The length of a random code, or of a counter's first codes.
    pub fn length(&self) -> usize {
        self.length.unwrap_or(match self.scheme {
            CodeScheme::Random => 7,
            CodeScheme::Counter => 4,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeScheme {
    #[default]
    Random,
    Counter,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinkSettings {
    #[serde(deserialize_with = "list")]
    pub schemes: Vec<Scheme>,
    #[serde(deserialize_with = "list")]
    pub reserved: Vec<String>,
    pub reuse: bool,
    #[serde(deserialize_with = "optional_duration")]
    pub default_lifetime: Option<Duration>,
    #[serde(deserialize_with = "optional_duration")]
    pub max_lifetime: Option<Duration>,
}
