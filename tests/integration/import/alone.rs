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
fn a_process_that_arrives_is_let_in_though_the_import_is_stuck_on_its_output() {
    let store = said_to_be_large();
    let setup = Setup::on(&store);
    setup.file("list.csv", numbered_rows(10) + &format!("bad,htp://example.com/{}\n", "a".repeat(500)).repeat(500));
    setup.run_program("mkfifo", &["refused"]).exits(0);
    let mut import = setup.begin(&["import", "list.csv", "--refused", "refused"]);
    let mut refused = std::fs::File::open(setup.path("refused")).unwrap();
    import.comes_to_log("line 11:");

    Setup::on(&store).run(&["shorten", TARGET, "--alias", "late"]).exits(0);
    assert_eq!(imported(&store), 11);
    std::io::copy(&mut refused, &mut std::io::sink()).unwrap();
    assert_eq!(import.exit().code(), Some(1));
}

#[test]
fn a_file_that_cannot_be_written_undoes_no_row() {
    let store = said_to_be_large();
    let list = numbered_rows(10) + &"bad,htp://example.com/\n".repeat(900);
    Setup::on(&store).import(list, &["--refused", "/dev/full"]).exits(1).mentions("No space left");
    assert_eq!(imported(&store), 10);
}
