//! Making, listing and revoking keys.

use askama::Template;
use axum::response::Response;
use jiff::Timestamp;

use super::form::read_time;
use super::{Form, SignedIn, User, go_to, page, refused};
use crate::manage::{KeyFields, KeyView, NewKey, Result};

#[derive(Template)]
#[template(path = "dashboard/keys.html", config = "admin/askama.toml")]
struct KeysPage<'a> {
    user: &'a User,
    form: Form,
    keys: Vec<KeyView>,
    made: Option<NewKey>,
}

impl<'a> KeysPage<'a> {
    async fn new(user: &'a User) -> Result<Self> {
        Ok(Self {
            user,
            form: Form::default().with("role", "editor"),
            keys: user.manager.keys(&user.actor).await?,
            made: None,
        })
    }

    fn is_chosen(&self, site: &str) -> bool {
        self.form.all("sites").contains(&site)
    }

    fn has_expired(key: &KeyView) -> bool {
        key.expires_at.is_some_and(|end| end <= Timestamp::now())
    }
}

pub async fn show(user: SignedIn) -> Result<Response> {
    page(KeysPage::new(&user).await?)
}

/// The secret is in this answer alone, so there is no redirect.
pub async fn create(user: SignedIn) -> Result<Response> {
    let (form, mut shown) = (&user.posted, KeysPage::new(&user).await?);
    let made = async {
        let fields = KeyFields {
            name: form.get("name").to_owned(),
            sites: form.all("sites").into_iter().map(str::to_owned).collect(),
            expires_at: read_time("expires_at", form.get("expires_at"), &user.zone)?,
            role: form.choice("role")?,
        };
        user.manager.create_key(&user.actor, fields).await
    };
    match made.await {
        Ok(made) => {
            shown.keys.insert(0, made.about.clone());
            page(KeysPage { made: Some(made), ..shown })
        }
        Err(refusal) => {
            let form = form.clone().refusing(&refusal, &["name", "role", "expires_at"]);
            Ok(refused(refusal, KeysPage { form, ..shown }))
        }
    }
}

pub async fn revoke(user: SignedIn) -> Result<Response> {
    user.manager.revoke_key(&user.actor, user.posted.get("name")).await?;
    go_to(&user.url_with("/keys", "done", "revoked"))
}
