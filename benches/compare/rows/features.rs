//! How each feature's time grows with the store, through the API, the command line and the edge.

use std::cell::Cell;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::report::Report;
use crate::sample::{Measure, Sample};
use crate::servers::admin;
use crate::servers::store::Store;
use crate::servers::waypost::{Node, Setup};
use crate::workload::{Link, ranked};

const FEW_LINKS: usize = 1000;
const BULK: usize = 100;

pub struct Side<'a> {
    lab: &'a Lab,
    pub store: &'a Store,
    pub node: Node<'a>,
    visitor: reqwest::blocking::Client,
    links: &'a [Link],
    used: Cell<usize>,
}

/// Each fails unless it was answered with success.
type Feature = fn(&Side<'_>) -> Result<()>;

const FEATURES: [(&str, Feature); 24] = [
    ("API: edit", |it| it.call(Method::PATCH, &it.path(""), json!({ "title": it.used.get().to_string() }))),
    ("API: tag 100", |it| {
        let (codes, tag) = (Vec::from_iter((0..BULK).map(|_| it.link().code())), format!("tag{}", it.used.get()));
        it.call(
            Method::POST,
            "/api/bulk",
            json!({ "codes": codes, "action": "edit", "fields": { "tags": [tag, "all"] } }),
        )
    }),
    ("API: delete and restore", |it| {
        let path = it.path("");
        it.call(Method::DELETE, &path, Value::Null)?;
        it.call(Method::POST, &format!("{path}/restore"), json!({}))
    }),
    ("API: history", |it| it.get(&it.path("/history"))),
    ("API: QR code", |it| it.get(&it.path("/qr?format=png"))),
    ("API: expand", |it| it.get(&format!("/api/expand?url=http://{}{}", it.node.plain, it.link().path))),
    ("API: list by code", |it| it.get("/api/urls?sort=code")),
    ("API: list a tag", |it| it.get("/api/urls?tag=all")),
    ("API: a tag's stats", |it| it.get("/api/stats?tag=all")),
    ("API: search, two common letters", |it| it.get("/api/urls?q=ga")),
    ("API: search, two letters in no link", |it| it.get("/api/urls?q=~~")),
    ("YOURLS: expand", |it| it.yourls(&format!("expand&shorturl={}", it.link().code()))),
    ("YOURLS: db-stats", |it| it.yourls("db-stats")),
    ("Edge: preview", |it| {
        let answer = it.visitor.get(format!("http://{}{}+", it.node.plain, it.link().path)).send()?;
        ensure!(answer.status() == 200, "a preview was answered {}", answer.status());
        Ok(answer.bytes().map(drop)?)
    }),
    ("Edge: under `max_clicks`", |it| {
        let answer = it.visitor.get(format!("http://{}/limited", it.node.plain));
        let status = answer.header("user-agent", it.lab.visitors.values(&mut it.lab.rng()).0).send()?.status();
        ensure!(status == 302, "a limited link was answered {status}");
        Ok(())
    }),
    ("Command: edit", |it| it.command(&["edit", it.link().code(), "--title", "New"])),
    ("Command: show", |it| it.command(&["show", it.link().code()])),
    ("Command: list", |it| it.command(&["list"])),
    ("Command: search", |it| it.command(&["list", "--search", it.link().code()])),
    ("Command: stats", |it| it.command(&["stats"])),
    // Last, since they make the stores grow.
    ("Command: shorten", |it| it.command(&["shorten", &it.link().target])),
    ("API: create", |it| it.call(Method::POST, "/api/shorten", json!({ "long_url": it.link().target }))),
    ("API: create, reusing", |it| {
        it.call(Method::POST, "/api/shorten", json!({ "long_url": it.link().target, "reuse": true }))
    }),
    ("API: create 100", |it| {
        it.call(Method::POST, "/api/shorten/bulk", (0..BULK).map(|_| json!({ "long_url": it.link().target })).collect())
    }),
];

pub fn run(lab: &Lab, report: &mut Report) -> Result<()> {
    let (all, few) = (&lab.links[..], &lab.links[..FEW_LINKS.min(lab.links.len())]);
    for engine in lab.options.engines() {
        let (large, small) = (Store::filled(lab, engine, all)?, Store::filled(lab, engine, few)?);
        let (large, small) = (Side::start(lab, &large, all)?, Side::start(lab, &small, few)?);
        for (name, feature) in FEATURES {
            let work = format!("{name}, {engine}");
            eprintln!("{work}");
            let time = |side| Sample::of_calls(|| feature(side));
            let [ours, theirs] = lab.rounds(|| Ok([time(&large)?, time(&small)?]))?;
            report.add(&work, &format!("{} links", few.len()), Measure::Elapsed, [&ours, &theirs]);
        }
    }
    Ok(())
}

impl<'a> Side<'a> {
    fn start(lab: &'a Lab, store: &'a Store, links: &'a [Link]) -> Result<Self> {
        Self::on(lab, store, Setup::on(store).with("cache.preload", false).start(lab)?, links)
    }

    pub fn on(lab: &'a Lab, store: &'a Store, node: Node<'a>, links: &'a [Link]) -> Result<Self> {
        let side = Self { lab, store, node, visitor: admin::client()?, links, used: Cell::new(0) };
        let limited = json!({ "long_url": links[0].target, "custom_alias": "limited", "max_clicks": u32::MAX, "override_site": true });
        side.call(Method::POST, "/api/shorten", limited).map(|()| side)
    }

    pub fn use_every_feature(&self) -> Result<()> {
        FEATURES.iter().try_for_each(|(_, feature)| feature(self))
    }

    /// Another each time.
    fn link(&self) -> &'a Link {
        self.used.update(|used| used + 1);
        ranked(self.links, self.used.get())
    }

    fn path(&self, end: &str) -> String {
        format!("/api/urls{}{end}", self.link().path)
    }

    fn call(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.node.admin.call(method, path, &body).map(drop)
    }

    fn get(&self, path: &str) -> Result<()> {
        self.call(Method::GET, path, Value::Null)
    }

    fn yourls(&self, action: &str) -> Result<()> {
        self.get(&format!("/yourls-api.php?signature={}&format=json&action={action}", self.node.admin.key))
    }

    fn command(&self, arguments: &[&str]) -> Result<()> {
        self.store.command(self.lab, arguments).map(drop)
    }
}
