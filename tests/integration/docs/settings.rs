//! Holds `conf/waypost.yaml`, and the YAML on the pages, to the settings that the code takes.

use std::collections::{BTreeMap, BTreeSet};

use waypost::Settings;

use super::*;

const REFERENCE: &str = include_str!("../../../conf/waypost.yaml");

#[test]
fn the_reference_shows_the_defaults() {
    let defaults = Settings::default();
    for (key, value) in serde_yaml::from_str::<BTreeMap<String, Value>>(REFERENCE).unwrap() {
        let shown = Settings::from_yaml(&json!({&key: value}).to_string()).unwrap();
        assert!(shown == defaults, "`{key}` is not shown with its defaults");
    }
}

#[test]
fn the_reference_has_every_key_and_no_other() {
    let (shown, mut taken) = (shown_keys(), Vec::new());
    find_sections("", &Value::clone, &mut taken);
    assert!(taken.iter().any(|(place, _)| place == "admin.oidc.roles."), "the search must reach into lists");

    for (place, keys) in &taken {
        // A form that stands in several places, such as a certificate's, is explained in one.
        let places = || taken.iter().filter(|(_, others)| others == keys).map(|(place, _)| place);
        for key in keys {
            assert!(places().any(|place| shown.contains(&format!("{place}{key}"))), "`{place}{key}` is missing");
        }
    }
    let taken: BTreeSet<String> =
        taken.iter().flat_map(|(place, keys)| keys.iter().map(move |key| format!("{place}{key}"))).collect();
    // The keys under `sites` are names.
    for key in shown.iter().filter(|key| !key.starts_with("sites.")) {
        assert!(taken.contains(key), "`{key}` is no setting");
    }
}

#[test]
fn the_yaml_on_the_pages_is_valid() {
    let secret = format!("whsec_{}", "A".repeat(24));
    let mut read = 0;
    for page in Page::all() {
        for block in page.blocks("yaml") {
            let text = block.replace("whsec_...", &secret) + "sites: {short: {public_url: 'https://exa.mp'}}";
            assert_eq!(Settings::from_yaml(&text).err().map(|it| it.to_string()), None, "{}", page.path.display());
            read += 1;
        }
    }
    assert!(read > 0);
}

/// Gathers each section's place and keys from the fault for an unknown key, which lists the known ones.
fn find_sections(place: &str, within: &dyn Fn(&Value) -> Value, found: &mut Vec<(String, Vec<String>)>) {
    let Err(fault) = Settings::from_yaml(&within(&json!({"?": 1})).to_string()) else { return };
    let fault = fault.to_string();
    let Some(list) = fault.lines().find_map(|line| Some(line.split_once("unknown key `?`")?.1)) else { return };
    let keys: Vec<String> = list.split('`').skip(1).step_by(2).map(String::from).collect();
    for key in &keys {
        let place = format!("{place}{key}.");
        find_sections(&place, &|value| within(&json!({key: value})), found);
        find_sections(&place, &|value| within(&json!({key: [value]})), found);
    }
    found.push((place.to_owned(), keys));
}

/// Every key with its place, on the lines that are commented out too.
fn shown_keys() -> BTreeSet<String> {
    let (mut keys, mut parents) = (BTreeSet::new(), Vec::<String>::new());
    for line in REFERENCE.lines() {
        let line = if line.trim_start().starts_with('#') { line.replacen("# ", "", 1) } else { line.to_owned() };
        let text = line.trim_start();
        let name = text.split_once(':').map(|(name, _)| name);
        let name = name.filter(|name| name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_')));
        if name.is_some() || text.starts_with("- {") {
            parents.truncate((line.len() - text.len()) / 2);
            add_keys(&parents.concat(), &serde_yaml::from_str(text).unwrap(), &mut keys);
            parents.extend(name.map(|name| format!("{name}.")));
        }
    }
    keys
}

fn add_keys(place: &str, value: &Value, keys: &mut BTreeSet<String>) {
    for item in value.as_array().into_iter().flatten() {
        add_keys(place, item, keys);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        keys.insert(format!("{place}{key}"));
        add_keys(&format!("{place}{key}."), value, keys);
    }
}
