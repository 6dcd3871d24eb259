//! Moving SQLite's log into its file, on a disk that works and on one that hangs and fails.

use super::*;

const BALLAST: u64 = 140 << 20;

/// SQLite itself calls `fsync`, so only the node's own sync meets this.
const FAILING_SYNC: &str = r#"
    #include <errno.h>
    #include <fcntl.h>
    #include <unistd.h>
    int fdatasync(int file) {
        close(creat("syncing", 0600));
        while (access("give-up", F_OK)) usleep(10000);
        errno = EIO;
        return -1;
    }
"#;

fn lengthen_the_log(store: &Store) {
    store.execute(&format!("PRAGMA wal_autocheckpoint = 0; CREATE TABLE ballast AS SELECT zeroblob({BALLAST})"));
}

fn path(store: &Store, ending: &str) -> String {
    store.url().replace("sqlite://", "") + ending
}

fn size(store: &Store, ending: &str) -> u64 {
    std::fs::metadata(path(store, ending)).unwrap().len()
}

#[test]
fn a_long_log_is_moved_into_the_file_and_begun_again() {
    let store = Store::sqlite();
    let node = Setup::on(&store).start();
    node.api.link("before", TARGET);
    lengthen_the_log(&store);
    eventually("a write that does not lengthen the log", || {
        let before = size(&store, "-wal");
        node.api.generate(TARGET);
        size(&store, "-wal") == before
    });
    assert!(size(&store, "") > BALLAST);
    node.api.link("after", OTHER_TARGET);
    let setup = node.crash();
    assert_eq!(setup.show("before")["long_url"], TARGET);
    assert_eq!(setup.show("after")["long_url"], OTHER_TARGET);
}

#[test]
fn writes_go_on_during_a_sync_and_the_log_mends_one_that_failed() {
    let store = Store::sqlite();
    let setup = Setup::on(&store).env("PATH", "/usr/bin:/bin");
    setup.file("sync.c", FAILING_SYNC);
    setup.shell("cc -shared -fPIC -o sync.so sync.c").exits(0);
    let mut node = setup.start_under("env", &["LD_PRELOAD=./sync.so"]);
    node.process.tolerate("cannot sync the store");
    node.api.link("before", TARGET);

    // The reader keeps the pass from being the last, as a commit that overtook it would.
    let reader = rusqlite::Connection::open(path(&store, "")).unwrap();
    reader.execute_batch("BEGIN; PRAGMA schema_version").unwrap();
    lengthen_the_log(&store);
    eventually("a sync", || {
        node.api.generate(TARGET);
        node.setup.path("syncing").exists()
    });
    node.api.link("during", OTHER_TARGET);
    drop(reader);
    node.setup.file("give-up", "");
    node.process.comes_to_log("cannot sync the store: Input/output error");
    node.api.link("after", TARGET);
    let setup = node.stop();

    // The disk has lost all that the pass wrote.
    std::fs::File::options().write(true).open(path(&store, "")).unwrap().set_len(4096).unwrap();
    setup.run(&["check"]).exits(0);
    for (code, target) in [("before", TARGET), ("during", OTHER_TARGET), ("after", TARGET)] {
        assert_eq!(setup.show(code)["long_url"], target);
    }
}
