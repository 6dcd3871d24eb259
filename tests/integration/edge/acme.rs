//! Automatic certificates, from Pebble: a real ACME authority, here on loopback with its own name server.

use std::net::SocketAddr;
use std::process::Command;

use http::Version;

use super::client::{Client, Trust};
use super::*;

struct Pebble {
    server: Process,
    _name_server: Process,
    directory: ReservedPort,
    /// Where it looks for the answers to challenges.
    edge: ReservedPort,
    /// Signs its own HTTPS.
    authority: Authority,
    /// In the certificates that it issues.
    trust: Trust,
}

impl Pebble {
    fn start() -> Self {
        let [directory, management, dns, dns_management, edge] = [(); 5].map(|()| ReservedPort::new());
        let (authority, dns_address) = (Authority::new(), dns.address().to_string());
        let mut name_server = Process::spawn(
            Command::new("pebble-challtestsrv")
                .args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6=", "-dns01", &dns_address])
                .args(["-management", &dns_management.address().to_string()]),
        );
        let settings = json!({"pebble": {
            "listenAddress": directory.address(),
            "managementListenAddress": management.address(),
            "certificate": authority.path("server.crt"),
            "privateKey": authority.path("server.key"),
            "httpPort": edge.address().port(),
        }});
        std::fs::write(authority.path("pebble.json"), settings.to_string()).unwrap();
        let mut server = Process::spawn(
            Command::new("pebble")
                .env_clear()
                .envs([("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0"), ("PEBBLE_AUTHZREUSE", "0")])
                .args(["-config", &authority.path("pebble.json"), "-dnsserver", &dns_address]),
        );
        name_server.wait_until_up(|_| dns.is_listening());
        server.wait_until_up(|_| directory.is_listening() && management.is_listening());

        let stream = Trust::of(&authority).handshake(management.address(), b"", "127.0.0.1", Version::HTTP_11);
        let (_, root) = Client::over(stream.unwrap(), Version::HTTP_11).visit("/roots/0");
        let trust = Trust::new(&root.body, rustls::ALL_VERSIONS);
        Self { server, _name_server: name_server, directory, edge, authority, trust }
    }

    fn client(&self, store: &Store) -> Setup {
        let directory = format!("https://{}/dir", self.directory.address());
        let acme = json!({"directory": directory, "ca_file": self.authority.path("ca.crt"), "email": "ops@short.test"});
        Setup::on(store)
            .yaml(&json!({"tls": {"listen": "127.0.0.1:0", "redirect_http": true, "acme": acme}}).to_string())
    }

    /// The one node that the authority can reach.
    fn reachable_client(&self, store: &Store) -> Setup {
        self.client(store).yaml(&json!({"listen": self.edge.address()}).to_string())
    }

    #[track_caller]
    fn certificate(&self, address: SocketAddr, name: &str) -> impl PartialEq + std::fmt::Debug + use<> {
        wait_for(&format!("a certificate for {name}"), || self.trust.certificate(address, name))
    }

    fn issued(&self) -> usize {
        self.server.stdout().matches("Issued certificate").count()
    }
}

on_every_store![a_fleet_orders_once_and_any_node_answers_the_challenge];

fn a_fleet_orders_once_and_any_node_answers_the_challenge(store: &Store) {
    let (pebble, site) = (Pebble::start(), MockSite::answering(200));
    let reachable =
        pebble.reachable_client(store).in_front_of(&site).yaml("tls: {acme: {hosts: [other.test]}}").start();
    let nodes = at_once(2, |_| pebble.client(store).start());

    let certificate = pebble.certificate(nodes[0].tls_address(), HOST);
    assert_eq!(pebble.certificate(nodes[1].tls_address(), HOST), certificate);
    pebble.certificate(reachable.tls_address(), "other.test");
    reachable.visit("/.well-known/acme-challenge/the-sites-own").is_from_the_site();

    let late = pebble.client(store).start();
    assert!(pebble.trust.certificate(late.tls_address(), HOST).is_some(), "at its first handshake");
    assert_eq!(pebble.issued(), 2);
}

#[test]
fn a_certificate_is_renewed_for_every_node() {
    let (pebble, store) = (Pebble::start(), Store::sqlite());
    let eager = pebble.reachable_client(&store).yaml("tls: {acme: {renew_after: 3s}}").start();
    let other = pebble.client(&store).start();
    for node in [&eager, &other] {
        let first = pebble.certificate(node.tls_address(), HOST);
        eventually("a renewal", || pebble.certificate(node.tls_address(), HOST) != first);
    }
}

#[test]
fn neither_a_wrong_clock_nor_a_forgotten_account_stops_a_renewal() {
    let (pebble, store) = (Pebble::start(), Store::sqlite());
    let node = pebble.reachable_client(&store).start();
    let first = pebble.certificate(node.tls_address(), HOST);
    let setup = node.stop();
    store.execute(
        "UPDATE waypost_secrets SET text = json_set(text, '$.at', '2999-01-01T00:00:00Z') WHERE name LIKE '% certificate %';
         UPDATE waypost_secrets SET lapses_at = lapses_at * 2 WHERE name LIKE '% turn %';
         UPDATE waypost_secrets SET text = json_set(text, '$.id', text ->> 'id' || '0') WHERE name LIKE '% account %'",
    );
    let node = setup.yaml("tls: {acme: {renew_after: 1s}}").start();
    eventually("a renewal", || pebble.certificate(node.tls_address(), HOST) != first);
}

#[test]
fn a_failed_order_is_explained_and_the_node_goes_on_serving() {
    let (pebble, store) = (Pebble::start(), Store::sqlite());
    let node = pebble.client(&store).yaml("tls: {redirect_http: false}").start();
    node.process.comes_to_log("could not get a certificate");
    assert!(node.process.stderr().contains("connection refused"));
    node.visit(&new_link(&node)).leads_to(TARGET);
    assert_eq!(pebble.issued(), 0);

    // Whichever process has the next turn waits longer after it.
    let setup = node.stop();
    store.execute("DELETE FROM waypost_secrets WHERE name LIKE '% turn %'");
    let node = setup.start();
    node.process.comes_to_log("180s");

    let setup = node.stop();
    store.execute("UPDATE waypost_secrets SET lapses_at = lapses_at + 3600000000 WHERE name LIKE '% turn %'");
    let node = setup.start();
    node.process.comes_to_log("orders are paused");
    node.process.signal(Signal::HUP);
    node.process.comes_to_log("540s");
}
