//! The files that other products write.

use super::*;

/// Imports every row, and again without a change.
#[track_caller]
fn imported(list: &str) -> Setup {
    let setup = Setup::new();
    let created = tally(&setup.import(list, &[]).exits(0)).0[0];
    assert_eq!(tally(&setup.import(list, &["--on-conflict", "update"]).exits(0)).0, [0, 0, created]);
    setup
}

#[test]
fn both_links_of_a_bitly_row_redirect() {
    let node = imported(&format!(
        "Link,Custom Link,Date created,Title,Destination URL,Engagements,Status\n\
         bit.ly/3xYz,https://go.example/spring,2025-04-01T09:00:00+0000,\"Spring,\nweek 1\",{TARGET},\"1,042\",Active\n\
         https://bit.ly/old,,,,{OTHER_TARGET},0,Archived\n"
    ))
    .start();
    let fields = json!({"aliases": ["spring"], "title": "Spring, week 1", "created_at": "2025-04-01T09:00:00Z", "click_count": 1042});
    has_fields(&node.setup.show("3xYz"), fields);
    for path in ["/3xYz", "/spring"] {
        node.visit(path).leads_to(TARGET);
    }
    counts_up_to(1044, || node.api.clicks("spring"));
    node.visit("/old").leads_to(OTHER_TARGET);
    assert_eq!(node.api.list("tag=archived"), ["old"]);
}

#[test]
fn an_update_keeps_second_codes_and_counts() {
    let header = "Bitlink,Custom Bitlink,Long URL,Clicks,Status";
    let setup = imported(&format!("{header}\nbit.ly/a1,bit.ly/spring,{TARGET},5,Active\n"));
    setup
        .import(format!("{header}\nbit.ly/a1,bit.ly/sale,{OTHER_TARGET},9,Disabled\n"), &["--on-conflict", "update"])
        .exits(0);
    has_fields(
        &setup.show("a1"),
        json!({"aliases": ["spring", "sale"], "long_url": OTHER_TARGET, "click_count": 5, "disabled": true}),
    );
}

#[test]
fn each_shortener_keeps_its_codes_titles_tags_dates_and_totals() {
    let date = "2024-03-05T02:40:25Z";
    for (list, code, fields) in [
        (
            "createdAt,domain,shortCode,shortUrl,longUrl,title,tags,visits\n\
             2024-03-05T10:40:25+08:00,DEFAULT,caf%C3%A9+,http://s.example/café+,TARGET,A | B,work|home,6",
            "café+",
            json!({"created_at": date, "title": "A | B", "tags": ["work", "home"], "click_count": 6}),
        ),
        ("Long URL;Short code;Domain;Title;Tags\nTARGET;1E5;;T;a,b", "1E5", json!({"tags": ["a", "b"], "title": "T"})),
        (
            "keyword,url,title,timestamp,ip,clicks\n1,TARGET,Fish &amp; chips,2024-03-05 02:40:25,192.0.2.1,7",
            "1",
            json!({"created_at": date, "title": "Fish & chips", "click_count": 7}),
        ),
        ("source,target,hits\n/menu/,TARGET,3", "menu", json!({"click_count": 3})),
        ("TARGET,menu,The menu\nTARGET/2,\nTARGET/3", "menu", json!({"title": "The menu"})),
        (
            "Short link,Destination URL,Clicks,Created at,Tags,Archived\nhttps://d.example/_root,TARGET,2,2024-03-05T02:40:25.000Z,\"'-a, b\",true",
            "/",
            json!({"created_at": date, "tags": ["-a", "b", "archived"], "disabled": false}),
        ),
        (
            "id,createdAt,shortUrl,destination\n9f,2024-03-05T02:40:25.000Z,rebrand.ly/Menu,TARGET",
            "Menu",
            json!({"created_at": date}),
        ),
        (
            r#"{"total": 1, "data": [{"address": "007", "target": "TARGET", "description": "T", "domain": null, "visit_count": 4,
                "expire_in": "2999-01-01T00:00:00.000Z", "banned": false, "password": false}]}"#,
            "007",
            json!({"title": "T", "click_count": 4, "expires_at": "2999-01-01T00:00:00Z", "disabled": false}),
        ),
        (
            r#"{"Short":"who","Long":"TARGET","Created":"2024-03-05T02:40:25Z","LastEdit":"2025-01-01T00:00:00Z","Owner":"ops"}"#,
            "who",
            json!({"prefix": true, "owner": "ops", "created_at": date, "updated_at": "2025-01-01T00:00:00Z"}),
        ),
        (r#"[{"slug": 1E5, "url": "TARGET", "tags": [{"name": "a"}]}]"#, "1E5", json!({"tags": ["a"]})),
    ] {
        let link = imported(&list.replace("TARGET", TARGET)).show(code);
        has_fields(&link, json!({"code": code, "long_url": TARGET}));
        has_fields(&link, fields);
    }
}

