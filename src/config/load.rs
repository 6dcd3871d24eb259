//! Reads YAML and the environment, and gathers every fault in one pass. The only user of `serde_yaml`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_path_to_error::{Path, Segment};
use serde_yaml::{Mapping, Value};

use super::{ConfigError, Settings};

pub fn settings(text: &str, variables: impl Iterator<Item = (String, String)>) -> Result<Settings, ConfigError> {
    let not_yaml = |error| ConfigError::one("not valid YAML", error);
    let mut tree: Value = serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(not_yaml)?;
    tree.apply_merge().map_err(not_yaml)?;
    if tree.is_null() {
        tree = Mapping::new().into();
    }
    let mut variables: Vec<_> = variables.collect();
    // `WAYPOST_STORE` goes before `WAYPOST_STORE__URL`.
    variables.sort();
    for (name, value) in variables {
        overlay(&mut tree, &name, value);
    }
    drop_empty_keys(&mut tree);

    // Serde stops at the first fault, so each faulty key is taken out and the rest read again.
    let mut faults = Vec::new();
    loop {
        match serde_path_to_error::deserialize::<_, Settings>(tree.clone()) {
            Ok(settings) => {
                let explained = |fault: &String| faults.iter().any(|earlier: &String| place(earlier) == place(fault));
                let further: Vec<String> = settings.faults().into_iter().filter(|fault| !explained(fault)).collect();
                faults.extend(further);
                return ConfigError::unless_any(faults).map(|()| settings);
            }
            Err(error) => {
                faults.push(format!(
                    "{}: {}",
                    error.path(),
                    error.inner().to_string().replace("unknown field", "unknown key")
                ));
                if remove(&mut tree, error.path()).is_none() {
                    return Err(ConfigError(faults));
                }
            }
        }
    }
}

fn place(fault: &str) -> Option<&str> {
    fault.split(':').next()
}

fn overlay(tree: &mut Value, variable: &str, text: String) {
    let Some(name) = variable.strip_prefix("WAYPOST_").map(str::to_ascii_lowercase) else { return };
    // Kubernetes injects `WAYPOST_PORT` and the like.
    if !name.split("__").next().is_some_and(is_top_level_key) {
        return;
    }
    let mut place = tree;
    for key in name.split("__") {
        if !place.is_mapping() {
            *place = Mapping::new().into();
        }
        place = &mut place[key];
    }
    *place = match serde_yaml::from_str(&text) {
        Ok(value @ (Value::Bool(_) | Value::Number(_) | Value::Null)) if !text.contains('#') => value,
        Ok(value) if text.starts_with(['[', '{']) => value,
        _ => Value::String(text),
    };
}

fn is_top_level_key(key: &str) -> bool {
    let alone = Mapping::from_iter([(key.into(), Value::Null)]);
    !Settings::deserialize(Value::from(alone)).is_err_and(|error| error.to_string().starts_with("unknown field"))
}

/// A key without a value, such as a section whose lines are all commented out, means its default.
fn drop_empty_keys(tree: &mut Value) {
    let Some(top) = tree.as_mapping_mut() else { return };
    top.retain(|key, value| !(value.is_null() && key.as_str().is_some_and(is_top_level_key)));
}

fn remove(tree: &mut Value, path: &Path) -> Option<Value> {
    let keys: Vec<&str> = path
        .iter()
        .map_while(|segment| match segment {
            Segment::Map { key } => Some(key.as_str()),
            _ => None,
        })
        .collect();
    let (last, parents) = keys.split_last()?;
    parents.iter().try_fold(tree, |place, key| place.get_mut(key))?.as_mapping_mut()?.shift_remove(last)
}

/// A sequence, or one text with commas, as an environment variable would have it.
pub fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Null => Vec::new(),
        Value::Sequence(items) => items,
        // A Postgres URL may hold commas of its own.
        Value::String(text) if !text.starts_with("postgres") => {
            text.split(',').map(|item| item.trim().into()).collect()
        }
        single => vec![single],
    };
    let as_text = |item| match item {
        Value::Number(number) => Value::String(number.to_string()),
        other => other,
    };
    items.into_iter().map(|item| T::deserialize(as_text(item)).map_err(D::Error::custom)).collect()
}

pub fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let found = value.as_str().and_then(|text| text.to_socket_addrs().ok()?.min());
    found.ok_or_else(|| D::Error::custom("expected an address and port, such as 127.0.0.1:8080 or \"[::]:80\""))
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    optional_duration(deserializer)?.ok_or_else(not_a_duration)
}

pub fn optional_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    const SENSIBLE: std::ops::RangeInclusive<Duration> =
        Duration::from_millis(1)..=Duration::from_hours(24 * 366 * 100);
    let value = Value::deserialize(deserializer)?;
    if value.is_null() {
        return Ok(None);
    }
    let parsed = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
    parsed.filter(|duration| SENSIBLE.contains(duration)).map(Some).ok_or_else(not_a_duration)
}

/// For a pause that is off by default, and may be written as `0s`.
pub fn duration_or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match Value::deserialize(deserializer)? {
        value if value == 0 || value == "0s" => Ok(Duration::ZERO),
        value => duration(value).map_err(D::Error::custom),
    }
}

fn not_a_duration<E: serde::de::Error>() -> E {
    E::custom("expected a duration with its unit, from 1ms to 100years, such as 30s, 5m or 90d")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, variables: &[(&str, &str)]) -> Result<Settings, ConfigError> {
        settings(text, variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())))
    }

    #[test]
    fn every_fault_is_named_with_its_key() {
        let text = "lisen: 1\ncache: {memory_mb: many, filter: 1}\nsites: {a: {}}\nupstreams: [ftp://x]";
        let error = load(text, &[]).err().unwrap();
        let places: Vec<_> = error.faults().iter().filter_map(|fault| place(fault)).collect();
        assert_eq!(places, ["lisen", "cache.memory_mb", "cache.filter", "upstreams", "sites.a.public_url"]);
    }

    #[test]
    fn the_environment_wins_and_strangers_are_ignored() {
        let variables = [
            ("WAYPOST_LISTEN", "[::1]:9"),
            ("WAYPOST_CACHE__MEMORY_MB", "7"),
            ("WAYPOST_UPSTREAMS", "http://a:1, http://b:2"),
            ("WAYPOST_PORT", "tcp://10.0.0.1:80"),
            ("WAYPOST_ADMIN_KEY", "secret"),
        ];
        let settings = load("listen: 127.0.0.1:1\ncache:\nredis:", &variables).unwrap();
        assert_eq!(settings.listen.to_string(), "[::1]:9");
        assert_eq!((settings.cache.memory_mb, settings.upstreams.len()), (7, 2));
        assert!(load("", &[("WAYPOST_STORE__URI", "x")]).is_err());
    }
}
