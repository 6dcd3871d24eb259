//! Runs the commands that the pages show. Each page has a node of its own, in place of the default addresses.

use super::*;
use crate::import::workbooks::{text, workbook};

/// The ways in which a page calls the binary.
const SPELLINGS: [&str; 5] = [
    "cargo run --release --",
    "cargo run --release",
    "target/release/waypost",
    "sudo -u waypost waypost -c /etc/waypost/waypost.yaml",
    "waypost",
];
/// These build, install or test it.
const TOOLS: [&str; 8] =
    ["benches/run", "cargo", "conf/debian/build", "docker", "npm", "sudo", "tests/fuzz/run", "tests/run"];
const ADMIN: &str = "http://127.0.0.1:8081";
const EDGE: &str = "http://127.0.0.1:8080";
const SITE: &str = "http://127.0.0.1:3000";

#[test]
fn the_commands_that_the_pages_show_work() {
    let mut pages = 0;
    for page in Page::all() {
        let script = page.blocks("sh").collect::<String>().replace("\\\n", "");
        let lines: Vec<String> = script.lines().filter_map(runnable).collect();
        if !lines.is_empty() {
            eprintln!("{}", page.path.display());
            follow(&lines);
            pages += 1;
        }
    }
    assert!(pages > 0);
}

#[test]
fn the_page_on_the_command_line_has_every_command() {
    let page = Page::at(Path::new(ROOT).join("docs/command-line.md"));
    let help = Setup::new().run_bare(&["--help"]).exits(0).stdout;
    let list = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
    for command in list.lines().filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        assert!(page.text.contains(&format!("`{command}")), "`{command}` is missing");
    }
}

/// The line for a shell in which `$0` is the binary, unless it is a tool's.
fn runnable(line: &str) -> Option<String> {
    if let Some(arguments) = SPELLINGS.iter().find_map(|spelling| line.strip_prefix(spelling)) {
        return Some(format!("exec \"$0\"{arguments}"));
    }
    let program = line.split_whitespace().find(|word| !word.contains('='))?;
    if program == "curl" {
        assert!(line.contains(ADMIN) || line.contains(EDGE), "this would leave the machine: {line}");
        return Some(line.replacen("curl", "curl --fail-with-body", 1));
    }
    assert!(TOOLS.contains(&program), "no test knows how to run: {line}");
    None
}

fn follow(lines: &[String]) {
    let site = MockSite::with_pages(&["/page"]);
    let mut node = furnished().start();
    for code in ["menu", "summer", "autumn"] {
        node.api.link(code, TARGET);
    }
    for line in lines {
        eprintln!("  {line}");
        let line = line.replace(ADMIN, &node.api.url()).replace(EDGE, &node.url()).replace(SITE, &site.url());
        let line = format!("KEY={}; {line}", node.api.key);
        let command = line.split_once("\"$0\"").map(|(_, rest)| rest.split_whitespace().next().unwrap_or("#"));
        if line.contains("--upgrade") {
            let mut old = node.process;
            node = node.setup.start_by(&line);
            assert!(old.exit().success());
        } else if matches!(command, Some("serve" | "#")) {
            node = node.stop().start_by(&line);
        } else {
            node.setup.shell(&line).exits(0);
            node.catch_up();
        }
        node.visit("/menu").leads_to(TARGET);
    }
}

/// With the site and the files that the examples speak of.
fn furnished() -> Setup {
    let setup = Setup::new().on_fixed_ports().env("WAYPOST_CONFIG", "waypost.yaml");
    let rows = [["Kurz", "Ziel", "Notiz"], ["plan", TARGET, "alt"]].map(|row| row.map(text).to_vec());
    setup.file("links.xlsx", workbook(&[rows.to_vec()], ""));
    setup.file("links.csv", format!("code,url\nflyer,{TARGET}\n"));
    setup.yaml("sites: {short: {public_url: 'https://exa.mp'}}")
}
