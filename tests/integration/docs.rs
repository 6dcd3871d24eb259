//! The docs say what the program does.

mod commands;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

struct Page {
    path: PathBuf,
    text: String,
}

impl Page {
    fn at(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    fn all() -> Vec<Self> {
        let folders = [PathBuf::from(ROOT), Path::new(ROOT).join("docs")];
        let paths = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|kind| kind == "md")).map(Self::at).collect()
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        let mut headings = self.prose().flat_map(str::lines).filter_map(|line| line.strip_prefix('#'));
        headings.any(|heading| {
            let words = heading.replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
            words.trim().to_lowercase().replace(' ', "-") == anchor
        })
    }
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let mut followed = 0;
    for page in Page::all() {
        let links = page.prose().flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split_once(')'));
        for (link, _) in links.filter(|(link, _)| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = target.exists() && (anchor.is_empty() || Page::at(target).has_anchor(anchor));
            assert!(is_there, "{}: {link}", page.path.display());
            followed += 1;
        }
    }
    assert!(followed > 0);
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::at(Path::new(ROOT).join("README.md"));
    for page in Page::all().iter().filter(|page| page.path != readme.path) {
        let link = format!("]({})", page.path.strip_prefix(ROOT).unwrap().display());
        assert!(readme.text.contains(&link), "the README lacks {link}");
    }
}
