//! A batch of links, each with a target of its own, for tests that follow them through the tiers.

use super::{Node, Request, Server, TARGET, eventually, json};

pub const STORE_READS: &str = "waypost_store_reads_total";
pub const REDIS_HITS: &str = r#"waypost_lookups_total{tier="redis",result="hit"}"#;

pub struct Batch {
    pub codes: Vec<String>,
    version: u32,
}

impl Batch {
    pub const SIZE: usize = 30;

    /// The codes are the name and a number.
    pub fn make(node: &Node, name: &str) -> Self {
        let batch = Self { codes: (0..Self::SIZE).map(|number| format!("{name}{number}")).collect(), version: 0 };
        let rows = batch.codes.iter().map(|code| json!({"custom_alias": code, "long_url": batch.target_of(code)}));
        assert_eq!(super::codes_of(&node.api.bulk(rows).into()), batch.codes);
        batch
    }

    /// Gives every link a new target, and gives the batch as it now is.
    #[track_caller]
    pub fn edited(&self, node: &Node) -> Self {
        let edited = Self { codes: self.codes.clone(), version: self.version + 1 };
        for code in &self.codes {
            node.api.edit(code, json!({"long_url": edited.target_of(code)})).is(200);
        }
        edited
    }

    #[track_caller]
    pub fn is_right_on(&self, node: &Node) {
        let mut browser = node.connect();
        for code in &self.codes {
            browser.send(&Request::get(&format!("/{code}"))).leads_to(&self.target_of(code));
        }
    }

    #[track_caller]
    pub fn comes_right_on(&self, node: &Node) {
        for code in &self.codes {
            node.comes_to_answer(&format!("/{code}"), Some(&self.target_of(code)));
        }
    }

    /// By how much a metric grows over one right visit to each link.
    #[track_caller]
    pub fn cost_on(&self, node: &Node, metric: &str) -> usize {
        let before = node.api.metric(metric);
        self.is_right_on(node);
        (node.api.metric(metric) - before) as usize
    }

    /// Restarts a node until Redis alone gives it the whole batch. Each failed try fills Redis further.
    #[track_caller]
    pub fn comes_from_redis(&self, node: Node) -> Node {
        let mut running = Some(node);
        eventually("a restarted node to read from Redis alone", || {
            let node = running.take().unwrap().stop().start().once_filtered();
            let is_served = self.cost_on(&node, REDIS_HITS) == Self::SIZE && node.api.metric(STORE_READS) == 0;
            running = Some(node);
            is_served
        });
        running.unwrap()
    }

    fn target_of(&self, code: &str) -> String {
        format!("{TARGET}/{code}/{}", self.version)
    }
}
