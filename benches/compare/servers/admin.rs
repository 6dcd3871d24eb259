//! A client of Waypost's admin listener.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use crate::wait;

pub struct Admin {
    pub address: SocketAddr,
    pub key: String,
    client: Client,
}

/// Follows no redirect, since the targets are not ours.
pub fn client() -> Result<Client> {
    Ok(Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(wait::BRIEF).build()?)
}

pub fn new_key() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 32)
}

impl Admin {
    pub fn new(address: SocketAddr, key: String, client: Client) -> Self {
        Self { address, key, client }
    }

    /// As a line of a request head.
    pub fn authorization(&self) -> String {
        format!("Authorization: Bearer {}\r\n", self.key)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.send(self.client.get(self.url(path)))?)?)
    }

    /// Gives the cookie with which [`Self::page`] is let in.
    pub fn sign_in(&self) -> Result<String> {
        let response = self.client.post(self.url("/sign-in")).body(format!("key={}", self.key)).send()?;
        let cookie = response.headers().get("set-cookie").context("signing in gave no cookie")?.to_str()?;
        Ok(cookie.split(';').take(1).collect())
    }

    pub fn page(&self, path: &str, cookie: &str) -> Result<String> {
        self.send(self.client.get(self.url(path)).header("cookie", cookie))
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        self.call(Method::PATCH, path, patch).map(drop)
    }

    /// A `null` body is none.
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Result<String> {
        let request = self.client.request(method, self.url(path));
        self.send(if body.is_null() { request } else { request.json(body) })
    }

    /// The sum of a metric's series that have all of `labels`, each written `name="value"`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let text = self.send(self.client.get(self.url("/metrics")))?;
        let all: Vec<_> = text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(series, _)| series.is_empty() || series.starts_with('{'))
            .collect();
        ensure!(!all.is_empty(), "there is no metric {name}");
        let chosen = all.iter().filter(|(series, _)| labels.iter().all(|label| series.contains(label)));
        chosen.map(|(_, value)| Ok(value.parse::<f64>()?)).sum()
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn send(&self, request: RequestBuilder) -> Result<String> {
        let response = request.bearer_auth(&self.key).send()?;
        let (status, url) = (response.status(), response.url().clone());
        let body = response.text()?;
        ensure!(status.is_success(), "{url} answered {status}: {body}");
        Ok(body)
    }
}
