//! The Debian package, built from the binary under test and unpacked; and the containers' settings.

use std::fs;

use crate::harness::*;

#[test]
fn the_package_holds_a_working_service_with_its_manual() {
    let setup = Setup::new().env("PATH", "/usr/bin:/bin").env("DPKG_DEB_COMPRESSOR_TYPE", "none");
    let build = format!("'{ROOT}/conf/debian/build' --binary \"$0\" --output .");
    setup.shell(&format!("{build} && dpkg-deb --extract waypost_*.deb root")).exits(0);
    setup.shell("dpkg-deb --field waypost_*.deb").exits(0).mentions(env!("CARGO_PKG_VERSION")).mentions("libc6 (>=");

    setup.shell("zcat root/usr/share/man/man1/waypost-key-create.1.gz").exits(0).mentions(r"\-\-role");
    let complete = "COMP_WORDS=(waypost shorten --ali) COMP_CWORD=2; _waypost waypost --ali shorten; echo $COMPREPLY";
    let script = format!(". root/usr/share/bash-completion/completions/waypost; {complete}");
    assert_eq!(setup.run_program("/bin/bash", &["-c", &script]).exits(0).stdout, "--alias\n");

    // The unit and its settings, moved to where the package was unpacked.
    let root = setup.path("root").display().to_string();
    let moved = |file: &str, folders: &[&str]| {
        let text = fs::read_to_string(format!("{root}/{file}")).unwrap();
        folders.iter().fold(text, |text, folder| text.replace(folder, &format!("{root}{folder}")))
    };
    setup.file("root/etc/waypost/waypost.yaml", moved("etc/waypost/waypost.yaml", &["/var/lib/"]));
    let unit = moved("lib/systemd/system/waypost.service", &["/usr/bin/waypost", "/etc/waypost/"]);
    setup.file("waypost.service", &unit);
    let verified = setup.shell("systemd-analyze verify --man=no ./waypost.service").exits(0);
    assert!(!verified.stderr.contains("waypost.service"), "{verified:#?}");
    setup.shell("systemd-analyze security --offline=true --threshold=20 ./waypost.service").exits(0);

    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let any_port = "127.0.0.1:0";
    let setup = setup.env("WAYPOST_LISTEN", any_port).env("WAYPOST_ADMIN__LISTEN", any_port);
    let node = setup.start_by(&format!("exec {start}"));
    node.api.link("first", TARGET);
    node.visit("/first").leads_to(TARGET);
    assert!(node.stop().path("root/var/lib/waypost/waypost.db").exists());
}

#[test]
fn the_nodes_of_the_compose_file_have_valid_settings() {
    let compose: Value = serde_yaml::from_str(include_str!("../../conf/containers/compose.yaml")).unwrap();
    let variables = compose["x-node"]["environment"].as_object().unwrap();
    // Its hosts exist only among the containers. Status 1 says that the settings are sound, and nothing answers.
    let nobody = ReservedPort::new();
    let here = |value: &Value| {
        let value = value.as_str().unwrap();
        value
            .replace("@postgres", &format!("@{}", nobody.address()))
            .replace("redis:6379", &nobody.address().to_string())
    };
    let setup = variables.iter().fold(Setup::new(), |setup, (name, value)| setup.env(name, &here(value)));
    setup.run_bare(&["check"]).exits(1).mentions("store.url").mentions("redis.url");
}
