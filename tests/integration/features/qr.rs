//! QR codes, read back by ZBar. librsvg draws the SVG for it.

use std::process::Command;

use super::*;

on_every_store![the_command_line_and_the_api_draw_the_short_url_and_never_the_target];

#[track_caller]
fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
    output.stdout
}

/// As a PNG on white paper.
fn printed(node: &Node, image: &[u8]) -> Vec<u8> {
    if image.starts_with(b"\x89PNG") {
        return image.to_vec();
    }
    node.setup.file("code.svg", image);
    output_of(Command::new("rsvg-convert").args(["--background-color", "white"]).arg(node.setup.path("code.svg")))
}

#[track_caller]
fn scanned(node: &Node, image: &[u8]) -> String {
    node.setup.file("scan.png", printed(node, image));
    let options = ["--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable"];
    let text = output_of(Command::new("zbarimg").args(options).arg(node.setup.path("scan.png")));
    String::from_utf8(text).unwrap().trim_end().to_owned()
}

fn draw(node: &Node, code: &str, query: &str) -> Response {
    node.api.get(&format!("/api/urls/{}/qr?{query}", encoded(code)))
}

fn the_command_line_and_the_api_draw_the_short_url_and_never_the_target(store: &Store) {
    let node = Node::on(store);
    node.api.link_with("once", SECRET, json!({"max_clicks": 1, "aliases": ["café/menu"]}));
    for (format, media_type) in [("svg", "image/svg+xml"), ("png", "image/png")] {
        let answer = draw(&node, "once", &format!("format={format}")).is(200).has("content-type", media_type);
        assert_eq!(answer.header("warning"), None);
        assert_eq!(scanned(&node, &answer.message.body), "https://short.test/once");

        assert_eq!(run(&node, &format!("qr café/menu --output menu.{format}")).exits(0).stderr, "");
        let image = std::fs::read(node.setup.path(&format!("menu.{format}"))).unwrap();
        assert_eq!(image, draw(&node, "café/menu", &format!("format={format}")).message.body);
        assert_eq!(scanned(&node, &image), "https://short.test/caf%C3%A9/menu");
    }
    node.visit("/once").leads_to(SECRET);
}

#[test]
fn size_margin_colours_and_correction_take_effect_and_still_scan() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    for format in ["svg", "png"] {
        for (size, options) in [
            (333, "correction=l&margin=2"),
            (150, "correction=Q&color=1a2b3c&background=%23ffe"),
            (801, "correction=h&margin=32"),
        ] {
            let image = draw(&node, "menu", &format!("format={format}&size={size}&{options}")).is(200).message.body;
            assert_eq!(scanned(&node, &image), "https://short.test/menu", "{format} {options}");
            // A PNG's width and height.
            assert_eq!(printed(&node, &image)[16..24], [u32::to_be_bytes(size); 2].concat());
        }
    }

    // 23 bytes need 25 squares with the least correction, and 29 with the most.
    for (options, squares) in [("correction=l&margin=0", 25), ("correction=h&margin=0", 29), ("correction=h", 37)] {
        draw(&node, "menu", options).mentions(&format!("viewBox=\"0 0 {squares} {squares}\""));
    }
    let colours = "color=1a2b3c&background=transparent";
    draw(&node, "menu", colours).mentions("fill=\"#1a2b3c\"").mentions("fill=\"none\"");
    let png = draw(&node, "menu", &format!("{colours}&format=png")).message.body;
    for chunk in [&b"PLTE\xff\xff\xff\x1a\x2b\x3c"[..], b"tRNS\x00\xff"] {
        assert!(png.windows(chunk.len()).any(|window| window == chunk));
    }

    for (field, query) in [
        ("size", "size=31"),
        ("size", "size=4097"),
        ("size", "size=32&format=png"),
        ("margin", "margin=33"),
        ("color", "color=%22%3E%3Cb"),
        ("color", "color=fff"),
        ("background", "background=red"),
        ("format", "format=gif"),
        ("correction", "correction=x"),
    ] {
        draw(&node, "menu", query).faults(field);
    }
    draw(&node, "never", "").is_problem(404, "not_found");
}

#[test]
fn a_loopback_address_is_drawn_only_with_a_warning() {
    let urls = ["http://127.0.0.1:8080", "http://localhost", "http://[::1]", "http://0.0.0.0", "http://go.localhost."];
    let sites = urls.iter().enumerate().map(|(index, url)| (format!("s{index}"), json!({"public_url": url})));
    let node = Setup::new().yaml(&json!({"sites": sites.collect::<Value>()}).to_string()).start();
    for (index, url) in urls.iter().enumerate() {
        node.api.link_with("menu", TARGET, json!({"site": format!("s{index}")}));
        let answer = draw(&node, "menu", &format!("site=s{index}&format=png")).is(200);
        assert!(answer.header("warning").is_some_and(|warning| warning.contains("public_url")), "{url}");
    }
    let drawn = run(&node, "qr menu --site s0").exits(0);
    assert!(drawn.stderr.contains("loopback"), "{drawn:?}");
    assert_eq!(scanned(&node, drawn.stdout.as_bytes()), "http://127.0.0.1:8080/menu");
}
