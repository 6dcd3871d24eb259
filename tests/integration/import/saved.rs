//! Files as people and spreadsheets save them.

use super::*;

const CLEAN: &str = "code,url,title,created,clicks\n\
                     007,https://example.com/a,Café,2025-04-30T00:00:00Z,1234\n\
                     1E5,https://example.com/b,\"One, two\",2025-05-01T00:00:00Z,0\n";

#[track_caller]
fn links_from(list: impl AsRef<[u8]>, options: &[&str]) -> Vec<Value> {
    let setup = Setup::new();
    setup.import(list, options).exits(0);
    exported(&setup)
}

#[test]
fn each_way_of_saving_gives_the_links_of_the_clean_file() {
    let separated = |separator| CLEAN.replace(',', separator).replace(&format!("One{separator}"), "One,");
    let dated = |first, second| CLEAN.replace("2025-04-30T00:00:00Z", first).replace("2025-05-01T00:00:00Z", second);
    let unicode_text = format!("\u{feff}{}", separated("\t").replace('\n', "\r\n"));
    let expected = links_from(CLEAN, &[]);
    has_fields(&expected[0], json!({"code": "007", "title": "Café", "click_count": 1234}));
    for list in [
        unicode_text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        separated(";").replace("1234", "1.234").into_bytes(),
        separated(", ").replace('\n', "\r").into_bytes(),
        format!("Links, spring\n,,,,\n\n{}\n,,,,\n", CLEAN.replace("code,url", " CODE ,Long_URL")).into_bytes(),
        CLEAN.lines().map(|line| format!(",{line},,\n\n")).collect::<String>().into_bytes(),
        CLEAN.replace("007", "=\"007\"").into_bytes(),
        dated("30/04/2025", "01/05/2025").into_bytes(),
        dated("4/30/25 12:00 AM", "5/1/25 12:00 AM").into_bytes(),
        dated("45777", "1 May 2025").into_bytes(),
    ] {
        assert_eq!(links_from(&list, &[]), expected, "{}", list.escape_ascii());
    }
    let windows = encoding_rs::WINDOWS_1252.encode(CLEAN).0;
    refuses(&Setup::new().import(&windows, &[]), &[(2, "--encoding")]);
    assert_eq!(links_from(&windows, &["--encoding", "windows-1252"]), expected);
}

#[test]
fn an_ambiguous_date_stops_the_import_and_names_the_option() {
    let (setup, list) =
        (Setup::new(), format!("code,url,created\na,{TARGET},2025-01-01\nb,{TARGET},03/04/2025 12:00\n"));
    setup.import(&list, &[]).exits(1).mentions("line 3").mentions("03/04/2025").mentions("--dates dmy");
    assert!(exported(&setup).is_empty());
    assert_eq!(links_from(&list, &["--dates", "dmy"])[1]["created_at"], "2025-04-03T12:00:00Z");
    assert_eq!(links_from(&list, &["--dates", "mdy", "--tz", "Asia/Tokyo"])[1]["created_at"], "2025-03-04T03:00:00Z");
}

#[test]
fn a_value_that_cannot_be_read_refuses_its_row_by_column() {
    let list = format!(
        "code,url,Expires,Clicks,Status\na,{TARGET},soon,,\nb,{TARGET},,1.2K,\nc,{TARGET},,,410\nd,{TARGET},never,NULL,301\n"
    );
    refuses(
        &Setup::new().import(list, &[]),
        &[(2, "`soon` under `Expires`"), (3, "`1.2K` under `Clicks`"), (4, "`410`")],
    );
}

#[test]
fn a_stray_quote_or_comma_spoils_one_row() {
    let rows = ["a,URL,\"Open", "b,URL,Plain", "c,URL,\"Shut\"", "d,URL,\"Two\nlines\"", "e,URL,x,y", "f,URL,\"Open"];
    let run = Setup::new().import(format!("code,url,title\n{}", rows.join("\n").replace("URL", TARGET)), &[]);
    refuses(&run, &[(2, "quote"), (7, "more cells"), (8, "quote")]);
    assert_eq!(run.json()["created"], 3);
}

#[test]
fn a_list_of_urls_is_never_read_as_something_else() {
    let targets = |list: &str| links_from(list, &[]).iter().map(|link| link["long_url"].clone()).collect::<Vec<_>>();
    assert_eq!(targets(&format!("Spring links\n\n{TARGET},\n{OTHER_TARGET},\n")), [TARGET, OTHER_TARGET]);
    for last in ["https://example.com/a,b", "https://example.com/a,A title"] {
        let list = format!("{TARGET}\n{TARGET}/2\n{TARGET}/3\n{last}\n");
        Setup::new().import(&list, &[]).exits(1).mentions("line 4: cannot tell");
    }
    assert_eq!(targets("url\nhttps://example.com/a,b\n"), ["https://example.com/a,b"]);
}

#[test]
fn a_code_that_a_spreadsheet_made_a_number_is_taken_from_its_short_url() {
    let links = links_from(
        format!("shortCode,shortUrl,longUrl\n7,https://s.example/007,{TARGET}\n1.00E+05,s.example/1E5,{TARGET}\n"),
        &[],
    );
    assert_eq!(codes_of(&links.into()), ["007", "1E5"]);
}

#[test]
fn an_exported_code_that_a_spreadsheet_made_a_date_is_refused() {
    let old = Setup::new();
    old.run(&["shorten", TARGET, "--alias", "mar1"]).exits(0);
    let list = old.run(&["export", "--format", "csv"]).exits(0).stdout.replacen(",mar1,", ",01-Mar,", 1);
    refuses(&Setup::new().import(list, &[]), &[(2, "different codes")]);
}

#[test]
fn what_only_looks_like_something_else_keeps_its_meaning() {
    let first = |list: &str| links_from(list.replace("URL", TARGET), &[]).remove(0);
    assert_eq!(first("short,long\nbit.ly/3abc,URL\n")["code"], "3abc");
    assert_eq!(first("slug,url,source\n301,URL,newsletter\n")["code"], "301");
    assert_eq!(first("title,code,url\n# 1 seller,a,URL\n")["title"], "# 1 seller");
    let dated = "code,url,created\na,URL,Tue 3/4/2025\nb,URL,Sun 3/30/2025\n";
    assert_eq!(first(dated)["created_at"], "2025-03-04T00:00:00Z");

    let twins = format!("/caf%C3%A9,{TARGET}\n/cafe\u{301},{OTHER_TARGET}\n");
    refuses(&Setup::new().import(twins, &["--on-conflict", "update"]), &[(2, "line 1")]);
}

#[test]
fn refused_rows_import_again_under_the_same_encoding() {
    let (setup, encoding) = (Setup::new(), ["--encoding", "windows-1252"]);
    setup.import(b"code,url\ncaf\xe9,htp://example.com/\n", &[&encoding[..], &["--refused", "again.csv"]].concat());
    setup.import(written(&setup, "again.csv").replace("htp:", "http:"), &encoding).exits(0);
    assert_eq!(codes_of(&exported(&setup).into()), ["café"]);
}
