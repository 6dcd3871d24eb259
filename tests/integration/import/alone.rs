//! An import that has a large SQLite store to itself commits seldom.

use super::*;

fn said_to_be_large() -> Store {
    let store = Store::sqlite();
    Setup::on(&store).run(&["shorten", TARGET, "--alias", "first"]).exits(0);
    store.execute("UPDATE waypost_head SET links = 10000000");
    store
}

fn imported(store: &Store) -> i64 {
    store.number("SELECT count(*) FROM waypost_links WHERE code <> 'first'")
}

#[test]
fn rows_see_those_before_them_that_are_not_yet_committed() {
    let store = said_to_be_large();
    let list = format!(",{TARGET}/x\nping,/pong\n{}c2,{OTHER_TARGET}\n,{TARGET}/x\npong,/ping\n", numbered_rows(3500));
    assert_eq!(tally(&Setup::on(&store).import(list, &[])), ([3502, 0, 1], vec![3503, 3505]));
    assert_eq!(imported(&store), 3502);
    Setup::on(&store).start().visit("/c3500").is(302);
}

#[test]
fn a_failure_names_the_first_row_that_is_not_kept() {
    let fails = |options: &[&str], has_a_node: bool, kept: i64| {
        let store = said_to_be_large();
        store.execute(
            "CREATE TRIGGER fault BEFORE INSERT ON waypost_links WHEN NEW.code = 'c1500'
             BEGIN SELECT RAISE(ABORT, 'a fault'); END",
        );
        let _node = has_a_node.then(|| Setup::on(&store).start());
        let setup = Setup::on(&store);
        setup.import(numbered_rows(1500), options).exits(1).mentions(&format!("stopped at line {}:", kept + 1));
        assert_eq!(imported(&store), kept);
    };
    fails(&[], false, 0);
    fails(&[], true, 1000);
    fails(&["--output", "rows.csv"], false, 1000);
}

#[test]
fn a_process_that_arrives_meanwhile_is_let_in() {
    const ROWS: usize = 30_000;
    let store = said_to_be_large();
    let setup = Setup::on(&store);
    setup.file("list.csv", format!("c0,{TARGET}\nbad,htp://example.com/\n{}", numbered_rows(ROWS)));
    let mut import = setup.begin(&["import", "list.csv"]);
    import.comes_to_log("line 2:");
    Setup::on(&store).yaml("store: {timeout: 60s}").run(&["shorten", TARGET, "--alias", "late"]).exits(0);
    assert_eq!(import.exit().code(), Some(1));

    assert_eq!(imported(&store), ROWS as i64 + 2);
    let id = |code: &str| store.number(&format!("SELECT id FROM waypost_links WHERE code = '{code}'"));
    assert!(id("late") < id(&format!("c{ROWS}")), "it had to wait for the end");
}
