//! A SQLite store on a disk that is full, read-only or damaged.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;

use super::*;

const FILE: &str = "data/waypost.db";

fn in_its_folder() -> Setup {
    Setup::at(&format!("sqlite://{FILE}"))
}

#[test]
fn a_full_disk_refuses_writes_and_keeps_clicks_until_there_is_room() {
    let script = "mkdir data && mount -t tmpfs -o size=8m none data && exec \"$@\"";
    let setup = in_its_folder().yaml("log: {access: data/access.log}");
    let node = setup.start_under("unshare", &["-Urm", "sh", "-c", script, "sh"]);
    // Only the node sees its disk.
    let disk = PathBuf::from(format!("/proc/{}/cwd/data", node.process.id().as_raw_nonzero()));
    node.api.link("before", TARGET);
    fs::write(disk.join("ballast"), vec![1; 8 << 20]).unwrap_err();

    node.api.try_link("during", TARGET, json!({})).is_problem(503, "store_unavailable").mentions("disk is full");
    (0..5).for_each(|_| drop(node.visit("/before").leads_to(TARGET)));
    node.visit("/during").is_our_page(404);
    node.api.read("before").is(200);
    node.process.comes_to_log("saving clicks fails");
    counts_up_to(6, || node.api.metric("waypost_access_log_dropped_total"));

    fs::remove_file(disk.join("ballast")).unwrap();
    node.api.link("during", OTHER_TARGET);
    counts_up_to(5, || node.api.clicks("before"));

    // The disk ends with the node, so its files are taken as a crash would leave them.
    node.process.signal(Signal::STOP);
    for name in ["waypost.db", "waypost.db-wal"] {
        fs::copy(disk.join(name), node.setup.path("data").join(name)).unwrap();
    }
    let setup = node.crash();
    setup.run(&["check"]).exits(0);
    assert_eq!(setup.show("before")["click_count"], 5);
    assert_eq!(setup.show("during")["long_url"], OTHER_TARGET);
}

#[test]
fn a_log_that_cannot_be_written_stops_nothing() {
    let node = Setup::new().start_under("sh", &["-c", "exec \"$@\" 2>/dev/full", "sh"]);
    node.api.link("menu", TARGET);
    node.visit("/menu").leads_to(TARGET);
    assert_eq!(node.stop().show("menu")["click_count"], 1);
}

#[test]
fn a_read_only_folder_or_file_is_named_at_the_start() {
    let setup = in_its_folder();
    setup.run(&["shorten", TARGET, "--alias", "menu"]).exits(0);
    for (name, read_only, usual) in [("data", 0o500, 0o700), (FILE, 0o400, 0o600)] {
        assert_eq!(setup.path(name).metadata().unwrap().permissions().mode() & 0o777, usual);
        fs::set_permissions(setup.path(name), Permissions::from_mode(read_only)).unwrap();
        for command in ["serve", "check", "delete menu"] {
            // In a namespace of its own, even root is held to permissions.
            let run = setup.shell(&format!("exec unshare -U \"$0\" {command} --config waypost.yaml"));
            run.exits(2).mentions(&format!("store.url: {name} cannot be written"));
        }
        fs::set_permissions(setup.path(name), Permissions::from_mode(usual)).unwrap();
    }
    let node = setup.start();
    node.visit("/menu").leads_to(TARGET);
    node.api.generate(TARGET);
}

#[test]
fn a_damaged_file_is_found_and_left_alone_and_a_backup_mends_it() {
    const PAGE: usize = 4096;
    let setup = in_its_folder();
    let rows: String = (0..200).map(|row| format!("link{row},https://example.com/target-{row}-\n")).collect();
    setup.import(rows, &[]).exits(0);
    setup.run(&["backup", "backup.db"]).exits(0);
    let whole = fs::read(setup.path(FILE)).unwrap();

    let without_header = [&[7; 100], &whole[100..]].concat();
    for (damaged, cause) in [(&without_header[..], "not a database"), (&whole[..whole.len() / 2], "malformed")] {
        setup.file(FILE, damaged);
        for command in ["serve", "check", "list"] {
            setup.run(&[command]).exits(1).mentions(cause);
        }
        assert!(fs::read(setup.path(FILE)).unwrap() == damaged);
    }

    setup.file(FILE, &whole);
    let file = fs::File::options().write(true).open(setup.path(FILE)).unwrap();
    for at in memchr::memmem::find_iter(&whole, b"/target-100-") {
        file.write_all_at(&[7; PAGE], (at / PAGE * PAGE) as u64).unwrap();
    }
    setup.run(&["check"]).exits(1).mentions("store.url").mentions("restore a backup");
    setup.run(&["backup", "later.db"]).exits(1).mentions("malformed");
    assert!(!setup.path("later.db").exists());
    let node = setup.start();
    node.visit("/link100").is_our_page(503);
    node.visit("/link0").leads_to("https://example.com/target-0-");
    node.process.comes_to_log("malformed");

    let setup = node.stop();
    fs::rename(setup.path("backup.db"), setup.path(FILE)).unwrap();
    setup.run(&["check"]).exits(0);
    assert_eq!(setup.show("link100")["long_url"], "https://example.com/target-100-");
}

#[test]
fn a_node_that_stops_leaves_the_store_in_one_file() {
    let node = in_its_folder().start().once_filtered();
    node.api.link("menu", TARGET);
    node.visit("/menu").leads_to(TARGET);
    assert!(!node.stop().path(&format!("{FILE}-wal")).exists());
}

#[test]
fn a_command_says_when_it_finds_no_store() {
    let setup = in_its_folder();
    assert_eq!(setup.run(&["export"]).exits(1).mentions("there is no store at /").mentions(FILE).stdout, "");
    setup.run(&["list"]).exits(0).mentions("there is no store at /").mentions(FILE);
    assert_eq!(setup.run(&["shorten", TARGET]).exits(0).stderr, "");
}
