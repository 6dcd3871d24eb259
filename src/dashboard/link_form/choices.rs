//! Rules and variants as rows of a form.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use url::form_urlencoded;

use crate::dashboard::form::{read_list, read_time, write_list, write_time};
use crate::dashboard::{Form, User};
use crate::manage::{Conditions, LinkView, MAX_RULES, Refusal, Result, Rule, Target, Variant};

pub const RULE_INPUTS: [&str; 9] = [
    "rule_country",
    "rule_device",
    "rule_language",
    "rule_referrer",
    "rule_system",
    "rule_query",
    "rule_from",
    "rule_until",
    "rule_url",
];
/// Beside each row's times. A typed time cannot say which of two 02:30s it is.
const EXACT_TIMES: [&str; 2] = ["rule_exact_from", "rule_exact_until"];
pub const VARIANT_INPUTS: [&str; 2] = ["variant_url", "variant_weight"];

pub fn write(link: &LinkView, zone: &TimeZone, form: &mut Form) {
    for Rule { conditions: when, long_url } in &link.rules {
        let lists =
            [&when.country, &when.device, &when.language, &when.referrer, &when.system].map(|list| write_list(list));
        let rest = [
            write_query(&when.query),
            write_time(when.from, zone),
            write_time(when.until, zone),
            long_url.as_str().to_owned(),
        ];
        RULE_INPUTS.iter().zip(lists.into_iter().chain(rest)).for_each(|(input, value)| form.push(input, value));
        for (input, time) in EXACT_TIMES.iter().zip([when.from, when.until]) {
            form.push(input, time.map(|time| time.to_string()).unwrap_or_default());
        }
    }
    for variant in &link.variants {
        form.push(VARIANT_INPUTS[0], variant.long_url.as_str());
        form.push(VARIANT_INPUTS[1], variant.weight);
    }
}

pub fn rule_rows(form: &Form) -> Vec<Vec<&str>> {
    with_blanks(form, &RULE_INPUTS, 1)
}

pub fn variant_rows(form: &Form) -> Vec<Vec<&str>> {
    with_blanks(form, &VARIANT_INPUTS, 2)
}

/// The last is always blank, so that one can be added without the script.
fn with_blanks<'a>(form: &'a Form, inputs: &[&str], least: usize) -> Vec<Vec<&'a str>> {
    let mut rows = form.rows(inputs);
    rows.resize(least.max(rows.len() + 1), vec![""; inputs.len()]);
    rows
}

/// The targets are checked with the rest of the link.
pub fn read_rules(form: &Form, base: &Form, zone: &TimeZone) -> Result<Vec<Rule>> {
    let earlier = base.rows(&[&RULE_INPUTS[..], &EXACT_TIMES].concat());
    let rule = |(index, row): (usize, Vec<&str>)| {
        let [country, device, language, referrer, system] = std::array::from_fn(|column| read_list(row[column]));
        let time =
            |column: usize, exact: usize| match likest(&earlier, &row, column).and_then(|it| it[exact].parse().ok()) {
                None => read_time(&format!("rules[{index}].time"), row[column], zone).map_err(|it| it.within("rules")),
                kept => Ok(kept),
            };
        let (query, from, until) = (read_query(row[5]), time(6, 9)?, time(7, 10)?);
        let conditions = Conditions { country, device, system, language, referrer, query, from, until };
        Ok(Rule { conditions, long_url: Target::trusted(row[8].to_owned()) })
    };
    form.rows(&RULE_INPUTS).into_iter().enumerate().map(rule).collect()
}

/// Rows can be moved and edited, so a cell is traced to the most alike of those that had its text.
fn likest<'a>(earlier: &'a [Vec<&str>], row: &[&str], column: usize) -> Option<&'a Vec<&'a str>> {
    let likeness = |other: &&Vec<&str>| other.iter().zip(row).filter(|(before, now)| before == now).count();
    earlier.iter().take(MAX_RULES).filter(|other| other[column] == row[column]).max_by_key(likeness)
}

/// Where no weight is given, or only the 1 that equal shares are shown with, the shares are equal.
pub fn read_variants(form: &Form) -> Result<Vec<Variant>> {
    let is_weighted = form.rows(&VARIANT_INPUTS).iter().any(|row| !matches!(row[1].trim(), "" | "1"));
    let variant = |(index, row): (usize, Vec<&str>)| {
        let fault =
            |_| Refusal::invalid(&format!("variants[{index}].weight"), "must be a whole number").within("variants");
        let weight = if is_weighted { row[1].trim().parse().map_err(fault)? } else { 1 };
        Ok(Variant { long_url: Target::trusted(row[0].to_owned()), weight })
    };
    form.rows(&VARIANT_INPUTS).into_iter().enumerate().map(variant).collect()
}

/// `from=mail&from=post&beta`: a name by itself takes any value.
fn read_query(typed: &str) -> BTreeMap<String, Vec<String>> {
    let mut query = BTreeMap::<_, Vec<_>>::new();
    for pair in typed.trim().trim_start_matches('?').split('&') {
        for (name, value) in form_urlencoded::parse(pair.as_bytes()).into_owned() {
            query.entry(name).or_default().extend(pair.contains('=').then_some(value));
        }
    }
    query
}

fn write_query(query: &BTreeMap<String, Vec<String>>) -> String {
    let mut text = form_urlencoded::Serializer::new(String::new());
    for (name, values) in query {
        if values.is_empty() {
            text.append_key_only(name);
        }
        text.extend_pairs(values.iter().map(|value| (name, value)));
    }
    text.finish()
}

/// Such as "country is DE or AT, and device is ios".
pub fn describe(when: &Conditions, user: &User) -> String {
    let lists = [
        ("country", &when.country),
        ("device", &when.device),
        ("system", &when.system),
        ("language", &when.language),
        ("referrer", &when.referrer),
    ];
    let lists = lists.into_iter().filter(|(_, values)| !values.is_empty());
    let mut parts: Vec<_> = lists.map(|(name, values)| format!("{name} is {}", values.join(" or "))).collect();
    parts.extend((!when.query.is_empty()).then(|| format!("the query has {}", write_query(&when.query))));
    parts.extend(when.from.map(|from| format!("it is {} or later", user.time(&from))));
    parts.extend(when.until.map(|until| format!("it is before {}", user.time(&until))));
    parts.join(", and ")
}
