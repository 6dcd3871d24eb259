//! One change for many links.

use super::*;

on_every_store![each_link_is_changed_or_refused_by_itself, the_command_line_changes_many_and_names_those_it_could_not,];

fn each_link_is_changed_or_refused_by_itself(store: &Store) {
    let [node, other] = two_nodes(store, "{}");
    let ann = node.api.as_new("editor", "ann");
    ann.link_with("a", TARGET, json!({"tags": ["Old", "kept"]}));
    ann.link("b", TARGET);
    node.api.link("theirs", TARGET);
    let change = |action, fields| {
        let outcomes = change_many(&ann, &["a", "theirs", "never", "b"], action, fields);
        assert_eq!(outcomes, ["a", "forbidden", "not_found", "b"]);
        other.catch_up();
        ["/a", "/b", "/theirs"].map(|path| other.visit(path).status)
    };

    assert_eq!(change("edit", json!({"add_tags": ["new"], "remove_tags": ["old"], "status": 301})), [301, 301, 302]);
    assert_eq!(ann.read("a").json()["tags"], json!(["kept", "new"]));
    assert_eq!(node.api.list("tag=new&sort=code"), ["a", "b"]);
    assert_eq!(change("edit", json!({"disabled": true})), [410, 410, 302]);
    assert_eq!(node.api.list("state=disabled&sort=code"), ["a", "b"]);
    assert_eq!(change("delete", Value::Null), [404, 404, 302]);
    assert_eq!(node.api.list("state=deleted&sort=code"), ["a", "b"]);
    assert_eq!(change("restore", Value::Null), [410, 410, 302]);
    assert_eq!(revisions(&ann, "b").len(), 5);

    ann.post("/api/bulk", json!({"codes": ["a"], "action": "edit"})).faults("fields");
    ann.post("/api/bulk", json!({"codes": ["a"], "action": "delete", "fields": {}})).faults("fields");
    ann.post("/api/bulk", json!({"codes": vec!["a"; 10_001], "action": "delete"})).is_problem(413, "too_large");
}

fn the_command_line_changes_many_and_names_those_it_could_not(store: &Store) {
    let node = Node::on(store);
    let codes: Vec<_> = (0..150).map(|number| format!("n{number}")).collect();
    node.api.bulk(codes.iter().map(|code| json!({"custom_alias": code, "long_url": TARGET})));
    run(&node, &format!("edit {} --add-tag all --disabled", codes.join(" "))).exits(0).mentions("150 changed");
    assert_eq!(node.api.list("tag=all&state=disabled&limit=1000").len(), 150);

    let outcome = run(&node, "delete n1 never n2 --json").exits(1).json();
    assert_eq!((&outcome["changed"], codes_of(&outcome["refused"])), (&json!(2), vec!["never".to_owned()]));
    assert_eq!(node.api.list("state=deleted&sort=code"), ["n1", "n2"]);
    run(&node, "restore n1 n2").exits(0);
    assert!(node.api.list("state=deleted").is_empty());
}
