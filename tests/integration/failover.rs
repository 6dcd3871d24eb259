//! Replicas, promotion, and a store that goes back in time.

use crate::harness::*;

const REPLICA_READS: &str = "waypost_replica_reads_total";
const FEED_RESETS: &str = "waypost_feed_resets_total";

#[test]
fn lookups_use_a_replica_unless_it_is_behind_or_down() {
    let primary = Postgres::start();
    let mut replica = Postgres::standby_of(&primary);
    let replicas = format!("{{store: {{replicas: ['{}']}}, cache: {{lookup_timeout: 6s}}}}", replica.store_url());
    let node = Setup::at(&primary.store_url()).yaml(&replicas).start().once_filtered();

    let batch = Batch::make(&node, "link");
    replica.catch_up_with(&primary);
    assert_eq!(batch.cost_on(&node, REPLICA_READS), Batch::SIZE);

    replica.sql("SELECT pg_wal_replay_pause()");
    eventually("replay to pause", || replica.sql("SELECT pg_get_wal_replay_pause_state()") == ["paused"]);
    let before = node.api.metric(REPLICA_READS);
    batch.edited(&node).is_right_on(&node);
    Batch::make(&node, "behind").is_right_on(&node);
    assert_eq!(node.api.metric(REPLICA_READS), before);

    replica.kill();
    assert_eq!(Batch::make(&node, "down").cost_on(&node, REPLICA_READS), 0);
    node.setup.run(&["check"]).exits(1).mentions("store.replicas[0]");

    replica.restart();
    eventually("the replica to be used again", || {
        let code = node.api.generate(TARGET);
        replica.catch_up_with(&primary);
        node.visit(&format!("/{code}")).leads_to(TARGET);
        node.api.metric(REPLICA_READS) > before
    });

    replica.daemon.stall();
    assert_eq!(Batch::make(&node, "stalled").cost_on(&node, REPLICA_READS), 0);
}

#[test]
fn writes_resume_on_a_promoted_standby_without_a_restart() {
    let mut primary = Postgres::start();
    let standby = Postgres::standby_of(&primary);
    let mut nodes = [(); 2].map(|()| Setup::at(&postgres_url(&[&primary, &standby])).start());
    nodes.iter_mut().for_each(|node| node.process.tolerate("store"));
    let batch = Batch::make(&nodes[0], "link");
    batch.is_right_on(&nodes[0]);
    standby.catch_up_with(&primary);

    primary.kill();
    batch.is_right_on(&nodes[0]);
    nodes[0].api.shorten(json!({"long_url": TARGET})).is_problem(503, "store_unavailable");

    standby.promote();
    nodes[1].catch_up();
    batch.edited(&nodes[1]).comes_right_on(&nodes[0]);
    assert_eq!(nodes[0].api.metric(FEED_RESETS), 0);
}

/// Two nodes with Redis, and links that the store will keep.
struct Fleet {
    nodes: [Node; 2],
    kept: Batch,
    redis: Redis,
    url: String,
}

impl Fleet {
    fn at(url: String) -> Self {
        let redis = Redis::start();
        let nodes = [(); 2].map(|()| Setup::at(&url).caching_in(&redis.url()).start().once_filtered());
        Self { kept: Batch::make(&nodes[0], "kept"), nodes, redis, url }
    }

    /// Makes, edits and deletes links, and fills every cache with the result.
    fn write_what_will_be_lost(&self) -> Batch {
        let [node, other] = &self.nodes;
        let (edited, lost) = (self.kept.edited(node), Batch::make(node, "lost"));
        for node in [node, other] {
            lost.comes_right_on(node);
            edited.is_right_on(node);
        }
        eventually("Redis to fill", || self.redis.keys().len() == 2 * Batch::SIZE);
        node.api.delete(&self.kept.codes[0]).is(204);
        other.comes_to_answer(&format!("/{}", self.kept.codes[0]), None);
        lost
    }

    fn forgets(&self, lost: &Batch, go_back: impl FnOnce()) {
        // One node sleeps until the store has used the lost revisions again, for other changes.
        self.nodes[1].process.signal(Signal::STOP);
        go_back();
        let fresh = Setup::at(&self.url).caching_in(&self.redis.url()).start().once_filtered();
        let later = ["a", "b", "c"].map(|name| Batch::make(&fresh, name));
        self.nodes[1].process.signal(Signal::CONT);

        for node in &self.nodes {
            eventually("a node to start afresh", || node.api.metric(FEED_RESETS) > 0);
            node.wait_for_its_filter();
            later[2].comes_right_on(node);
        }
        for node in self.nodes.iter().chain([&fresh]) {
            self.kept.is_right_on(node);
            for code in &lost.codes {
                node.visit(&format!("/{code}")).is(404);
            }
        }
    }
}

#[test]
fn nothing_serves_the_commits_that_a_failover_lost() {
    let mut primary = Postgres::start();
    let replication = Relay::to(&primary);
    let standby = Postgres::standby_of(&replication);
    let fleet = Fleet::at(postgres_url(&[&primary, &standby]));
    standby.catch_up_with(&primary);

    replication.set(Flow::Cut);
    fleet.forgets(&fleet.write_what_will_be_lost(), || {
        primary.kill();
        standby.promote();
    });
}

#[test]
fn nothing_serves_what_a_restore_from_a_dump_lost() {
    let server = Postgres::start();
    let fleet = Fleet::at(server.store_url());
    server.dump();
    fleet.forgets(&fleet.write_what_will_be_lost(), || server.restore());
}

#[test]
fn redis_does_not_serve_what_a_sqlite_backup_lacks() {
    let redis = Redis::start();
    let node = Setup::new().caching_in(&redis.url()).start();
    let kept = Batch::make(&node, "link");
    node.setup.run(&["backup", "backup.db"]).exits(0);
    let node = kept.edited(&node).comes_from_redis(node);

    let node = node.stop().yaml("store: {url: 'sqlite://backup.db'}").start().once_filtered();
    assert_eq!(kept.cost_on(&node, REDIS_HITS), 0);
}
