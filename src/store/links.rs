//! Links as rows.

use serde::{Deserialize, Serialize};

use super::database::{Insert, Lane, Row, Rows, Statement, Value, sql};
use super::{Result, Stamp, Store, StoreError, time};
use crate::link::{Code, Key, Link, LinkId, Options, Target};

pub const DELETED: i64 = 1;
const GENERATED: i64 = 2;
pub const PREFIX: i64 = 4;
const COPY: i64 = 8;
pub const DISABLED: i64 = 16;

/// Links with either are in no list of live links. Conditions on flags are spelt as the indexes spell them.
pub const UNLISTED: i64 = DELETED | COPY;

/// What [`Stored::read`] takes from `waypost_links l`.
pub const COLUMNS: &str =
    "l.id, l.stamp, l.created_at, l.updated_at, l.fingerprint, l.flags, l.site, l.code, l.owner, l.long_url, l.options";

pub const ALL_COLUMNS: &str = "id, stamp, created_at, updated_at, starts_at, expires_at, fingerprint, flags, key, site, code, owner, long_url, options, words";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    pub link: Link,
    /// Of its last change.
    pub stamp: Stamp,
    /// Equal for links that may stand in for each other, and 0 for one that may not.
    pub fingerprint: i64,
}

impl Stored {
    pub(super) fn read(row: &mut Row) -> Result<Self> {
        let (id, stamp) = (row.int()?, Stamp(row.int()?));
        let (created_at, updated_at) = (time(row.int()?)?, time(row.int()?)?);
        let (fingerprint, flags) = (row.int()?, row.int()?);
        let link = Link {
            id,
            created_at,
            updated_at,
            deleted: flags & DELETED != 0,
            generated: flags & GENERATED != 0,
            site: row.text()?,
            code: Code::trusted(row.text()?),
            owner: row.text()?,
            long_url: Target::trusted(row.text()?),
            options: serde_json::from_str::<Options>(&row.text()?).map_err(StoreError::damaged)?,
        };
        Ok(Self { link, stamp, fingerprint })
    }

    pub(super) fn read_all(rows: Rows) -> Result<Vec<Self>> {
        rows.into_iter().map(|mut row| Self::read(&mut row)).collect()
    }

    pub(super) fn write(self, key: &Key, links: &mut Insert, tags: &mut Insert) {
        let Self { link, stamp, fingerprint } = self;
        let (options, flags) = (&link.options, flags(&link));
        let created_at = link.created_at.as_microsecond();
        let [starts_at, expires_at] = [options.starts_at, options.expires_at]
            .map(|time| time.filter(|_| !link.deleted).map_or(0, |time| time.as_microsecond().max(1)));
        let mut words = link.code.as_str().to_owned();
        words.extend(options.title.iter().chain(&options.tags).flat_map(|text| ["\n", text]));
        words.extend(options.aliases.iter().flat_map(|alias| ["\n", alias.as_str()]));

        let mut tag_keys: Vec<String> = options.tags.iter().map(|tag| tag_key(&link.site, tag)).collect();
        tag_keys.sort();
        tag_keys.dedup();
        for tag in tag_keys.into_iter().filter(|_| flags & UNLISTED == 0) {
            tags.push([tag.into(), created_at.into(), link.id.into()]);
        }

        let numbers =
            [link.id, stamp.0, created_at, link.updated_at.as_microsecond(), starts_at, expires_at, fingerprint, flags];
        let texts = [
            key.as_str().to_owned(),
            link.site,
            link.code.as_str().to_owned(),
            link.owner,
            link.long_url.as_str().to_owned(),
            json(options),
            words.to_lowercase(),
        ];
        links.push(numbers.map(Value::Int).into_iter().chain(texts.map(Value::Text)));
    }
}

pub fn flags(link: &Link) -> i64 {
    let flag = |is_set, flag| if is_set { flag } else { 0 };
    flag(link.deleted, DELETED)
        | flag(link.generated, GENERATED)
        | flag(link.options.prefix, PREFIX)
        | flag(link.options.copy_of.is_some(), COPY)
        | flag(link.options.disabled, DISABLED)
}

pub fn tag_key(site: &str, tag: &str) -> String {
    format!("{site}/{}", tag.to_lowercase())
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("links always serialise")
}

pub fn key_list<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<String> {
    keys.into_iter().map(|key| key.as_str().to_owned()).collect()
}

pub fn select_by_ids(ids: Vec<LinkId>) -> Statement {
    sql!(format!("SELECT {COLUMNS} FROM waypost_links l WHERE l.id = ANY($1)"), ids)
}

pub fn select_by_keys<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Statement {
    sql!(format!("SELECT {COLUMNS} FROM waypost_links l WHERE l.key = ANY($1)"), key_list(keys))
}

impl Store {
    pub async fn links_by_id(&self, ids: Vec<LinkId>) -> Result<Vec<Stored>> {
        Stored::read_all(self.query(Lane::General, select_by_ids(ids)).await?)
    }

    /// Every link and tombstone of these keys, from the primary.
    pub async fn links_at(&self, keys: &[Key]) -> Result<Vec<Stored>> {
        Stored::read_all(self.query(Lane::General, select_by_keys(keys)).await?)
    }
}
