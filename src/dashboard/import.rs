//! Importing a file. The browser keeps it between the preview and the import, so either may go to any node.
//!
//! The answer is one page that arrives piece by piece: its top, a progress bar for each step, the outcome.

mod outcome;

use std::convert::Infallible;
use std::fs::File;

use askama::Template;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use multer::{Constraints, Multipart, SizeLimit};

use super::form::read_list;
use super::{Form, SignedIn, User, page};
use crate::extract;
use crate::manage::{Kind, Refusal, Result};
use crate::transfer::{self, ImportOptions};
use outcome::Rows;

pub const PATH: &str = "/import";

const OPTIONS: [&str; 8] = ["dry_run", "on_conflict", "override_site", "status", "dates", "tz", "encoding", "sheet"];
const MAX_FIELDS: usize = 32;
const MAX_OPTION_BYTES: u64 = 16 * 1024;
/// Where the pieces go. No text can hold it, since `<` is escaped.
const GAP: &str = "<!--outcome-->";

#[derive(Template)]
#[template(path = "dashboard/import.html", config = "admin/askama.toml")]
struct ImportPage<'a> {
    user: &'a User,
    form: Form,
}

pub async fn show(user: SignedIn) -> Result<Response> {
    user.manager.require_import(&user.actor, Some(&user.site), false)?;
    page(ImportPage { user: &user, form: Form::default().with("tz", user.zone_name()) })
}

async fn receive(user: &User, headers: &HeaderMap, body: Body) -> Result<(Form, File)> {
    let faulty = |cause| Refusal::new(Kind::Invalid, format_args!("the form did not arrive whole: {cause}"));
    let limits = SizeLimit::new().per_field(MAX_OPTION_BYTES).for_field("file", u64::MAX);
    let boundary = extract::form_boundary(headers).unwrap_or_default();
    let mut fields =
        Multipart::with_constraints(body.into_data_stream(), boundary, Constraints::new().size_limit(limits));
    let (mut form, mut file) = (Form::default(), None);
    for _ in 0..MAX_FIELDS {
        let Some(field) = extract::in_time(fields.next_field()).await?.map_err(faulty)? else { break };
        let name = field.name().unwrap_or_default().to_owned();
        if name == "file" {
            user.require_token(form.get("token"))?;
            file = Some(transfer::receive(field).await?);
        } else {
            form.push(&name, extract::in_time(field.text()).await?.map_err(faulty)?);
        }
    }
    Ok((form, file.ok_or_else(|| Refusal::invalid("file", "is missing"))?))
}

pub async fn run(user: SignedIn, headers: HeaderMap, body: Body) -> Result<Response> {
    user.manager.require_import(&user.actor, Some(&user.site), false)?;
    let (form, file) = receive(&user, &headers, body).await?;
    let (host, column) = (read_list(form.get("host")), read_list(form.get("column")));
    let options = ImportOptions { site: Some(user.site.clone()), host, column, ..form.read_as(&OPTIONS)? };
    let whole = ImportPage { user: &user, form }.to_string();
    let (top, bottom) =
        whole.split_once(GAP).map(|(top, bottom)| (top.to_owned(), bottom.to_owned())).unwrap_or_default();

    // At most one piece for each percent.
    let (sender, pieces) = futures::channel::mpsc::unbounded();
    let import = async move {
        let mut rows = Rows::new(options.dry_run);
        sender.unbounded_send(top + &rows.progress(0, 0)).ok();
        let imported = transfer::import(&user.manager, &user.actor, file, options, |row| {
            if let Some(progress) = rows.add(row) {
                sender.unbounded_send(progress).ok();
            }
            Ok(())
        });
        let summary = imported.await.map_err(Refusal::from);
        sender.unbounded_send(rows.outcome(&user, summary) + &bottom).ok();
    };
    // The import runs as the answer is read, and so stops when the browser leaves.
    let pieces = stream::select(pieces, import.into_stream().filter_map(async |()| None));
    Ok(Html(Body::from_stream(pieces.map(Ok::<_, Infallible>))).into_response())
}
