//! A link's forms: values that their fields cannot hold exactly, and saves that are held back.

use super::*;

/// What a page's inputs hold.
fn inputs(page: Response) -> Vec<(String, String)> {
    let attribute = |tag: &str, name: &str| {
        let value = tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?;
        Some(value.replace("&#34;", "\"").replace("&#38;", "&"))
    };
    let page = page.text();
    let tags = page.split("<input").skip(1).filter_map(|rest| rest.split('>').next());
    tags.filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value"))).collect()
}

fn pairs(fields: &[(String, String)]) -> Vec<(&str, &str)> {
    fields.iter().map(|(name, value)| (&**name, &**value)).collect()
}

/// Types into the last input of that name.
fn fill(fields: &mut [(String, String)], name: &str, value: &str) {
    fields.iter_mut().rfind(|(other, _)| other == name).unwrap().1 = value.to_owned();
}

#[test]
fn saving_rules_keeps_the_times_of_the_hour_that_comes_twice() {
    let node = Node::start();
    // In Berlin, all three are 02:30.
    let rules = |target| {
        json!([
            {"if": {"from": "2030-10-27T00:30:00Z", "until": "2030-10-27T01:30:00Z"}, "long_url": "https://example.com/a"},
            {"if": {"country": ["DE"], "from": "2030-10-27T01:30:00.5Z"}, "long_url": target},
        ])
    };
    node.api.link_with("menu", TARGET, json!({"rules": rules("https://example.com/b")}));
    let mut browser = Browser::sign_in(&node.api);
    browser.cookie += "; waypost_admin_zone=Europe/Berlin";
    let mut fields = inputs(browser.get(&node, "/links/menu/edit").is(200).mentions("2030-10-27T02:30"));
    fields.iter_mut().find(|(_, value)| value == "https://example.com/b").unwrap().1 = OTHER_TARGET.to_owned();
    browser.post(&node, "/links/menu/edit", &pairs(&fields)).is(303);
    assert_eq!(node.api.read("menu").json()["rules"], rules(OTHER_TARGET));
}

#[test]
fn a_missed_path_keeps_its_spaces_and_a_typed_code_does_not() {
    let node = Node::start();
    let browser = Browser::sign_in(&node.api);
    node.visit("/menu%20").is(404);
    let offer = "/new?custom_alias=menu+";
    eventually("the missed path", || browser.get(&node, "/").text().contains(offer));
    let mut fields = inputs(browser.get(&node, offer).is(200));
    fields.insert(0, ("long_url".to_owned(), TARGET.to_owned()));
    browser.post(&node, "/new", &pairs(&fields)).is(303);
    node.visit("/menu%20").leads_to(TARGET);

    browser.post(&node, "/new", &[("long_url", OTHER_TARGET), ("custom_alias", " typed ")]).is(303);
    node.visit("/typed").leads_to(OTHER_TARGET);
}

#[test]
fn what_was_typed_outlives_its_sign_in_and_is_saved_only_once_confirmed() {
    let node = Node::start();
    node.api.link("menu", TARGET);
    let title = "Fish & \"chips\"";
    for path in ["/new", "/links/menu/edit"] {
        let ended = Browser::sign_in(&node.api);
        let mut typed = inputs(ended.get(&node, path).is(200));
        fill(&mut typed, "long_url", OTHER_TARGET);
        fill(&mut typed, "title", title);
        ended.post(&node, "/sign-out", &[]).is(303);
        let held = ended.send(&node, form(path, &pairs(&typed))).is(401).mentions("nothing was saved");
        let held = inputs(held.mentions(&format!("action=\"{path}\"")));

        let (browser, before) = (Browser::sign_in(&node.api), node.api.get("/api/urls").json());
        let shown = inputs(browser.send(&node, form(path, &pairs(&held))).is(403).mentions("earlier sign-in"));
        assert_eq!(node.api.get("/api/urls").json(), before);
        browser.send(&node, form(path, &pairs(&shown))).is(303);
    }
    let links = node.api.get("/api/urls").json();
    let links = links["items"].as_array().unwrap();
    assert_eq!(links.len(), 2);
    assert!(links.iter().all(|link| link["title"] == title && link["long_url"] == OTHER_TARGET), "{links:?}");
    node.api.send(form("/new", &[("title", &"x".repeat(129 * 1024))])).is(303);
}

#[test]
fn a_deleted_link_that_would_hide_a_page_comes_back_only_with_the_override() {
    let site = MockSite::with_pages(&[]);
    let node = Node::in_front_of(&site);
    node.api.link("menu", TARGET);
    node.api.delete("menu").is(204);
    site.answer("/menu", 200);

    let browser = Browser::sign_in(&node.api);
    browser.get(&node, "/links/menu/history").is(200).mentions("name=\"override_site\"");
    browser.post(&node, "/links/menu/history", &[]).is(409);
    node.visit("/menu").is_from_the_site();
    browser.post(&node, "/links/menu/history", &[("override_site", "on")]).is(303);
    node.visit("/menu").leads_to(TARGET);
}

#[test]
fn a_variant_without_a_weight_joins_equal_shares_but_not_weighted_ones() {
    let node = Node::start();
    let browser = Browser::sign_in(&node.api);
    let variant =
        |name: &str, weight: u32| json!({"long_url": format!("https://example.com/{name}"), "weight": weight});
    let add_a_third = |code: &str, weight| {
        node.api.link_with(code, TARGET, json!({"variants": [variant("a", weight), variant("b", 1)]}));
        let path = format!("/links/{code}/edit");
        let mut fields = inputs(browser.get(&node, &path).is(200));
        fill(&mut fields, "variant_url", "https://example.com/c");
        browser.post(&node, &path, &pairs(&fields))
    };
    add_a_third("equal", 1).is(303);
    assert_eq!(node.api.read("equal").json()["variants"], json!(["a", "b", "c"].map(|name| variant(name, 1))));
    add_a_third("weighted", 70).is(400).mentions("The weight of variant 3");
}

#[test]
fn a_password_that_would_replace_someone_elses_is_held_back_with_a_warning() {
    let node = Node::start();
    node.api.link_with("menu", TARGET, json!({"password": "first"}));
    let browser = Browser::sign_in(&node.api);
    let mut fields = inputs(browser.get(&node, "/links/menu/edit").is(200));
    fill(&mut fields, "password", "mine");
    node.api.edit("menu", json!({"password": "theirs"})).is(200);

    let clash = browser.post(&node, "/links/menu/edit", &pairs(&fields)).is(412).mentions("which may be theirs");
    node.send(form("/menu", &[("password", "theirs")])).is(303);
    browser.post(&node, "/links/menu/edit", &pairs(&inputs(clash))).is(303);
    node.send(form("/menu", &[("password", "mine")])).is(303);
}
