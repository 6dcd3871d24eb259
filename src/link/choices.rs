//! Rules and variants: the targets that a link chooses among for each visitor.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Target, Visitor, is_default, location};

/// The first rule whose conditions all hold wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "if")]
    pub conditions: Conditions,
    #[schema(value_type = String)]
    pub long_url: Target,
}

/// A condition with a list holds if any of its values does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// Such as `DE`.
    #[serde(skip_serializing_if = "is_default")]
    pub country: Vec<String>,
    /// `desktop`, `mobile` or `tablet`, or a system such as `ios`.
    #[serde(skip_serializing_if = "is_default")]
    pub device: Vec<String>,
    /// `android`, `chromeos`, `ios`, `linux`, `macos` or `windows`.
    #[serde(skip_serializing_if = "is_default")]
    pub system: Vec<String>,
    /// The visitor's first choice. `de` also takes `de-AT`.
    #[serde(skip_serializing_if = "is_default")]
    pub language: Vec<String>,
    /// Host names, each with its subdomains.
    #[serde(skip_serializing_if = "is_default")]
    pub referrer: Vec<String>,
    /// For each parameter, the values that it may have. An empty list takes any.
    #[serde(skip_serializing_if = "is_default")]
    pub query: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub from: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

/// Used when no rule wins. One visitor always gets the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    #[schema(value_type = String)]
    pub long_url: Target,
    /// Its share of visitors is its weight over the sum of all.
    pub weight: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Vec<Rule>, Vec<Variant>)", into = "(Vec<Rule>, Vec<Variant>)")]
pub struct Choices {
    rules: Vec<Rule>,
    variants: Vec<Variant>,
    /// The same as a run of steps, which a visit walks without allocating.
    packed: Vec<u8>,
}

