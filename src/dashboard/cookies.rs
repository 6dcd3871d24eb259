//! The dashboard's cookies. The script sets those for the time zone and theme.

use axum::http::{HeaderMap, HeaderName, header};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};

use crate::config::{AdminSettings, DASHBOARD_COOKIE};

/// What follows [`DASHBOARD_COOKIE`] in each name.
pub const SIGN_IN: &str = "";
pub const SIGN_ON: &str = "_sign_on";
pub const ZONE: &str = "_zone";
pub const THEME: &str = "_theme";

/// Browsers take a cookie of such a name only over HTTPS, and from no other host.
const HOST_ONLY: &str = "__Host-";
const SIGN_ON_LIFETIME: Duration = Duration::minutes(10);

pub struct Jar<'a> {
    headers: &'a HeaderMap,
    is_always_https: bool,
}

impl<'a> Jar<'a> {
    pub fn new(headers: &'a HeaderMap, settings: &AdminSettings) -> Self {
        let has_https_url = settings.public_url.as_ref().is_some_and(|url| url.0.scheme() == "https");
        Self { headers, is_always_https: has_https_url || !settings.certificates.is_empty() }
    }

    fn find(&self, prefix: &str, suffix: &str) -> Option<String> {
        let name = format!("{prefix}{DASHBOARD_COOKIE}{suffix}");
        let lines = self.headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let found = lines.flat_map(Cookie::split_parse_encoded).flatten().find(|cookie| cookie.name() == name);
        found.map(|cookie| cookie.value().to_owned())
    }

    pub fn preference(&self, suffix: &str) -> String {
        self.find("", suffix).unwrap_or_default()
    }

    pub fn secret(&self, suffix: &str) -> Option<String> {
        self.find(HOST_ONLY, suffix).or_else(|| self.find("", suffix).filter(|_| !self.is_always_https))
    }

    /// An empty value removes it.
    pub fn set(&self, suffix: &str, value: &str) -> (HeaderName, String) {
        // Behind a proxy that ends TLS, only the browser knows.
        let is_https = self.is_always_https
            || self.headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
        let name = format!("{}{DASHBOARD_COOKIE}{suffix}", if is_https { HOST_ONLY } else { "" });
        // `Strict` would withhold it on the way back from a provider, and from a link in a chat.
        let mut cookie =
            Cookie::build((name, value)).path("/").http_only(true).secure(is_https).same_site(SameSite::Lax).build();
        cookie.set_max_age(if value.is_empty() {
            Some(Duration::ZERO)
        } else {
            (suffix == SIGN_ON).then_some(SIGN_ON_LIFETIME)
        });
        (header::SET_COOKIE, cookie.encoded().to_string())
    }
}
