//! `.xlsx` files.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

const DATE: u8 = 1;
const THREE_DIGITS: u8 = 2;
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="164" applyNumberFormat="1"/></cellXfs></styleSheet>"#;
const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

pub fn text(text: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)
}

fn number(value: f64, style: u8) -> String {
    format!(r#"<c s="{style}"><v>{value}</v></c>"#)
}

/// Each sheet is its rows, and each row its cells. `shared` is the list of shared texts.
pub fn workbook(sheets: &[Vec<Vec<String>>], shared: &str) -> Vec<u8> {
    let each = |entry: fn(usize) -> String| (1..=sheets.len()).map(entry).collect::<String>();
    let names = each(|n| format!(r#"<sheet name="Sheet{n}" sheetId="{n}" r:id="r{n}"/>"#));
    let places =
        each(|n| format!(r#"<Relationship Id="r{n}" Type="{RELATION}/worksheet" Target="worksheets/{n}.xml"/>"#));
    let root = format!(r#"<Relationship Id="r" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/>"#);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: String| {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    };
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{names}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{places}</Relationships>"));
    add("xl/styles.xml", STYLES.to_owned());
    add("xl/sharedStrings.xml", format!("<sst>{shared}</sst>"));
    for (n, rows) in (1..).zip(sheets) {
        let rows: String = rows.iter().map(|cells| format!("<row>{}</row>", cells.concat())).collect();
        add(&format!("xl/worksheets/{n}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_workbook_is_read_as_it_shows() {
    let (setup, shared_target) = (Setup::new(), r#"<c t="s"><v>0</v></c>"#.to_owned());
    let rows = vec![
        vec![text("Spring links")],
        vec![],
        ["Slug", "Destination", "Created", "Clicks"].map(text).into(),
        vec![text("1E5"), shared_target.clone(), number(45777.5, DATE), number(1234.0, 0)],
        vec![number(7.0, THREE_DIGITS), shared_target.clone()],
        vec![number(45717.0, DATE), shared_target],
    ];
    let file = workbook(&[vec![vec![text("Notes")]], rows], &format!("<si><t>{TARGET}</t></si>"));
    refuses(&setup.import(file, &["--refused", "again.csv"]), &[(6, "made a date or a number of the code")]);
    has_fields(
        &setup.show("1E5"),
        json!({"long_url": TARGET, "created_at": "2025-04-30T12:00:00Z", "click_count": 1234}),
    );
    assert_eq!(setup.show("007")["long_url"], TARGET);
    assert!(written(&setup, "again.csv").contains("Slug,Destination,Created,Clicks\n2025-03-01"));
}

#[test]
fn of_several_sheets_with_links_one_must_be_named() {
    let (setup, file) = (Setup::new(), workbook(&["a", "b"].map(|code| vec![vec![text(code), text(TARGET)]]), ""));
    setup.import(&file, &[]).exits(1).mentions("`Sheet1`, `Sheet2`").mentions("--sheet");
    setup.import(&file, &["--sheet", "sheet2"]).exits(0);
    assert_eq!(codes_of(&exported(&setup).into()), ["b"]);
}

#[test]
fn what_is_no_workbook_is_named() {
    let setup = Setup::new();
    setup.import(&workbook(&[vec![]], "")[..200], &[]).exits(1).mentions("not a readable .xlsx");
    setup.import(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", &[]).exits(1).mentions(".xls ");
}

#[test]
fn an_error_of_a_parser_brings_no_control_character_to_the_terminal() {
    let setup = Setup::new();
    let broken = workbook(&[vec![vec!["</></></></c\x1b[2J>".to_owned()]]], "");
    setup.import(broken, &[]).exits(1).mentions("c\u{fffd}[2J");
    let unknown_field = r#"{"code": "a", "long_url": "/b", "rules": [{"\u001b[2J": 1}]}"#;
    refuses(&setup.import(unknown_field, &[]), &[(1, "unknown field `\u{fffd}[2J`")]);
}
