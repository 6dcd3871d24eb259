//! An answer of the YOURLS API, in each of its formats.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use quick_xml::escape::escape;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::api::problem;
use crate::manage::{Kind, Refusal};

#[derive(Serialize)]
pub struct Reply {
    #[serde(flatten)]
    fields: Map<String, Value>,
    /// Clients walk them in order, in which a sorted map has `link_10` too early.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "in_order")]
    links: Vec<(String, Value)>,
    #[serde(skip)]
    status: StatusCode,
    /// All that the format `simple` gives.
    #[serde(skip)]
    simple: String,
    #[serde(skip)]
    retry_after: Option<u64>,
}

fn in_order<S: Serializer>(links: &[(String, Value)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(links.iter().map(|(name, link)| (name, link)))
}

impl Reply {
    pub fn new(status: StatusCode, fields: Value) -> Self {
        let simple = "Need either XML or JSON format for stats".to_owned();
        Self { fields: Map::new(), links: Vec::new(), status, simple, retry_after: None }.with(fields)
    }

    pub fn success(fields: Value) -> Self {
        Self::new(StatusCode::OK, json!({"statusCode": 200, "message": "success"})).with(fields)
    }

    pub fn failed_create(code: &str, message: &str) -> Self {
        Self::failure(StatusCode::BAD_REQUEST, code, message)
    }

    fn failure(status: StatusCode, code: &str, message: &str) -> Self {
        let number = status.as_u16();
        let fields =
            json!({"status": "fail", "code": code, "message": message, "errorCode": number, "statusCode": number});
        Self::new(status, fields).or_simply(message)
    }

    pub fn with(mut self, fields: Value) -> Self {
        self.fields.extend(fields.as_object().cloned().unwrap_or_default());
        self
    }

    pub fn with_links(self, links: Vec<Value>) -> Self {
        Self { links: (1..).map(|number| format!("link_{number}")).zip(links).collect(), ..self }
    }

    pub fn or_simply(self, text: impl Into<String>) -> Self {
        Self { simple: text.into(), ..self }
    }

    pub fn into_format(self, format: Option<&str>, callback: Option<&str>) -> Response {
        let is_a_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
        let json = || serde_json::to_string(&self).expect("a reply always serialises");
        let (media_type, body) = match (format.unwrap_or("xml"), callback.filter(is_a_name)) {
            ("xml", _) => ("application/xml; charset=utf-8", self.xml()),
            ("jsonp", Some(callback)) => ("application/javascript; charset=utf-8", format!("{callback}({})", json())),
            ("json" | "jsonp", _) => ("application/json", json()),
            _ => ("text/plain; charset=utf-8", self.simple),
        };
        let wait = self.retry_after.map(|seconds| [(header::RETRY_AFTER, seconds)]);
        (self.status, [(header::CONTENT_TYPE, media_type)], wait, body).into_response()
    }

    fn xml(&self) -> String {
        let links: String = self.links.iter().map(|(name, link)| element(name, link)).collect();
        let links = if links.is_empty() { links } else { format!("<links>{links}</links>") };
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<result>{}{links}</result>\n", elements(&self.fields))
    }
}

fn elements(fields: &Map<String, Value>) -> String {
    fields.iter().map(|(name, value)| element(name, value)).collect()
}

fn element(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Object(fields) => elements(fields),
        Value::String(text) => escape(text).into_owned(),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let (status, code) =
            (problem::status(refusal.kind), format!("error:{}", json!(refusal.kind).as_str().unwrap_or_default()));
        let reply = match refusal.kind {
            Kind::NotFound => Self::failure(status, &code, "Error: short URL not found").or_simply("not found"),
            Kind::Unauthorized => Self::failure(StatusCode::FORBIDDEN, &code, &refusal.detail),
            _ => Self::failure(status, &code, &refusal.detail),
        };
        if refusal.kind == Kind::Internal {
            tracing::error!(cause = refusal.detail, "a call of the YOURLS API failed");
        }
        Self { retry_after: refusal.retry_after.map(|wait| wait.0), ..reply }
    }
}