#[test]
fn a_link_whose_password_cannot_come_along_arrives_disabled() {
    let setup = Setup::new();
    let list = json!({"data": [
        {"address": "locked", "target": TARGET, "password": true, "banned": false},
        {"address": "banned", "target": TARGET, "password": false, "banned": true},
    ]});
    let import = || setup.import(list.to_string(), &["--on-conflict", "update"]).exits(0);
    import().mentions("arrive disabled");
    assert_eq!(tally(&import()).0, [0, 0, 2]);
    let node = setup.start();
    assert_eq!(["/locked", "/banned"].map(|path| node.visit(path).status), [410; 2]);
}

#[test]
fn a_go_link_passes_on_its_path_and_a_template_is_refused() {
    let setup = Setup::new();
    let longs = [
        ("a", "https://example.com/a"),
        ("b", "https://example.com/?q={{QueryEscape .Path}}"),
        ("c", "https://example.com/{{.User}}"),
    ];
    let list =
        longs.map(|(short, long)| json!({"Short": short, "Long": long}).to_string()).join("\n") + "\n{\"Short\":";
    refuses(&setup.import(list, &[]), &[(3, "Go template"), (4, "JSON")]);
    let node = setup.start();
    node.visit("/a/x/y").leads_to("https://example.com/a/x/y");
    node.visit("/b/x").leads_to("https://example.com/?q=x");
}

#[test]
fn an_item_of_a_json_document_is_named_and_a_broken_document_imports_nothing() {
    let setup = Setup::new();
    let list =
        format!("[\n {{\"code\": \"a\", \"url\": \"{TARGET}\"}},\n {{\n  \"code\": \"b\",\n  \"url\": \"x\"\n }}\n]");
    setup.import(list.trim_end_matches(']'), &[]).exits(1).mentions("JSON cannot be read");
    assert!(exported(&setup).is_empty());
    refuses(&setup.import(&list, &["--refused", "again"]), &[(3, "item 2")]);
    assert_eq!(lines_of(&written(&setup, "again")), [json!({"code": "b", "url": "x"})]);
}

#[test]
fn cloudflares_rules_are_kept_exactly_or_refused() {
    let setup = Setup::new();
    let list = format!(
        "old.example/plain,{TARGET}\nold.example/query,{TARGET},302,TRUE\nhttps://old.example/docs/,{TARGET}/,,,,true,true\n\
         old.example/sub,{TARGET},301,,TRUE\nold.example/drop,{TARGET},301,,,TRUE,FALSE\nold.example/?p=12,{TARGET}\n"
    );
    refuses(&setup.import(list, &[]), &[(4, "subdomains"), (5, "drops the rest"), (6, "query")]);
    let node = setup.start();
    node.visit("/plain?a=1").is(301).has("location", TARGET);
    node.visit("/plain/more").is(404);
    node.visit("/query?a=1").leads_to(&format!("{TARGET}?a=1"));
    node.visit("/docs/a/b").is(301).has("location", &format!("{TARGET}/a/b"));
}

