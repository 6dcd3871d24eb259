//! A process that is killed while it makes the tables.

use super::*;

#[track_caller]
fn is_whole(node: &Node, store: &Store) {
    Batch::make(node, "link").is_right_on(node);
    assert_eq!(store.number("SELECT count(*) FROM waypost_head"), 1);
}

#[test]
fn on_sqlite_the_next_start_begins_again() {
    let store = Store::sqlite();
    let setup = Setup::on(&store);
    // The kernel kills it as a file passes that many blocks: the first journal, and then the log at three depths.
    for blocks in [1, 70, 150, 250] {
        let run = setup.shell(&format!("ulimit -c 0; ulimit -f {blocks}; exec \"$0\" list --config waypost.yaml"));
        assert_eq!(run.status, None, "{blocks}: {run:?}");
    }
    assert_eq!(store.number("SELECT count(*) FROM sqlite_schema"), 0);
    is_whole(&setup.start(), &store);
}

#[test]
fn on_postgres_a_node_that_waits_for_it_takes_over() {
    let store = Store::postgres();
    store.execute(
        "CREATE TABLE hold AS SELECT 1;
         CREATE FUNCTION hold() RETURNS event_trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
             WHILE to_regclass('waypost_links') IS NOT NULL AND EXISTS (SELECT FROM hold) LOOP
                 PERFORM pg_sleep(0.05);
             END LOOP;
         END $$;
         CREATE EVENT TRIGGER hold ON ddl_command_end EXECUTE FUNCTION hold()",
    );
    let waits_for = |event: &str| {
        let query = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '{event}'"
        );
        eventually(event, || store.number(&query) == 1);
    };
    let setup = Setup::on(&store);
    let mut first = setup.begin(&["serve"]);
    waits_for("PgSleep");
    std::thread::scope(|scope| {
        let second = scope.spawn(|| Node::on(&store));
        waits_for("advisory");
        first.signal(Signal::KILL);
        first.exit();
        store.execute("DELETE FROM hold");
        is_whole(&second.join().unwrap(), &store);
    });
}
