//! Oversized input is refused, and never held whole.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::workbooks::{text, workbook};
use super::*;

const MIB: usize = 1 << 20;

#[test]
fn a_long_line_refuses_its_row_in_less_memory_than_it_has() {
    let setup = Setup::new();
    let file = File::create(setup.path("list.csv")).unwrap();
    file.write_all_at(format!("code,url\na,{TARGET}\n").as_bytes(), 0).unwrap();
    file.write_all_at(format!("\nb,{TARGET}\n").as_bytes(), 128 * MIB as u64).unwrap();
    let run = setup.shell("/usr/bin/time -q -f %M -o peak \"$0\" import list.csv --json --config waypost.yaml");
    refuses(&run, &[(3, "more than 2 MiB")]);
    assert_eq!(run.json()["created"], 2);
    assert!(written(&setup, "peak").trim().parse::<usize>().unwrap() * 1024 < 100 * MIB);
}

#[test]
fn an_oversized_cell_or_workbook_is_refused() {
    let (setup, long) = (Setup::new(), "x".repeat(3 * MIB));
    refuses(
        &setup.import(format!("code,url\na,{TARGET}\nb,{TARGET}{}\n", ",x".repeat(2000)), &[]),
        &[(3, "1000 cells")],
    );
    setup.import(json!([{"code": "a", "url": long}]).to_string(), &[]).exits(1).mentions("more than 2 MiB");
    setup.import(workbook(&[vec![vec![text("a"), text(&long)]]], ""), &[]).exits(1).mentions("one cell is over 2 MiB");

    // The directory at the end says how large each part is unpacked, 24 bytes into its entry.
    let mut file = workbook(&[vec![vec![text("a"), text(TARGET)]]], "");
    let entry = file.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    for (size, cause) in [(2 << 30, "too large"), (10_u32, "not a readable")] {
        file[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        setup.import(&file, &[]).exits(1).mentions(cause);
    }
}
