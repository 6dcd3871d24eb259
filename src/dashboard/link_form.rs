//! A link as the fields of a form, and back.
//!
//! Only what differs from the form as it was first shown is saved. So a value that a form cannot hold
//! exactly is left alone, and two people's edits can be told apart.

mod choices;
mod utm;

use jiff::tz::TimeZone;

use super::Form;
use super::form::{read_list, read_time, write_list, write_time};
use super::user::zone;
use crate::manage::{LinkFields, LinkView, Refusal, Result, Status};
use choices::{RULE_INPUTS, VARIANT_INPUTS};
pub use choices::{describe, rule_rows, variant_rows};
pub use utm::fold_into_targets;

/// The code with which the form for a new link was first shown.
pub const OFFERED_CODE: &str = "offered_code";

pub struct Field {
    pub name: &'static str,
    pub label: &'static str,
    inputs: &'static [&'static str],
}

macro_rules! field {
    ($name:literal, $label:literal) => {
        field!($name, $label, &[$name])
    };
    ($name:literal, $label:literal, $inputs:expr) => {
        Field { name: $name, label: $label, inputs: $inputs }
    };
}

pub static FIELDS: [Field; 16] = [
    field!("long_url", "Target"),
    field!("custom_alias", "Code"),
    field!("title", "Title"),
    field!("tags", "Tags"),
    field!("starts_at", "Starts"),
    field!("expires_at", "Expires"),
    field!("expired_url", "Target afterwards"),
    field!("password", "Password", &["password", "remove_password"]),
    field!("max_clicks", "Click limit"),
    field!("rules", "Rules", &RULE_INPUTS),
    field!("variants", "Variants", &VARIANT_INPUTS),
    field!("aliases", "Second codes"),
    field!("status", "Redirect status"),
    field!("cache_seconds", "Cache time"),
    field!("forward_query", "Pass the query on"),
    field!("prefix", "Match paths below"),
];

impl Field {
    fn value<'a>(&self, form: &'a Form) -> Vec<Vec<&'a str>> {
        form.rows(self.inputs)
    }

    pub fn differs(&self, one: &Form, other: &Form) -> bool {
        self.value(one) != self.value(other)
    }

    pub fn in_words(&self, form: &Form) -> String {
        let rows: Vec<_> = self.value(form).into_iter().map(|row| row.join(" ").trim().to_owned()).collect();
        if rows.is_empty() { "nothing".to_owned() } else { rows.join("; ") }
    }

    pub fn copy(&self, from: &Form, to: Form) -> Form {
        self.inputs.iter().fold(to, |to, input| {
            let mut to = to.with(input, "");
            from.all(input).into_iter().for_each(|value| to.push(input, value));
            to
        })
    }
}

pub fn blank(zone_name: &str) -> Form {
    Form::default().with("tz", zone_name).with("status", u16::from(Status::default())).with("forward_query", "on")
}

/// With its ETag, and itself as `base`.
pub fn of(link: &LinkView, zone: &TimeZone) -> Form {
    let switch = |is_on| if is_on { "on" } else { "" };
    let mut form = Form::default()
        .with("tz", zone.iana_name().unwrap_or_default())
        .with("long_url", &link.long_url)
        .with("title", link.title.as_deref().unwrap_or_default())
        .with("tags", write_list(&link.tags))
        .with("starts_at", write_time(link.starts_at, zone))
        .with("expires_at", write_time(link.expires_at, zone))
        .with("expired_url", link.expired_url.as_deref().unwrap_or_default())
        .with("max_clicks", link.max_clicks.map(|most| most.to_string()).unwrap_or_default())
        .with("aliases", write_list(&link.aliases))
        .with("status", link.status)
        .with("cache_seconds", link.cache_seconds.map(|seconds| seconds.to_string()).unwrap_or_default())
        .with("forward_query", switch(link.forward_query))
        .with("prefix", switch(link.prefix));
    choices::write(link, zone, &mut form);
    let base = form.encoded();
    form.with("base", base).with("etag", link.etag())
}

/// What `form` changes of `base`.
pub fn changes(form: &Form, base: &Form) -> Result<LinkFields> {
    let zone = zone(form.get("tz"));
    let time = |name| read_time(name, form.get(name), &zone);
    let mut fields = LinkFields { override_site: form.has("override_site").then_some(true), ..LinkFields::default() };
    for name in FIELDS.iter().filter(|field| field.differs(form, base)).map(|field| field.name) {
        match name {
            "long_url" => fields.long_url = Some(form.text(name)),
            // Spaces around a typed code are a slip, but those of a missed path are part of it.
            "custom_alias" if form.is(name, form.get(OFFERED_CODE)) => {
                fields.custom_alias = Some(form.get(name).into())
            }
            "custom_alias" => fields.custom_alias = form.text(name),
            "title" => fields.title = Some(form.text(name)),
            "tags" => fields.tags = Some(Some(read_list(form.get(name)))),
            "starts_at" => fields.starts_at = Some(time(name)?),
            "expires_at" => fields.expires_at = Some(time(name)?),
            "expired_url" => fields.expired_url = Some(form.text(name)),
            "password" => fields.password = Some(Some(form.get(name).to_owned()).filter(|typed| !typed.is_empty())),
            "max_clicks" => fields.max_clicks = Some(form.number(name, "a whole number, 1 or more")?),
            "rules" => fields.rules = Some(Some(choices::read_rules(form, base, &zone)?)),
            "variants" => fields.variants = Some(Some(choices::read_variants(form)?)),
            "aliases" => fields.aliases = Some(Some(read_list(form.get(name)))),
            "status" => {
                let status = form.number::<u16>(name, "a number")?.map(Status::try_from).transpose();
                fields.status = Some(status.map_err(|cause| Refusal::invalid(name, cause))?);
            }
            "cache_seconds" => fields.cache_seconds = Some(form.number(name, "a whole number")?),
            "forward_query" => fields.forward_query = Some(Some(form.has(name))),
            "prefix" => fields.prefix = Some(Some(form.has(name))),
            other => unreachable!("`{other}` is among the fields, and is not read"),
        }
    }
    Ok(fields)
}
