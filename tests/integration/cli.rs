//! The commands that work on the store.

use crate::harness::*;

on_every_store![a_link_lives_its_life_on_the_command_line, keys_from_the_command_line_reach_a_running_node];

fn a_link_lives_its_life_on_the_command_line(store: &Store) {
    let setup = Setup::on(store);
    let made = setup.run(&["shorten", TARGET, "--alias", "docs/setup"]).exits(0);
    assert_eq!(made.stdout, "https://short.test/docs/setup\n");
    setup.run(&["list"]).exits(0).mentions("docs/setup").mentions(TARGET);

    setup.run(&["edit", "docs/setup", "--url", OTHER_TARGET]).exits(0);
    setup.run(&["show", "docs/setup"]).exits(0).mentions(OTHER_TARGET);

    setup.run(&["delete", "docs/setup"]).exits(0);
    setup.run(&["show", "docs/setup"]).exits(1).mentions("docs/setup");
}

fn keys_from_the_command_line_reach_a_running_node(store: &Store) {
    let node = Node::on(store);
    let made = node.setup.run(&["key", "create", "--name", "deploy", "--role", "editor"]).exits(0);
    let key = made.stdout.trim();
    let deploy = node.api.with_key(key);
    eventually("the key to work", || deploy.get("/api/urls").status == 200);

    let listed = node.setup.run(&["key", "list"]).exits(0).mentions("deploy").mentions("editor");
    assert!(!listed.stdout.contains(key));

    node.setup.run(&["key", "revoke", "deploy"]).exits(0);
    eventually("the key to be refused", || deploy.get("/api/urls").status == 401);
    node.setup.run(&["key", "revoke", "deploy"]).exits(1).mentions("deploy");
}

#[test]
fn json_output_is_what_the_api_gives() {
    let node = Node::start();
    let made = node.setup.run(&["shorten", TARGET, "--json"]).exits(0).json();
    let code = made["code"].as_str().unwrap();

    assert_eq!(made, node.api.read(code).json());
    assert_eq!(made, node.setup.show(code));
    assert_eq!(node.setup.run(&["list", "--json"]).exits(0).json(), node.api.get("/api/urls").json());
}

#[test]
fn a_refusal_exits_1_and_leaves_stdout_empty() {
    let setup = Setup::new();
    setup.run(&["shorten", TARGET, "--alias", "sale"]).exits(0);
    for (arguments, cause) in [
        (&["shorten", OTHER_TARGET, "--alias", "sale"][..], "sale"),
        (&["shorten", "javascript:alert(1)"], "scheme"),
        (&["edit", "nothing", "--url", TARGET], "nothing"),
        (&["delete", "nothing"], "nothing"),
        (&["import", "nothing.csv"], "nothing.csv"),
    ] {
        assert_eq!(setup.run(arguments).exits(1).mentions(cause).stdout, "");
    }
    assert_eq!(setup.show("sale")["long_url"], TARGET);
}

#[test]
fn wrong_usage_exits_2() {
    let setup = Setup::new();
    for (arguments, cause) in [
        (&["launch"][..], "launch"),
        (&["shorten"], "URL"),
        (&["list", "--colour"], "--colour"),
        (&["key", "create", "--name", "ann", "--role", "king"], "king"),
        (&["import", "list.csv", "--on-conflict", "shrug"], "shrug"),
        (&["serve", "--upstream", "not a URL"], "upstream"),
    ] {
        setup.run(arguments).exits(2).mentions(cause);
    }
}

#[test]
fn help_names_every_command() {
    let mut help = Setup::new().run_bare(&["--help"]).exits(0);
    for command in ["serve", "check", "shorten", "list", "show", "edit", "delete", "import", "key"] {
        help = help.mentions(command);
    }
}
