//! One action on one link or many, and the notice that follows it, with its undo.

use askama::Template;
use axum::response::Response;

use super::form::read_list;
use super::{Form, SignedIn, User, go_to, local_path, page};
use crate::manage::{BulkAction, BulkChange, LinkFields, Refusal, Result};

/// Proxies refuse addresses from about 8 KB on.
const MAX_ADDRESS_BYTES: usize = 4000;

/// Each action, what is said of it afterwards, and the action that undoes it.
const ACTIONS: [(&str, &str, Option<&str>); 6] = [
    ("delete", "Deleted", Some("restore")),
    ("restore", "Restored", None),
    ("disable", "Turned off", None),
    ("enable", "Turned on", None),
    ("tag", "Tagged", None),
    ("untag", "Took the tag from", None),
];

pub struct Notice<'a> {
    pub text: String,
    pub undo: Option<&'static str>,
    pub codes: Vec<&'a str>,
}

/// What a query tells of the last action. Anyone can write a query, so none of its text is shown.
pub fn notice(query: &Form) -> Option<Notice<'_>> {
    let plain = |text: &str| Some(Notice { text: text.to_owned(), undo: None, codes: Vec::new() });
    match query.get("done") {
        "saved" => plain("Your changes are saved."),
        "reverted" => plain("That version is restored."),
        "revoked" => plain("The key is revoked."),
        "ruled" => plain("The reports on that link are closed."),
        done => {
            let (&(_, deed, undo), count) =
                ACTIONS.iter().find(|(name, ..)| *name == done).zip(query.get("count").parse::<usize>().ok())?;
            let text = format!("{deed} {count} link{}.", if count == 1 { "" } else { "s" });
            Some(Notice { text, undo: undo.filter(|_| count > 0), codes: query.all("code") })
        }
    }
}

#[derive(Template)]
#[template(path = "dashboard/outcome.html", config = "admin/askama.toml")]
struct OutcomePage<'a> {
    user: &'a User,
    outcome: Option<Notice<'a>>,
    refusals: Vec<(&'a str, String)>,
    back: &'a str,
}

fn change(form: &Form) -> Result<BulkChange> {
    let tags = || {
        let tags = Some(read_list(form.get("tag"))).filter(|tags| !tags.is_empty());
        tags.map(Some).ok_or_else(|| Refusal::invalid("tag", "is missing; type it beside the button"))
    };
    let edit = |fields| (BulkAction::Edit, Some(fields));
    let (action, fields) = match form.get("action") {
        "delete" => (BulkAction::Delete, None),
        "restore" => (BulkAction::Restore, None),
        switch @ ("disable" | "enable") => {
            edit(LinkFields { disabled: Some(Some(switch == "disable")), ..LinkFields::default() })
        }
        "tag" => edit(LinkFields { add_tags: tags()?, ..LinkFields::default() }),
        "untag" => edit(LinkFields { remove_tags: tags()?, ..LinkFields::default() }),
        _ => return Err(Refusal::invalid("action", "is unknown")),
    };
    Ok(BulkChange { codes: form.all("code").into_iter().map(str::to_owned).collect(), action, fields })
}

pub async fn apply(user: SignedIn) -> Result<Response> {
    let (action, back) = (user.posted.get("action"), local_path(user.posted.get("back")));
    let results = user.manager.change_many(&user.actor, Some(&user.site), change(&user.posted)?).await?;
    let mut told = Form::default().with("done", action).with("count", results.iter().flatten().count());
    let mut refusals = Vec::new();
    for (code, result) in user.posted.all("code").into_iter().zip(results) {
        match result {
            Ok(_) if action == "delete" => told.push("code", code),
            Ok(_) => {}
            Err(refusal) => refusals.push((code, refusal.as_sentence())),
        }
    }
    match told.url(back) {
        url if refusals.is_empty() && url.len() <= MAX_ADDRESS_BYTES => go_to(&url),
        _ => page(OutcomePage { user: &user, outcome: notice(&told), refusals, back }),
    }
}
