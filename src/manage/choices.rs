//! Checks a link's rules and variants.

use super::fields::one_line;
use super::{Refusal, Result};
use crate::link::{Conditions, Rule, Target, Variant};

pub const MAX_RULES: usize = 300;
const MAX_VARIANTS: usize = 20;
const MAX_VALUES: usize = 300;
const MAX_VALUE_CHARS: usize = 300;

pub const DEVICES: [&str; 3] = ["desktop", "mobile", "tablet"];
pub const SYSTEMS: [&str; 6] = ["android", "chromeos", "ios", "linux", "macos", "windows"];

type ParseTarget<'a> = &'a dyn Fn(&str, &str) -> Result<Target>;

pub fn rules(given: &[Rule], target: ParseTarget<'_>) -> Result<Vec<Rule>> {
    if given.len() > MAX_RULES {
        return Err(Refusal::invalid("rules", format_args!("may be at most {MAX_RULES}")));
    }
    let rule = |(index, rule): (usize, &Rule)| {
        let conditions = conditions(&format!("rules[{index}].if"), &rule.conditions)?;
        Ok(Rule { conditions, long_url: target(&format!("rules[{index}].long_url"), rule.long_url.as_str())? })
    };
    given.iter().enumerate().map(rule).collect::<Result<_>>().map_err(|refusal| refusal.within("rules"))
}

pub fn variants(given: &[Variant], target: ParseTarget<'_>) -> Result<Vec<Variant>> {
    if given.len() > MAX_VARIANTS {
        return Err(Refusal::invalid("variants", format_args!("may be at most {MAX_VARIANTS}")));
    }
    if !given.is_empty() && given.iter().all(|variant| variant.weight == 0) {
        return Err(Refusal::invalid("variants", "need at least one weight above 0"));
    }
    let variant = |(index, variant): (usize, &Variant)| {
        Ok(Variant {
            long_url: target(&format!("variants[{index}].long_url"), variant.long_url.as_str())?,
            weight: variant.weight,
        })
    };
    given.iter().enumerate().map(variant).collect::<Result<_>>().map_err(|refusal| refusal.within("variants"))
}

fn conditions(place: &str, given: &Conditions) -> Result<Conditions> {
    if *given == Conditions::default() {
        return Err(Refusal::invalid(place, "needs at least one condition"));
    }
    if given.from.zip(given.until).is_some_and(|(from, until)| from >= until) {
        return Err(Refusal::invalid(place, "must have `from` before `until`"));
    }
    let list = |name: &str,
                values: &[String],
                expected: &str,
                check: &dyn Fn(String) -> Option<String>|
     -> Result<Vec<String>> {
        let place = format!("{place}.{name}");
        if values.len() > MAX_VALUES {
            return Err(Refusal::invalid(&place, format_args!("may have at most {MAX_VALUES} values")));
        }
        let fault = |value: &str| Refusal::invalid(&place, format_args!("has `{value}`, which is not {expected}"));
        values
            .iter()
            .map(|value| check(one_line(&place, value, MAX_VALUE_CHARS)?).ok_or_else(|| fault(value)))
            .collect()
    };
    let among = |names: &[&str], value: String| {
        Some(value.to_ascii_lowercase()).filter(|value| names.contains(&value.as_str()))
    };
    let is_language = |tag: &String| {
        tag.split('-')
            .all(|part| (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    };
    // `UK` is reserved, and would silently match nobody.
    let is_country =
        |code: &String| code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()) && code != "UK";
    let devices = [&DEVICES[..], &SYSTEMS].concat();

    let names = list("query", &given.query.keys().cloned().collect::<Vec<_>>(), "a name", &|name| {
        Some(name).filter(|name| !name.is_empty())
    })?;
    let query = names
        .into_iter()
        .zip(given.query.values())
        .map(|(name, values)| Ok((name, list("query", values, "a value", &Some)?)));
    Ok(Conditions {
        country: list("country", &given.country, "a two-letter code such as DE or GB", &|code| {
            Some(code.to_ascii_uppercase()).filter(is_country)
        })?,
        device: list("device", &given.device, &format!("one of {}", devices.join(", ")), &|value| {
            among(&devices, value)
        })?,
        system: list("system", &given.system, &format!("one of {}", SYSTEMS.join(", ")), &|value| {
            among(&SYSTEMS, value)
        })?,
        language: list("language", &given.language, "a language such as de or pt-BR", &|tag| {
            Some(tag).filter(is_language)
        })?,
        referrer: list("referrer", &given.referrer, "a host name", &|host| {
            url::Host::parse(host.trim_start_matches("*.")).ok().map(|host| host.to_string())
        })?,
        query: query.collect::<Result<_>>()?,
        ..*given
    })
}
