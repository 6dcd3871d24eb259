//! Making a link, and editing one.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;

use super::link_form::{self, FIELDS, OFFERED_CODE, fold_into_targets};
use super::user::zone;
use super::{Form, SignedIn, User, go_to, page, refused};
use crate::extract::Segment;
use crate::manage::{Change, Kind, LinkFields, LinkView, Refusal, Result};

#[derive(Template)]
#[template(path = "dashboard/new.html", config = "admin/askama.toml")]
struct NewPage<'a> {
    user: &'a User,
    form: Form,
}

#[derive(Template)]
#[template(path = "dashboard/edit.html", config = "admin/askama.toml")]
struct EditPage<'a> {
    user: &'a User,
    link: LinkView,
    form: Form,
}

/// Keeps all that was typed.
fn typed_with(user: &User, refusal: &Refusal) -> Form {
    let is_about_a_page = matches!(refusal.kind, Kind::CodeReserved | Kind::HidesPage | Kind::SiteUnavailable);
    let offers_override = user.actor.is_admin() && (is_about_a_page || user.posted.has("override_site"));
    let form = user.posted.clone().with("offers_override", if offers_override { "on" } else { "" });
    // A link that exists shows no field for its code.
    let is_shown = |name: &&str| *name != "custom_alias" || !form.has("etag");
    let shown: Vec<_> = FIELDS.iter().map(|field| field.name).filter(is_shown).collect();
    form.refusing(refusal, &shown)
}

/// The form that was posted, of a new link or of the one with this code, with why it was not saved.
pub async fn show_again(user: &User, code: Option<&str>, refusal: Refusal) -> Result<Response> {
    user.actor.require_writer()?;
    let form = typed_with(user, &refusal);
    Ok(match code {
        None => refused(refusal, NewPage { user, form }),
        Some(code) => refused(refusal, EditPage { user, link: user.link(code).await?, form }),
    })
}

pub async fn begin(user: SignedIn) -> Result<Response> {
    user.actor.require_writer()?;
    let code = user.query.get("custom_alias");
    page(NewPage {
        user: &user,
        form: link_form::blank(user.zone_name()).with("custom_alias", code).with(OFFERED_CODE, code),
    })
}

pub async fn create(user: SignedIn) -> Result<Response> {
    user.actor.require_writer()?;
    let made = async {
        let fields = link_form::changes(&fold_into_targets(&user.posted), &link_form::blank(""))?;
        user.manager.shorten(&user.actor, LinkFields { site: Some(user.site.clone()), ..fields }, None).await
    };
    match made.await {
        Ok((_, link)) => go_to(&user.url_with("/links", "made", &link.code)),
        Err(refusal) => show_again(&user, None, refusal).await,
    }
}

pub async fn show(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    user.actor.require_writer()?;
    let link = user.link(&code).await?;
    page(EditPage { user: &user, form: link_form::of(&link, &user.zone), link })
}

pub async fn save(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    user.actor.require_writer()?;
    let (typed, base) = (fold_into_targets(&user.posted), Form::parse(user.posted.get("base").as_bytes())?);
    let saved = async {
        let change = Change::Edit(Arc::new(link_form::changes(&typed, &base)?));
        user.manager.change(&user.actor, Some(&user.site), &code, change, Some(typed.get("etag"))).await
    };
    let refusal = match saved.await {
        Ok(link) => return go_to(&user.url_with(&user.link_path(&link.code, ""), "done", "saved")),
        Err(refusal) => refusal,
    };
    let link = user.link(&code).await?;
    let form = match refusal.kind {
        Kind::PreconditionFailed => merged(&typed, &base, &link),
        _ => typed_with(&user, &refusal),
    };
    Ok(refused(refusal, EditPage { user: &user, link, form }))
}

/// The link as someone else has left it, with this user's changes laid over it for them to confirm.
fn merged(typed: &Form, base: &Form, link: &LinkView) -> Form {
    let theirs = link_form::of(link, &zone(typed.get("tz")));
    let mut form = theirs.clone();
    for field in FIELDS.iter().filter(|field| field.differs(typed, base)) {
        form = field.copy(typed, form);
        if field.differs(&theirs, base) && field.differs(&theirs, typed) {
            form.note(field.name, format!("Saving replaces their version: {}", field.in_words(&theirs)));
        } else if field.name == "password" && link.has_password {
            form.note(
                field.name,
                "Saving replaces the password that the link has now, which may be theirs.".to_owned(),
            );
        }
    }
    let changed: Vec<_> = FIELDS.iter().filter(|field| field.differs(&theirs, base)).map(|field| field.label).collect();
    let what = if changed.is_empty() { String::new() } else { format!(" ({})", changed.join(", ")) };
    let notice = format!(
        "Someone else changed this link while you were editing{what}, so nothing was saved. \
         The form now holds their changes and yours. Check it, and save again."
    );
    form.note("", notice);
    form
}
