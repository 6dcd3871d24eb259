//! An operator's own pages for visitors.

use super::*;

fn with_pages(files: &[(&str, &str)]) -> Setup {
    let setup = Setup::new().yaml("visitor_pages: pages");
    std::fs::create_dir(setup.path("pages")).unwrap();
    files.iter().for_each(|(name, text)| setup.file(&format!("pages/{name}"), text));
    setup
}

#[test]
fn a_file_replaces_its_page_and_the_frame_replaces_the_rest() {
    let node = with_pages(&[
        ("page.html", "<h1>Roasters: {{ title }}</h1>{{content}}"),
        ("gone.html", "Leider vorbei"),
        ("password.html", "<form method=post><input name=password>{{fault}}</form>"),
        ("preview.html", "[{{target}}] {{content}}"),
    ])
    .start();
    node.api.link_with("over", TARGET, json!({"disabled": true}));
    node.api.link_with("secret", TARGET, json!({"password": "right"}));
    node.api.link("odd", "https://example.com/?<b>{{title}}");

    assert_eq!(node.visit("/over").is_our_page(410).text(), "Leider vorbei");
    node.visit("/nothing").is_our_page(404).mentions("<h1>Roasters: Link not found</h1><p>There is no link");
    node.send(form("/secret", &[("password", "wrong")]))
        .is(403)
        .mentions("name=password>That is not the password.</form>");
    node.visit("/odd+").is(200).mentions("[https://example.com/?&#60;b&#62;{{title}}]");
}

#[test]
fn a_faulty_file_is_named() {
    for (name, text, cause) in [
        ("expired.html", "", "is none of page.html"),
        ("gone.html", "{{titel}}", "`titel`"),
        ("password.html", "No form", "needs {{content}}"),
    ] {
        with_pages(&[(name, text)]).run(&["check"]).exits(2).mentions("visitor_pages").mentions(name).mentions(cause);
    }
}