#[test]
fn netlifys_rules_are_kept_exactly_or_refused() {
    let setup = Setup::new();
    let list = "# Redirects\n/home/  /start  # moved\n/news/top /top 302!\n/news/* /blog/:splat\n/news/late /late\n\
                /app/* /index.html 200\n/old/* /new\n/p/:id /posts/:id\n/p/7 /seven\n/shop id=:id /item/:id\n\
                / /anz 302 Country=au\n/gone /404.html 404\n/home /other\nhttps://other.example/* https://example.com/:splat\n/caf%C3%A9 /x 303";
    let causes = [
        "line 4 matches first",
        "status 200",
        "drops",
        "placeholder",
        "line 8",
        "query",
        "condition",
        "error page",
        "line 2",
        "--host",
        "301, 302",
    ];
    refuses(&setup.import(list, &[]), &(5..).zip(causes).collect::<Vec<_>>());
    let node = setup.start();
    node.visit("/home?a=1").is(301).has("location", "/start?a=1");
    node.visit("/news/top").leads_to("/top");
    node.visit("/news/late").is(301).has("location", "/blog/late");
}

#[test]
fn beside_a_source_the_column_code_may_hold_a_status() {
    let setup = Setup::new();
    let list = "source,target,regex,code,hits,status\n/a,/b,0,301,4,active\n/c,/d,0,307,0,disabled\n/e.+,/f,1,301,0,active\n/g,/h,0,x1,0,active";
    refuses(&setup.import(list, &[]), &[(4, "regular expression"), (5, "`code` and `source` give different codes")]);
    has_fields(&setup.show("a"), json!({"status": 301, "click_count": 4, "disabled": false}));
    has_fields(&setup.show("c"), json!({"status": 307, "disabled": true}));
}

#[test]
fn a_rows_host_picks_its_site() {
    let setup = Setup::new().yaml(TWO_SITES);
    let hosts = ["https://BRIEF.test", "https://short.test", "bit.ly", "one.example", "https://two.example"];
    let rows: String = (1..).zip(hosts).map(|(number, host)| format!("{host}/c{number},{TARGET},\n")).collect();
    let list = format!("short link,url,custom link\n{rows}short.test/c6,{TARGET},brief.test/c7\n");
    refuses(&setup.import(&list, &[]), &[(5, "--host one.example=SITE"), (6, "--host two.example=SITE")]);
    setup.import(&list, &["--host", "one.example=nowhere"]).exits(2).mentions("default, short");
    setup.import(&list, &["--host", "one.example=short", "--host", "two.example=default"]).exits(0);
    refuses(
        &setup.import(format!("https://only.example/c8,{TARGET}\nTotal,1"), &["--site", "short"]),
        &[(2, "scheme")],
    );
    let on = |site| codes_of(&lines_of(&setup.run(&["export", "--site", site]).stdout).into());
    assert_eq!([on("default"), on("short")], [["c2", "c3", "c6", "c5"], ["c1", "c7", "c4", "c8"]]);
}

#[test]
fn columns_that_could_be_the_code_are_never_guessed() {
    let setup = Setup::new();
    for (header, cause) in
        [("Kurz,URL,Notiz", "NAME=code"), ("Kurz,Ziel,Notiz", "NAME=url"), ("code,url,url", "two columns")]
    {
        setup.import(format!("{header}\nmenu,{TARGET},Hello\n"), &[]).exits(1).mentions(cause);
    }
    let list = format!("Kurz,Ziel,Notiz\nmenu,{TARGET},Hello\n");
    setup.import(&list, &["--column", "Kurz=nothing"]).exits(2).mentions("COLUMN=FIELD");
    setup.import(&list, &["--column", "kurz=code", "--column", "Ziel=url"]).exits(0).mentions("not kept: `Notiz`");
    setup
        .import(format!("Hello,{TARGET},other\n"), &["--column", "1=title", "--column", "2=url", "--column", "3=code"])
        .exits(0);
    assert_eq!([&setup.show("menu")["long_url"], &setup.show("other")["title"]], [TARGET, "Hello"]);
}
