//! A real browser uses a site through the edge. The page's script walks the flow and reports what it saw.

use std::process::Command;
use std::sync::mpsc::{Sender, channel};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::*;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::client::{Body, Content, whole};
use super::sites::Listening;
use super::*;

async fn answer(mut request: http::Request<Incoming>, reports: Sender<Value>) -> http::Response<Body> {
    let upgrade = hyper::upgrade::on(&mut request);
    let (head, body) = request.into_parts();
    let Content { headers, body, .. } = Content::read(head.headers, body).await.unwrap();
    // Like many sites, it reads only the first line of cookies.
    let is_signed_in = headers.get("cookie").is_some_and(|line| line == "user=ann; session=1");
    let response = http::Response::builder();
    let response = match head.uri.path() {
        "/" => response.header("content-type", "text/html").body(whole(include_str!("browser.html"))),
        "/sign-in" => response
            .status(303)
            .header("location", "/account")
            .header("set-cookie", format!("{}; Secure", body.escape_ascii()))
            .header("set-cookie", "session=1; Secure; HttpOnly")
            .body(whole("")),
        "/report" => {
            let report = percent_encoding::percent_decode_str(head.uri.query().unwrap()).decode_utf8_lossy();
            reports.send(serde_json::from_str(&report).unwrap()).unwrap();
            response.body(whole("thanks"))
        }
        _ if !is_signed_in => response.status(401).body(whole("stranger")),
        "/upload" => response.header("content-type", &headers["content-type"]).body(whole(body)),
        "/live" => {
            tokio::spawn(echo_one_message(upgrade));
            let key = [headers["sec-websocket-key"].as_bytes(), b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"].concat();
            let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &key));
            let response = response.status(101).header("connection", "Upgrade").header("upgrade", "websocket");
            response.header("sec-websocket-accept", proof).body(whole(""))
        }
        _ => response.body(whole("welcome")),
    };
    response.unwrap()
}

/// The message must be under 126 bytes.
async fn echo_one_message(upgrade: OnUpgrade) -> std::io::Result<u8> {
    let (mut socket, mut head) = (TokioIo::new(upgrade.await.unwrap()), [0; 6]);
    socket.read_exact(&mut head).await?;
    let [kind, length, mask @ ..] = head;
    let mut frame = vec![kind, length & 0x7f];
    for mask in mask.iter().cycle().take(frame[1].into()) {
        frame.push(socket.read_u8().await? ^ mask);
    }
    socket.write_all(&frame).await?;
    // Open until the browser closes.
    socket.read_u8().await
}

#[test]
fn chromium_signs_in_uploads_opens_a_websocket_and_follows_a_link_over_https() {
    let (authority, (reporter, reports)) = (Authority::new(), channel());
    let site = Listening::default().serve(move |request| answer(request, reporter.clone()));
    let node = with_tls(Setup::new().in_front_of(&site), &authority).start();
    let code = node.api.generate("/report");

    let (home, mut command) = (node.setup.path("browser"), Command::new("chromium"));
    command
        .env("HOME", &home)
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"])
        .args(["--disable-background-networking", "--disable-component-update", "--disable-sync"])
        .args(["--disable-dev-shm-usage", "--ignore-certificate-errors"])
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", home.display()))
        .arg(format!("--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND"))
        .arg(format!("https://{HOST}:{}/#/{code}", node.tls_address().port()));
    let mut browser = Process::spawn(&mut command);
    browser.tolerate("");

    let report = reports.recv_timeout(PATIENCE);
    browser.signal(Signal::TERM);
    browser.exit();
    let expected =
        json!({"protocol": "h2", "before": "stranger", "after": "welcome", "upload": true, "socket": "hello"});
    assert_eq!(report, Ok(expected));
}