/// Lists are joined by line breaks, which no value holds.
#[derive(Serialize, Deserialize)]
enum Step<'a> {
    Country(&'a str),
    Device(&'a str),
    Language(&'a str),
    Referrer(&'a str),
    Query(&'a str, Option<&'a str>),
    From(i64),
    Until(i64),
    /// Ends a rule.
    Target(&'a str),
    /// Taken by the visitors whose hash falls below `below`, out of `total`.
    Variant {
        target: &'a str,
        below: u64,
        total: u64,
    },
}

impl From<(Vec<Rule>, Vec<Variant>)> for Choices {
    fn from((rules, variants): (Vec<Rule>, Vec<Variant>)) -> Self {
        let mut packed = Vec::new();
        let mut push = |step: Step<'_>| packed.extend(postcard::to_stdvec(&step).expect("a step always serialises"));
        let joined = |values: &[String]| (!values.is_empty()).then(|| values.join("\n"));
        for Rule { conditions: when, long_url } in &rules {
            // The cheapest first, since a rule ends at its first failure.
            when.from.inspect(|time| push(Step::From(time.as_millisecond())));
            when.until.inspect(|time| push(Step::Until(time.as_millisecond())));
            when.query.iter().for_each(|(name, values)| push(Step::Query(name, joined(values).as_deref())));
            joined(&when.language).inspect(|values| push(Step::Language(values)));
            joined(&when.referrer).inspect(|values| push(Step::Referrer(values)));
            [&when.device, &when.system]
                .into_iter()
                .filter_map(|values| joined(values))
                .for_each(|values| push(Step::Device(&values)));
            joined(&when.country).inspect(|values| push(Step::Country(values)));
            push(Step::Target(long_url.as_str()));
        }
        let (total, mut below) = (variants.iter().map(|variant| u64::from(variant.weight)).sum(), 0);
        for variant in &variants {
            below += u64::from(variant.weight);
            push(Step::Variant { target: variant.long_url.as_str(), below, total });
        }
        Self { rules, variants, packed }
    }
}

impl From<Choices> for (Vec<Rule>, Vec<Variant>) {
    fn from(choices: Choices) -> Self {
        (choices.rules, choices.variants)
    }
}

impl Choices {
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    /// The position of the rule that a visit follows. Too slow for real visits.
    pub fn winning_rule(&self, visitor: &impl Visitor, query: &[u8], now: i64) -> Option<usize> {
        let alone = |rule: &Rule| Self::from((vec![rule.clone()], Vec::new()));
        self.rules.iter().position(|rule| choose(&alone(rule).packed, visitor, query, now, 0).is_some())
    }

    pub(super) fn packed(&self) -> &[u8] {
        &self.packed
    }
}

fn steps(mut packed: &[u8]) -> impl Iterator<Item = Step<'_>> {
    std::iter::from_fn(move || {
        let (step, rest) = (!packed.is_empty()).then(|| postcard::take_from_bytes(packed).ok())??;
        packed = rest;
        Some(step)
    })
}

pub(super) fn targets(packed: &[u8]) -> impl Iterator<Item = &str> {
    steps(packed).filter_map(|step| match step {
        Step::Target(target) | Step::Variant { target, .. } => Some(target),
        _ => None,
    })
}

/// The target for this visit, if it is not the link's own, and whether it is a variant's.
pub(super) fn choose<'a>(
    packed: &'a [u8],
    visitor: &impl Visitor,
    query: &[u8],
    now: i64,
    salt: i64,
) -> Option<(&'a str, bool)> {
    let (mut holds, mut hash) = (true, None);
    let any = |values: &str, fits: &dyn Fn(&[u8]) -> bool| values.as_bytes().split(|&byte| byte == b'\n').any(fits);
    for step in steps(packed) {
        holds = match step {
            Step::Target(target) if holds => return Some((target, false)),
            Step::Target(_) => true,
            Step::Variant { target, below, total } => {
                // Salted, so that a visitor's lot in one test says nothing of their lot in the next.
                let hash = *hash.get_or_insert_with(|| {
                    xxhash_rust::xxh3::xxh3_64_with_seed(&visitor.steady_hash().to_le_bytes(), salt.cast_unsigned())
                });
                if (u128::from(hash) * u128::from(total)) >> 64 < u128::from(below) {
                    return Some((target, true));
                }
                true
            }
            _ if !holds => false,
            Step::From(start) => now >= start,
            Step::Until(end) => now < end,
            Step::Query(name, values) => location::values_of(query, name.as_bytes())
                .any(|sent| values.is_none_or(|values| any(values, &|value| value == &*sent))),
            Step::Language(values) => {
                first_language(visitor.languages()).is_some_and(|tag| any(values, &|value| is_language(tag, value)))
            }
            Step::Referrer(values) => any(values, &|value| is_under(visitor.referrer_host(), value)),
            Step::Device(values) => visitor
                .device_and_system()
                .iter()
                .any(|name| any(values, &|value| value.eq_ignore_ascii_case(name.as_bytes()))),
            Step::Country(values) => {
                visitor.country().is_some_and(|code| any(values, &|value| value.eq_ignore_ascii_case(&code)))
            }
        };
    }
    None
}

/// The first of those with the highest quality. Nearly everyone lists English somewhere, so no other counts.
fn first_language(header: &[u8]) -> Option<&[u8]> {
    let mut best = None;
    for item in header.split(|&byte| byte == b',') {
        let mut parts = item.splitn(2, |&byte| byte == b';').map(<[u8]>::trim_ascii);
        let Some(tag) = parts.next().filter(|tag| !tag.is_empty()) else { continue };
        let Some(parameter) = parts.next() else { return Some(tag) };
        let quality: f32 =
            parameter.get(2..).and_then(|number| str::from_utf8(number).ok()?.parse().ok()).unwrap_or(0.0);
        if quality >= 1.0 {
            return Some(tag);
        }
        if quality > best.map_or(0.0, |(_, quality)| quality) {
            best = Some((tag, quality));
        }
    }
    best.map(|(tag, _)| tag)
}

fn is_language(tag: &[u8], wanted: &[u8]) -> bool {
    tag.split_at_checked(wanted.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(wanted) && matches!(rest, [] | [b'-', ..]))
}

fn is_under(host: &[u8], parent: &[u8]) -> bool {
    let split = host.len().checked_sub(parent.len()).map(|at| host.split_at(at));
    split.is_some_and(|(rest, end)| end.eq_ignore_ascii_case(parent) && matches!(rest, [] | [.., b'.']))
}
