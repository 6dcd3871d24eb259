//! The files in `conf/`. They are only read, since they name hosts and an authority that are not ours.

#[test]
fn every_example_configuration_is_valid() {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/conf")).unwrap().flatten();
    let files: Vec<_> = entries.filter(|entry| entry.path().extension().is_some_and(|kind| kind == "yaml")).collect();
    assert!(files.len() >= 5);
    for file in files {
        let text = std::fs::read_to_string(file.path()).unwrap();
        if let Err(error) = waypost::Settings::from_yaml(&text) {
            panic!("{}: {error}", file.path().display());
        }
    }
}
