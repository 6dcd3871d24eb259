//! Files of every layout, through to the links that their rows ask for.

use std::io::{Cursor, Write};
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::meaning::Meaning;
use super::read::List;
use super::{ImportError, ImportOptions, Layout};
use crate::fuzz::{site, texts};
use crate::link::Sites;

pub fn lists() -> Vec<Vec<u8>> {
    let mut lists = texts(&[
        "0a,https://a.example/\nb,/b,301\n",
        "0sep=;\r\nSlug;Destination;Created;Clicks;Tags\r\na;\"https://a.example/;\";13/04/2025 1:02 PM;1.234;x, y\r\n",
        "0Title\n\nBitlink\tLong URL\tCustom links\tDate created\nbit.ly/a\t/a\tb.example/b\tMar 3, 2025 10:00 +0100\n",
        "0keyword,url,title,timestamp,clicks\na,/a,&amp;,2025-01-02 03:04:05,7\nA,/b,,1735787045,0\n",
        "0source,target,code,regex\n/a,/b,301,0\nhttps://short.test/c%20d?e,/f,302,1\n",
        "1# rules\n/a /b 301!\n/docs/* https://a.example/:splat\n/c id=:id /d 302 Country=de\n",
        "2short.test/a,https://a.example,301,true,false,true,true\n",
        "3a|/a\nb|/é\n",
        r#"0{"Short":"a","Long":"https://a.example/{{.Path}}","LastEdit":"2025-01-02T03:04:05Z"}"#,
        r#"0{"data":{"links":[{"shortCode":"a","longUrl":"/a","tags":[{"name":"x"}],"meta":{"maxVisits":2}}]}}"#,
        concat!(
            r#"0{"site":"default","code":"a","long_url":"/a","forward_query":true,"has_password":false,"aliases":["b"],"#,
            r#""rules":[{"if":{"country":["DE"]},"long_url":"/de"}],"variants":[{"long_url":"/v","weight":1}]}"#,
            "\n{\"code\":\"c\",\"long_url\":\"/c\",\"expires_at\":\"2030-01-01\"}\n"
        ),
    ]);
    lists.push([b'0'].into_iter().chain("\u{feff}a\t/é\n".encode_utf16().flat_map(u16::to_le_bytes)).collect());
    lists
}

/// The first byte chooses the options.
pub fn text(input: &[u8]) {
    let [choice, content @ ..] = input else { return };
    let options = match choice % 4 {
        0 => ImportOptions::default(),
        1 => ImportOptions { layout: Some(Layout::Netlify), ..Default::default() },
        2 => ImportOptions { layout: Some(Layout::Cloudflare), ..Default::default() },
        _ => ImportOptions { encoding: Some("latin1".into()), tz: Some("Asia/Tokyo".into()), ..Default::default() },
    };
    import(content, &options);
}

pub fn sheets() -> Vec<Vec<u8>> {
    texts(&[concat!(
        r#"<row r="1"><c t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="inlineStr"><is><t>created</t></is></c></row>"#,
        r#"<row><c r="A2" s="2"><v>7</v></c><c t="str"><v>/a</v></c><c s="1"><v>45777.5</v></c></row>"#,
        r#"<row><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c><c t="d"><v>2025-01-02</v></c></row>"#,
    )])
}

/// The input is a sheet's rows, since next to no change of an archive gets past its checksums.
pub fn workbook(rows: &[u8]) {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |kind, target| {
        format!(r#"<Relationships><Relationship Id="r" Type="{RELATION}/{kind}" Target="{target}"/></Relationships>"#)
    };
    let book = format!(r#"<workbook xmlns:r="{RELATION}"><sheets><sheet name="a" r:id="r"/></sheets></workbook>"#);
    let styles = br#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="164"/></cellXfs></styleSheet>"#;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: &[u8]| {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored)).unwrap();
        zip.write_all(content).unwrap();
    };
    add("_rels/.rels", relation("officeDocument", "xl/workbook.xml").as_bytes());
    add("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/a.xml").as_bytes());
    add("xl/workbook.xml", book.as_bytes());
    add("xl/styles.xml", styles);
    add("xl/sharedStrings.xml", b"<sst><si><t>code</t></si><si><t>url</t></si></sst>");
    add("xl/worksheets/a.xml", &[b"<worksheet><sheetData>", rows, b"</sheetData></worksheet>"].concat());
    import(&zip.finish().unwrap().into_inner(), &ImportOptions::default());
}

fn import(content: &[u8], options: &ImportOptions) {
    let mut file = std::fs::File::from(rustix::fs::memfd_create("list", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    file.write_all(content).unwrap();
    let surveyed = List::open(file, options)
        .and_then(|mut list| Ok((Meaning::of(&mut list, Arc::new(Sites::new(site(), [])), options)?, list)));
    let (mut meaning, mut list) = match surveyed {
        Ok(surveyed) => surveyed,
        Err(ImportError::Io(error)) => panic!("a bad file passes for a fault of the server: {error}"),
        Err(refusal) => return is_safe_to_print(&refusal.to_string()),
    };
    let (mut rows, mut line) = (0, 1);
    let second_reading = list.each_row(&mut |row| {
        assert!(row.line >= line || content.starts_with(b"PK"), "line {} follows {line}", row.line);
        (rows, line) = (rows + 1, row.line);
        match meaning.wish(&row) {
            Ok(wish) => assert!(!wish.links.is_empty()),
            Err(reason) => is_safe_to_print(&reason),
        }
        Ok(())
    });
    second_reading.expect("what refuses the whole file must show before any write");
    assert_eq!(rows, meaning.rows);
}

fn is_safe_to_print(message: &str) {
    assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
}
