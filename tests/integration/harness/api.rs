//! A client of the admin listener.

use std::net::SocketAddr;

use super::{Request, Response, Server, Value, encoded, json};

#[derive(Clone)]
pub struct Api {
    pub(super) address: SocketAddr,
    pub key: String,
}

impl Server for Api {
    fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Api {
    pub fn with_key(&self, key: &str) -> Self {
        Self { address: self.address, key: key.to_owned() }
    }

    /// Makes a key, and gives a client that uses it.
    #[track_caller]
    pub fn as_new(&self, role: &str, name: &str) -> Self {
        let made = self.post("/api/keys", json!({"name": name, "role": role})).is(201).json();
        self.with_key(made["key"].as_str().unwrap())
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, path).header("Authorization", format!("Bearer {}", self.key))
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(self.request("GET", path))
    }

    pub fn post(&self, path: &str, body: Value) -> Response {
        self.send(self.request("POST", path).json(&body))
    }

    pub fn shorten(&self, body: Value) -> Response {
        self.post("/api/shorten", body)
    }

    /// Asks for a link with a custom code, and any further fields.
    pub fn try_link(&self, code: &str, target: &str, mut fields: Value) -> Response {
        fields["custom_alias"] = code.into();
        fields["long_url"] = target.into();
        self.shorten(fields)
    }

    #[track_caller]
    pub fn link_with(&self, code: &str, target: &str, fields: Value) -> Value {
        self.try_link(code, target, fields).is(201).json()
    }

    #[track_caller]
    pub fn link(&self, code: &str, target: &str) -> Value {
        self.link_with(code, target, json!({}))
    }

    /// Makes a link with a generated code, and gives the code.
    #[track_caller]
    pub fn generate(&self, target: &str) -> String {
        self.shorten(json!({"long_url": target})).is(201).json()["code"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn bulk(&self, rows: impl IntoIterator<Item = Value>) -> Vec<Value> {
        serde_json::from_value(self.post("/api/shorten/bulk", rows.into_iter().collect()).is(200).json()).unwrap()
    }

    pub fn about(&self, method: &str, code: &str) -> Request {
        self.request(method, &format!("/api/urls/{}", encoded(code)))
    }

    pub fn read(&self, code: &str) -> Response {
        self.send(self.about("GET", code))
    }

    pub fn edit(&self, code: &str, patch: Value) -> Response {
        self.send(self.about("PATCH", code).json(&patch))
    }

    pub fn delete(&self, code: &str) -> Response {
        self.send(self.about("DELETE", code))
    }

    /// The codes on the first page of a list.
    #[track_caller]
    pub fn list(&self, query: &str) -> Vec<String> {
        codes_of(&self.get(&format!("/api/urls?{query}")).is(200).json()["items"])
    }

    #[track_caller]
    pub fn clicks(&self, code: &str) -> u64 {
        self.read(code).is(200).json()["click_count"].as_u64().unwrap()
    }

    /// A site's people and bots.
    #[track_caller]
    pub fn totals(&self, site: &str) -> (u64, u64) {
        let stats = self.get(&format!("/api/stats?site={site}")).is(200).json();
        (stats["clicks"].as_u64().unwrap(), stats["bots"].as_u64().unwrap())
    }

    /// The sum of the series that a selector such as `waypost_lookups_total{tier="store"}` picks.
    #[track_caller]
    pub fn metric(&self, selector: &str) -> u64 {
        let (name, wanted) = name_and_labels(selector);
        let text = self.visit("/metrics").is(200).text();
        let family: Vec<_> = text
            .lines()
            .filter_map(|line| line.rsplit_once(' '))
            .map(|(series, value)| (name_and_labels(series), value))
            .filter(|((other, _), _)| *other == name)
            .collect();
        assert!(!family.is_empty(), "no metric {name} in:\n{text}");
        let picked = family.iter().filter(|((_, labels), _)| wanted.iter().all(|label| labels.contains(label)));
        picked.map(|(_, value)| value.parse::<f64>().unwrap()).sum::<f64>() as u64
    }
}

fn name_and_labels(series: &str) -> (&str, Vec<&str>) {
    let mut parts = series.split_terminator(['{', ',', '}']);
    (parts.next().unwrap_or_default(), parts.collect())
}

/// The one link that was made, of requests for the same code.
#[track_caller]
pub fn only_winner(answers: Vec<Response>) -> Value {
    let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 201);
    assert_eq!(won.len(), 1);
    for answer in lost {
        answer.is_problem(409, "code_taken");
    }
    won[0].json()
}

/// The `code` of each object in an array.
pub fn codes_of(links: &Value) -> Vec<String> {
    links.as_array().unwrap().iter().map(|link| link["code"].as_str().unwrap().to_owned()).collect()
}
