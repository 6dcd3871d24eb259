//! A link's QR code.

use askama::Template;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::{Form, SignedIn, User, download, page, refused};
use crate::extract::Segment;
use crate::manage::{LinkView, QrFormat, QrQuery, Result};

const OPTIONS: [&str; 4] = ["color", "background", "size", "correction"];

#[derive(Template)]
#[template(path = "dashboard/qr.html", config = "admin/askama.toml")]
struct QrPage<'a> {
    user: &'a User,
    link: LinkView,
    form: Form,
    warning: Option<&'static str>,
}

impl QrPage<'_> {
    fn image_url(&self, download_as: &str) -> String {
        self.form.clone().with("format", download_as).url(&format!("{}/image", self.user.path))
    }
}

fn qr_query(user: &User, form: &Form) -> Result<QrQuery> {
    Ok(QrQuery { site: Some(user.site.clone()), ..form.read_as(&[&OPTIONS[..], &["format"]].concat())? })
}

pub async fn show(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    let mut form = user.view();
    for (name, usual) in OPTIONS.into_iter().zip(["#000000", "#ffffff", "1024", "m"]) {
        form = if form.has(name) { form } else { form.with(name, usual) };
    }
    let link = user.link(&code).await?;
    match async { user.manager.qr(&user.actor, &code, &qr_query(&user, &form)?).await }.await {
        Ok(image) => page(QrPage { user: &user, link, form, warning: image.warning }),
        Err(refusal) => {
            let form = form.refusing(&refusal, &OPTIONS);
            Ok(refused(refusal, QrPage { user: &user, link, form, warning: None }))
        }
    }
}

/// With a format it is a download.
pub async fn image(user: SignedIn, Segment(code): Segment) -> Result<Response> {
    let query = qr_query(&user, &user.query)?;
    let image = user.manager.qr(&user.actor, &code, &query).await?;
    let name = code.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    Ok(match query.format {
        Some(QrFormat::Svg) => download(image.media_type, &format!("qr-{name}.svg"), image.bytes),
        Some(QrFormat::Png) => download(image.media_type, &format!("qr-{name}.png"), image.bytes),
        None => ([(header::CONTENT_TYPE, image.media_type)], image.bytes).into_response(),
    })
}
