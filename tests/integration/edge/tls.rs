//! HTTPS for visitors and for the admin listener.

use http::Version;
use rustls::{HandshakeKind, version};

use super::client::{Client, Trust, certificates_in, get, read};
use super::*;

fn issued(authority: &Authority, name: &str) -> Option<rustls::pki_types::CertificateDer<'static>> {
    certificates_in(&read(authority, &format!("{name}.crt"))).pop()
}

#[test]
fn the_name_that_is_asked_for_picks_the_certificate() {
    let authority = Authority::new();
    authority.certify("wild", "DNS:*.shop.test");
    authority.certify("exact", "DNS:pay.shop.test,DNS:Other.test");
    let certificates = ["server", "wild", "exact"].map(|name| files(&authority, name));
    let tls = json!({"tls": {"listen": "127.0.0.1:0", "certificates": certificates}});
    let node = Setup::new().yaml(&tls.to_string()).start();

    let shown = |name| Trust::of(&authority).certificate(node.tls_address(), name);
    for (name, certificate) in
        [("www.shop.test", "wild"), ("pay.shop.test", "exact"), ("OTHER.test", "exact"), ("127.0.0.1", "server")]
    {
        assert_eq!(shown(name), issued(&authority, certificate), "{name}");
    }
    assert_eq!((shown("shop.test"), shown("a.b.shop.test")), (None, None));
}

#[test]
fn links_work_and_sessions_resume_in_both_versions_of_tls_and_http() {
    let authority = Authority::new();
    let node = with_tls(Setup::new(), &authority).start();
    let link = new_link(&node);
    for tls in [&version::TLS12, &version::TLS13] {
        for http in [Version::HTTP_11, Version::HTTP_2] {
            let trust = Trust::new(&read(&authority, "ca.crt"), &[tls]);
            for kind in [HandshakeKind::Full, HandshakeKind::Resumed, HandshakeKind::Resumed] {
                let stream = trust.handshake(node.tls_address(), b"", HOST, http).unwrap();
                assert_eq!(stream.get_ref().1.handshake_kind(), Some(kind), "{tls:?}");
                let mut client = Client::over(stream, http);
                assert_eq!(client.visit("/missing").0, 404);
                assert_eq!(client.visit(&link).1.headers["location"], TARGET);
            }
        }
    }
}

#[test]
fn renewed_files_are_taken_up_but_never_half_of_a_pair() {
    let authority = Authority::new();
    let node = with_tls(Setup::new(), &authority).start();
    let (trust, first) = (Trust::of(&authority), issued(&authority, "edge"));
    let mut visitor = trust.client(node.tls_address(), Version::HTTP_2);
    authority.certify("renewed", &format!("DNS:{HOST}"));
    let install = |kind| {
        std::fs::rename(authority.path(&format!("renewed.{kind}")), authority.path(&format!("edge.{kind}"))).unwrap()
    };

    install("crt");
    node.process.comes_to_log("still serving the earlier certificate");
    assert_eq!(trust.certificate(node.tls_address(), HOST), first);
    node.setup.run(&["check"]).exits(2).mentions("tls.certificates[0]").mentions("is not the key");

    install("key");
    eventually("the new certificate", || trust.certificate(node.tls_address(), HOST) == issued(&authority, "edge"));
    assert_eq!(visitor.visit("/missing").0, 404);
    assert!(
        node.api.metric("waypost_certificate_expiry_timestamp_seconds") > jiff::Timestamp::now().as_second() as u64
    );
}

#[test]
fn a_reload_adds_a_certificate() {
    let authority = Authority::new();
    let mut node = with_tls(Setup::new(), &authority).start();
    authority.certify("added", "DNS:added.test");
    let certificates = ["edge", "added"].map(|name| files(&authority, name));
    node.setup.rewrite(&json!({"tls": {"certificates": certificates}}).to_string());
    node.process.signal(Signal::HUP);
    node.process.comes_to_log("reloaded");
    assert_eq!(Trust::of(&authority).certificate(node.tls_address(), "added.test"), issued(&authority, "added"));
    assert!(!node.process.stderr().contains("WARN"), "nothing else has changed");
}

#[test]
fn plain_http_is_sent_to_https_on_a_configured_host() {
    let (site, authority) = (MockSite::answering(200), Authority::new());
    let settings = "{hosts: [www.short.test], tls: {redirect_http: true}, trusted_proxies: [127.0.0.1]}";
    let node = with_tls(Setup::new().in_front_of(&site), &authority).yaml(settings).start();
    let link = new_link(&node);

    node.visit("//a%2fb?c").is(301).has("location", "https://short.test//a%2fb?c");
    node.visit(&link).is(301).has("location", &format!("https://short.test{link}"));
    node.send(Request::new("POST", "/form").body("a=1")).is(308).has("location", "https://short.test/form");
    node.send(Request::get("/").header("Host", "WWW.short.test:80")).has("location", "https://www.short.test/");
    node.send(Request::get("/").header("Host", "forged.test")).has("location", "https://short.test/");
    assert!(site.requests().is_empty());

    node.visit("/.well-known/acme-challenge/the-sites-own").is_from_the_site();
    node.send(Request::get(&link).header("X-Forwarded-Proto", "https")).leads_to(TARGET);
    assert_eq!(Trust::of(&authority).client(node.tls_address(), Version::HTTP_11).visit(&link).0, 302);
}

#[test]
fn the_admin_listener_can_speak_tls() {
    let authority = Authority::new();
    authority.certify("admin", &format!("DNS:{HOST}"));
    let admin = json!({"admin": {"certificates": [files(&authority, "admin")]}});
    let node = Setup::new().env("WAYPOST_ADMIN_KEY", "a-key-that-is-long-enough").yaml(&admin.to_string()).start();

    let mut client = Trust::of(&authority).client(node.api.address(), Version::HTTP_11);
    assert_eq!(client.visit("/api/urls").0, 401);
    assert_eq!(client.send(get("/api/urls", &[("authorization", "Bearer a-key-that-is-long-enough")])).0, 200);
    let mut plain = node.api.connect();
    plain.write(&Request::get("/healthz").bytes()).unwrap();
    assert!(!plain.rest().contains("HTTP"));
}
