//! Replacing and stopping a running process. `signals` has the plain reload and drain.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use http::Version;

use super::client::{Trust, get};
use super::sites::{BareSite, EMPTY_ANSWER};
use super::*;

/// Under the half second for which a draining process keeps an idle connection. A client that
/// dawdles for longer may find it closed, as with any server.
const PROMPT: Duration = Duration::from_millis(400);

/// Gives the new node, and the process that it replaced.
fn upgrade(node: Node) -> (Node, Process) {
    let Node { process, setup, .. } = node;
    (setup.start_with(&["--upgrade"]), process)
}

/// Ends the load even if the test fails.
struct RaiseOnDrop<'a>(&'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Repeats a request, keeping each connection as long as the server lets it, and counts the answers.
fn keep_asking(server: impl Server, request: &Request, status: u16, is_over: &AtomicBool) -> u64 {
    let mut answered = 0;
    while !is_over.load(SeqCst) {
        let (mut idle_since, mut connection) = (Instant::now(), server.connect());
        while !is_over.load(SeqCst) {
            let sent_at = Instant::now();
            let written = connection.write(&request.bytes());
            let was_prompt = idle_since.elapsed() < PROMPT;
            match written.and_then(|()| connection.answer_to(request)) {
                Ok(answer) => {
                    (answered, idle_since) = (answered + 1, sent_at);
                    if answer.is(status).header("connection") == Some("close") {
                        break;
                    }
                }
                Err(error) if was_prompt => panic!("lost a request: {error}"),
                Err(_) => break,
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    answered
}

#[test]
fn twenty_upgrades_under_load_lose_no_request_and_no_click() {
    let site = MockSite::answering(200);
    let node = Setup::new().in_front_of(&site).on_fixed_ports().start();
    let (link, edge, admin, is_over) = (new_link(&node), node.address(), node.api.address(), &AtomicBool::new(false));
    let (visit, order) = (Request::get(&link), Request::new("POST", "/order").body("one pizza"));
    let once = |request: &Request| request.clone().header("Connection", "close");
    let loads = [
        (edge, visit.clone(), 302),
        (edge, once(&visit), 302),
        (edge, order.clone(), 200),
        (edge, once(&order), 200),
        (admin, Request::get("/readyz"), 200),
    ];

    let (node, answered) = std::thread::scope(|scope| {
        let end = RaiseOnDrop(is_over);
        let running =
            loads.map(|(server, request, status)| scope.spawn(move || keep_asking(server, &request, status, is_over)));
        let node = (0..20).fold(node, |node, _| {
            let (node, mut old) = upgrade(node);
            assert_eq!(old.exit().code(), Some(0));
            node
        });
        drop(end);
        (node, running.map(|load| load.join().unwrap()))
    });
    assert!(answered.iter().all(|&count| count > 0), "{answered:?}");
    assert_eq!(site.requests().len() as u64, answered[2] + answered[3]);
    assert_eq!(node.stop().show(&link[1..])["click_count"], answered[0] + answered[1]);
}

#[test]
fn the_old_process_ends_its_requests_while_the_new_one_serves_the_new_settings() {
    let (old_site, new_site, authority) = (BareSite::new(), MockSite::answering(202), Authority::new());
    let (tls, trust) = (ReservedPort::new(), Trust::of(&authority));
    let setup = with_tls(Setup::new().in_front_of(&old_site).on_fixed_ports(), &authority);
    let mut node = setup.yaml(&json!({"tls": {"listen": tls.address()}}).to_string()).start();
    let bystander = Setup::new().on_fixed_ports().start();
    let mut visitor = trust.client(tls.address(), Version::HTTP_2);

    std::thread::scope(|scope| {
        let slow = scope.spawn(|| visitor.try_send(get("/slow", &[])));
        let mut upstream = old_site.accept();
        upstream.head().unwrap();
        node.setup.rewrite(&json!({"upstreams": [new_site.url()]}).to_string());
        let (node, mut old) = upgrade(node);
        old.comes_to_log("draining");
        node.api.visit("/readyz").is(200);

        upstream.write(EMPTY_ANSWER).unwrap();
        assert_eq!(slow.join().unwrap().unwrap().0, 200);
        assert_eq!(old.exit().code(), Some(0));
        assert_eq!(trust.client(tls.address(), Version::HTTP_2).visit("/page").0, 202);
    });
    bystander.visit("/missing").is(404);
}

#[test]
fn a_successor_that_fails_to_start_changes_nothing() {
    let mut node = Setup::new().on_fixed_ports().start();
    let link = new_link(&node);
    node.setup.rewrite("log: {access: no/such/folder}");
    node.setup.run(&["serve", "--upgrade"]).exits(1).mentions("log.access");
    node.process.comes_to_log("an upgrade did not happen");
    node.process.signal(Signal::QUIT);
    node.visit(&link).leads_to(TARGET);
    node.api.visit("/readyz").is(200);

    node.setup.rewrite("log: {access: access.log}");
    let (node, mut old) = upgrade(node);
    assert_eq!(old.exit().code(), Some(0));
    node.visit(&link).leads_to(TARGET);
}

#[test]
fn an_upgrade_of_nothing_says_so() {
    Setup::new().on_fixed_ports().run(&["serve", "--upgrade"]).exits(1).mentions("no Waypost is running");
}

#[test]
fn a_stopping_node_is_unready_but_serves_until_the_delay_ends() {
    let node = Setup::new().yaml("limits: {drain_delay: 1h}").start();
    let link = new_link(&node);
    node.process.signal(Signal::TERM);
    eventually("the node to be unready", || node.api.visit("/readyz").status == 503);
    node.api.visit("/healthz").is(200);
    node.visit(&link).leads_to(TARGET);

    node.process.signal(Signal::INT);
    assert_eq!(node.exits_cleanly().show(&link[1..])["click_count"], 1);
}

#[test]
fn idle_connections_of_any_kind_do_not_hold_up_a_drain() {
    let authority = Authority::new();
    let setup = with_tls(Setup::new(), &authority);
    let node = setup.yaml("limits: {drain_timeout: 1h, idle_timeout: 1h, head_timeout: 1h}").start();
    let _silent = [node.address(), node.tls_address(), node.api.address()].map(|listener| listener.connect());
    let _used = [Version::HTTP_11, Version::HTTP_2].map(|version| {
        let mut client = Trust::of(&authority).client(node.tls_address(), version);
        client.visit("/missing");
        client
    });
    node.stop();
}

#[test]
fn a_reload_names_the_keys_that_it_cannot_apply() {
    let mut node = Node::start();
    node.setup.rewrite("limits: {head_kb: 1}");
    node.process.signal(Signal::HUP);
    node.process.comes_to_log("`limits` has changed");
    node.send(Request::get("/missing").header("Cookie", "c".repeat(2000))).is(404);
}
