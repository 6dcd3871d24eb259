//! Each module uses only those that the table in `docs/architecture.md` allows it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::ROOT;

#[test]
fn imports_follow_the_table() {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let (table, source) = (table(&page), Path::new(ROOT).join("src"));
    let mut faults = Vec::new();
    for file in files_under(&source) {
        let name = file.strip_prefix(&source).unwrap();
        let path: Vec<&str> = name.to_str().unwrap().trim_end_matches(".rs").split('/').collect();
        if ["lib", "main"].contains(&path[0]) {
            continue;
        }
        let allowed = table.get(path[0]).unwrap_or_else(|| panic!("`{}` is not in the table", path[0]));
        let text = fs::read_to_string(&file).unwrap();
        let forbidden = used(&text, path.len()).filter(|used| *used != path[0] && !allowed.contains(used));
        faults.extend(forbidden.map(|used| format!("src/{} uses `{used}`", name.display())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
    for module in table.keys() {
        assert!(source.join(module).with_extension("rs").exists(), "the table's `{module}` is no module");
    }
}

/// Each module, and all that it may use.
fn table(page: &str) -> BTreeMap<&str, Vec<&str>> {
    fn names(cell: &str) -> Vec<&str> {
        cell.split('`').skip(1).step_by(2).collect()
    }
    let lines = page.lines().skip_while(|line| !line.ends_with("| May use |")).skip(2);
    let rows: Vec<Vec<&str>> = lines.take_while(|line| !line.is_empty()).map(|row| row.split('|').collect()).collect();
    let common = [vec!["config"], names(rows.last().unwrap()[1])].concat();
    let mut table = BTreeMap::new();
    for row in &rows {
        for module in names(row[1]) {
            let allowed = match (module, row[3].trim()) {
                ("link", cell) => names(cell),
                (_, "all") => rows.iter().flat_map(|row| names(row[1])).collect(),
                (_, cell) => [names(cell), common.clone()].concat(),
            };
            table.insert(module, allowed);
        }
    }
    table
}

/// What a file that deep names at the top of the crate. `crate::{..}` gives an empty name, which no row allows.
fn used(text: &str, depth: usize) -> impl Iterator<Item = &str> {
    // Within a module of tests, `super` is the file itself.
    let outside_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let climbs: Vec<&str> = outside_tests.split(&"super::".repeat(depth)).skip(1).collect();
    let rests = text.split("crate::").skip(1).chain(climbs);
    rests.map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap())
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|kind| kind == "rs")).collect()
}
