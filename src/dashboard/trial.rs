//! "Where would this visitor go?"

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;

use super::form::read_time;
use super::report::percent;
use super::{Form, SignedIn, User, filters, link_form, page};
use crate::extract::Segment;
use crate::manage::{Destination, Kind, LinkView, Persona, Result};

#[derive(Template)]
#[template(path = "dashboard/trial.html", config = "admin/askama.toml")]
struct TrialPage<'a> {
    user: &'a User,
    link: LinkView,
    form: Form,
    destination: Option<Destination>,
}

impl TrialPage<'_> {
    fn share(&self, weight: &u32) -> String {
        percent((*weight).into(), self.link.variants.iter().map(|variant| u64::from(variant.weight)).sum())
    }

    fn follows(&self, index: &usize) -> bool {
        matches!(self.destination, Some(Destination::Target { rule: Some(rule), .. }) if rule == *index)
    }
}

pub async fn show(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    let (link, form) = (user.link(&code).await?, user.view());
    let tried = async {
        let [country, device, system, language, referrer, query] =
            ["country", "device", "system", "language", "referrer", "query"].map(|name| form.get(name).trim());
        let at = read_time("time", form.get("time"), &user.zone)?.unwrap_or_else(Timestamp::now);
        let persona = Persona { country, device, system, language, referrer, query, at };
        user.manager.try_visit(&user.actor, &user.site, &code, &persona).await
    };
    match tried.await {
        Ok(destination) => page(TrialPage { user: &user, link, form, destination: Some(destination) }),
        Err(refusal) if refusal.kind != Kind::Invalid => Err(refusal),
        // It is asked for at each key press, so a half-typed field is no failure.
        Err(refusal) => {
            let form = form.refusing(&refusal, &["country", "referrer", "time"]);
            page(TrialPage { user: &user, link, form, destination: None })
        }
    }
}
