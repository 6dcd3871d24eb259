//! A link's history, and going back in it.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;
use serde_json::Value;

use super::link_form::{FIELDS, describe};
use super::{SignedIn, User, go_to, page};
use crate::extract::Segment;
use crate::manage::{Change, Entry, History, HistoryQuery, Kind, LinkView, Refusal, Result, Rule, Variant};

#[derive(Template)]
#[template(path = "dashboard/history.html", config = "admin/askama.toml")]
struct HistoryPage<'a> {
    user: &'a User,
    code: &'a str,
    /// A deleted link has none.
    link: Option<LinkView>,
    history: History,
}

impl HistoryPage<'_> {
    /// The label of each field that the entry at this position set, with its value before, where known, and after.
    fn changes(&self, index: &usize) -> Vec<(&str, Option<String>, String)> {
        let (entry, earlier) = (&self.history.items[*index], self.history.items.get(index + 1));
        let first = (entry.action == "created").then_some("long_url");
        let changes = entry.changed.iter().map(String::as_str).chain(first).map(|name| {
            let label = FIELDS.iter().find(|field| field.name == name).map(|field| field.label);
            let label = label.unwrap_or(if name == "disabled" { "Turned off" } else { name });
            (
                label,
                earlier.filter(|_| name != "password").map(|earlier| self.value(earlier, name)),
                self.value(entry, name),
            )
        });
        changes.collect()
    }

    fn would_remove_password(&self, entry: &Entry) -> bool {
        self.link.as_ref().is_some_and(|link| link.has_password) && entry.link["has_password"] == false
    }

    fn value(&self, entry: &Entry, name: &str) -> String {
        let value = &entry.link[name];
        let rule = |rule: Rule| format!("if {}: {}", describe(&rule.conditions, self.user), rule.long_url.as_str());
        let variant = |variant: Variant| format!("{} (weight {})", variant.long_url.as_str(), variant.weight);
        let item = |item: &Value| match name {
            "rules" => Rule::deserialize(item).ok().map(rule),
            "variants" => Variant::deserialize(item).ok().map(variant),
            _ => item.as_str().map(str::to_owned),
        };
        match value {
            _ if name == "password" => if entry.link["has_password"] == true { "a new one" } else { "none" }.to_owned(),
            Value::Bool(is_on) => if *is_on { "yes" } else { "no" }.to_owned(),
            Value::String(time) if name.ends_with("_at") => {
                time.parse().map(|at| self.user.time(&at)).unwrap_or_default()
            }
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Array(items) if !items.is_empty() => {
                items.iter().filter_map(item).collect::<Vec<_>>().join(if name == "rules" { "; " } else { ", " })
            }
            _ => "none".to_owned(),
        }
    }
}

pub async fn show(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    // Read first, so that its ETag is never newer than the history on the page.
    let link = match user.link(&code).await {
        Err(refusal) if refusal.kind == Kind::NotFound => None,
        link => Some(link?),
    };
    let query = HistoryQuery { site: Some(user.site.clone()), cursor: user.query.text("cursor") };
    page(HistoryPage {
        user: &user,
        code: &code,
        link,
        history: user.manager.history(&user.actor, &code, &query).await?,
    })
}

pub async fn restore(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    let change = Change::Restore {
        revision: user.posted.number("revision", "a number")?,
        override_site: user.posted.has("override_site"),
    };
    match user.manager.change(&user.actor, Some(&user.site), &code, change, user.posted.text("etag").as_deref()).await {
        Err(refusal) if refusal.kind == Kind::PreconditionFailed => {
            Err(Refusal::new(refusal.kind, "someone else has just changed this link; look at its history again first"))
        }
        restored => go_to(&user.url_with(&user.link_path(&restored?.code, "/history"), "done", "reverted")),
    }
}
