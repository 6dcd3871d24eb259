//! The form that reports a link, and what an admin does about it.

use super::*;

on_every_store!(an_admin_acts_on_reports_from_any_node);

fn report(node: &Node, code: &str, reason: &str) -> Response {
    node.send(form(&format!("/{code}+"), "reason", reason))
}

fn open_reports(node: &Node) -> Value {
    node.api.get("/api/abuse").is(200).json()
}

fn an_admin_acts_on_reports_from_any_node(store: &Store) {
    let (node, other) = (Setup::on(store).yaml(PUBLIC).start(), Node::on(store));
    node.api.link_with("menu", TARGET, json!({"aliases": ["carte"], "expired_url": OTHER_TARGET}));
    let (fine, spam) = (node.api.generate(TARGET), strangers_link(&node, OTHER_TARGET));
    node.visit("/menu+").mentions(r#"name="reason""#);
    report(&node, "carte", "Asks for\r\nmy password").is_our_page(200).mentions("Thank you");
    for code in ["menu", &fine, &spam] {
        report(&node, code, HOSTILE).is(200);
    }
    let reports = open_reports(&other);
    assert_eq!(codes_of(&reports), ["menu", "menu", &fine, &spam]);
    assert_eq!([&reports[0]["reason"], &reports[0]["long_url"]], ["Asks for my password", TARGET]);
    assert_eq!([&reports[3]["reason"], &reports[3]["owner"]], [HOSTILE, "anonymous"]);

    for role in ["editor", "viewer"] {
        let api = other.api.as_new(role, role);
        api.get("/api/abuse").is(403);
        api.post("/api/abuse/menu", json!({"action": "dismiss"})).is(403);
    }
    other.api.post("/api/abuse/menu", json!({"action": "burn"})).faults("action");
    other.api.post("/api/abuse/nothing", json!({"action": "dismiss"})).is(404);
    other.api.post("/api/abuse/menu", json!({"action": "disable"})).is(204);
    eventually("the link to be off", || node.visit("/carte").status == 410);

    let command = |arguments: &[&str]| other.setup.run(&[&["abuse"], arguments].concat()).exits(0);
    assert_eq!(codes_of(&command(&["--json"]).json()), [fine.as_str(), &spam]);
    command(&[]).mentions(&spam).mentions(OTHER_TARGET);
    command(&["dismiss", &fine]);
    command(&["disable", &spam]);
    eventually("the link to be off", || node.visit(&format!("/{spam}")).status == 410);
    node.visit(&format!("/{fine}+")).is(200);
    assert_eq!(open_reports(&node), json!([]));
}

#[test]
fn reports_are_taken_only_where_offered_and_within_bounds() {
    let mut node = Node::start();
    node.api.link("menu", TARGET);
    conceals(node.visit("/menu+").is(200), "<form");
    report(&node, "menu", "spam").is(404);

    reload(&mut node, "{public: {reports_everywhere: true}, rate_limits: {anonymous_writes: 25/h}}");
    node.visit("/").is(404);
    report(&node, "nothing", "spam").is(404);
    for reason in [" ", "\u{1b}[2J", &"x".repeat(1001)] {
        report(&node, "menu", reason).is_our_page(400).mentions("The reason");
    }
    for _ in 0..25 {
        report(&node, "menu", "spam").is(200);
    }
    is_limited(report(&node, "menu", "spam")).mentions("not sent");
    assert_eq!(codes_of(&open_reports(&node)).len(), 20);
    node.api.delete("menu").is(204);
    assert_eq!(open_reports(&node), json!([]));
}
