//! One write transaction. Reads are fetched together and remembered, writes are kept in memory
//! until the commit, and each read sees the writes before it.

use std::collections::BTreeMap;
use std::mem::take;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::database::{Insert, Lane, Purpose, Statement, Transaction, only_row, sql};
use super::links::{ALL_COLUMNS, COLUMNS, flags, json, select_by_keys};
use super::{Counts, MAX_ROWS_PER_COMMIT, Result, Stamp, Store, StoreError, Stored, Subject, Write, now, search};
use crate::link::{Code, Key, Link, LinkId};

pub struct Ledger {
    transaction: Box<dyn Transaction>,
    now: Timestamp,
    stamp: Stamp,
    last_link_id: LinkId,
    link_count: i64,
    code_counter: i64,
    code_secret: [u8; 32],

    wanted_keys: HashSet<Key>,
    wanted_fingerprints: Vec<i64>,
    wanted_receipts: Vec<String>,
    links: HashMap<Key, Vec<Stored>>,
    reusable: HashMap<i64, Option<Stored>>,
    receipts: HashMap<String, String>,

    /// Rows of the store that are replaced, and the links that will be written.
    replaced: Vec<LinkId>,
    changed: BTreeMap<LinkId, Key>,
    history: Insert,
    new_receipts: Insert,
    totals: Insert,
    uses: Insert,
}

impl Ledger {
    pub(super) async fn open(store: &Store, rows: usize) -> Result<Self> {
        let purpose = if rows > MAX_ROWS_PER_COMMIT { Purpose::Import } else { Purpose::Write };
        Self::within(store.begin(purpose).await?).await
    }

    pub(super) async fn within(mut transaction: Box<dyn Transaction>) -> Result<Self> {
        let lock = sql!("SELECT stamp, last_link_id, links, code_counter, code_secret FROM waypost_head FOR UPDATE");
        let mut head = only_row(transaction.query(lock).await?)?;
        Ok(Self {
            transaction,
            now: now(),
            stamp: Stamp(head.int()?),
            last_link_id: head.int()?,
            link_count: head.int()?,
            code_counter: head.int()?,
            code_secret: head.blob()?.try_into().map_err(|_| StoreError::damaged("the code secret is not 32 bytes"))?,
            wanted_keys: HashSet::default(),
            wanted_fingerprints: Vec::new(),
            wanted_receipts: Vec::new(),
            links: HashMap::default(),
            reusable: HashMap::default(),
            receipts: HashMap::default(),
            replaced: Vec::new(),
            changed: BTreeMap::new(),
            history: Insert::new("waypost_history", "stamp, changed_at, link_id, flags, key, actor, previous"),
            new_receipts: Insert::new("waypost_receipts", "name, created_at, receipt"),
            totals: Insert::new("waypost_totals", "subject, people, bots"),
            uses: Insert::new("waypost_uses", "link_id, uses"),
        })
    }

    /// Makes a write that shares the ledger with no other.
    pub(super) async fn enter<W: Write>(&mut self, write: &mut W) -> Result<W::Output> {
        write.prepare(self);
        self.load().await?;
        write.apply(self).await
    }

    pub(super) fn link_count(&self) -> u64 {
        self.link_count.unsigned_abs()
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn want_links(&mut self, key: Key) {
        if !self.links.contains_key(&key) {
            self.wanted_keys.insert(key);
        }
    }

    pub fn want_reusable(&mut self, fingerprint: i64) {
        self.wanted_fingerprints.push(fingerprint);
    }

    pub fn want_receipt(&mut self, name: &str) {
        self.wanted_receipts.push(name.to_owned());
    }

    /// Fetches everything that is wanted, in one round trip or none.
    pub async fn load(&mut self) -> Result<()> {
        let (keys, fingerprints) = (take(&mut self.wanted_keys), take(&mut self.wanted_fingerprints));
        let receipts = take(&mut self.wanted_receipts);
        let (has_keys, has_fingerprints) = (!keys.is_empty(), !fingerprints.is_empty());
        self.reusable.extend(fingerprints.iter().map(|&fingerprint| (fingerprint, None)));
        let statements: Vec<Statement> = [
            has_keys.then(|| select_by_keys(&keys)),
            has_fingerprints.then(|| select_reusable(fingerprints, self.now)),
            (!receipts.is_empty()).then(|| select_receipts(receipts)),
        ]
        .into_iter()
        .flatten()
        .collect();
        if statements.is_empty() {
            return Ok(());
        }

        let mut results = self.transaction.run(statements).await?.into_iter();
        let mut next_if = |was_asked: bool| was_asked.then(|| results.next()).flatten().unwrap_or_default();
        self.links.extend(keys.into_iter().map(|key| (key, Vec::new())));
        for stored in Stored::read_all(next_if(has_keys))? {
            self.links.entry(stored.link.key()).or_default().push(stored);
        }
        for stored in Stored::read_all(next_if(has_fingerprints))? {
            self.reusable.insert(stored.fingerprint, Some(stored));
        }
        for mut row in next_if(true) {
            self.receipts.insert(row.text()?, row.text()?);
        }
        Ok(())
    }

    /// The links and tombstones of a key, fetched now if they were not wanted before.
    pub async fn links_at(&mut self, key: &Key) -> Result<&[Stored]> {
        if !self.links.contains_key(key) {
            self.want_links(key.clone());
            self.load().await?;
        }
        Ok(self.loaded(key))
    }

    /// As [`Self::links_at`], for a key that is known to have been fetched.
    pub fn loaded(&self, key: &Key) -> &[Stored] {
        &self.links[key]
    }

    pub async fn link(&mut self, key: &Key, code: &Code) -> Result<Option<&Stored>> {
        Ok(self.links_at(key).await?.iter().find(|stored| stored.link.code == *code))
    }

    /// Some of the links whose keys lie under this one, as they were before this transaction.
    pub async fn links_under(&mut self, parent: &Key, limit: usize) -> Result<Vec<Stored>> {
        let text =
            format!("SELECT {COLUMNS} FROM waypost_links l WHERE l.key >= $1 AND l.key < $2 ORDER BY l.key LIMIT $3");
        // `0` follows `/`.
        let [first, beyond] = ['/', '0'].map(|end| format!("{}{end}", parent.as_str().trim_end_matches('/')));
        Stored::read_all(self.transaction.query(sql!(text, first, beyond, limit as i64)).await?)
    }

    /// The oldest unexpired link with a fingerprint that was wanted.
    pub fn reusable(&self, fingerprint: i64) -> Option<&Stored> {
        self.reusable.get(&fingerprint)?.as_ref()
    }

    pub fn receipt(&self, name: &str) -> Option<&str> {
        self.receipts.get(name).map(String::as_str)
    }

    pub fn put_receipt(&mut self, name: &str, receipt: String) {
        self.new_receipts.push([name.into(), self.now.as_microsecond().into(), receipt.as_str().into()]);
        self.receipts.insert(name.to_owned(), receipt);
    }

    /// What a new link has counted elsewhere.
    pub fn put_counts(&mut self, link_id: LinkId, clicks: Counts, uses: u64) {
        if clicks != Counts::default() {
            self.totals.push(
                [Subject::link(link_id).0, clicks.people.cast_signed(), clicks.bots.cast_signed()].map(Into::into),
            );
        }
        if uses > 0 {
            self.uses.push([link_id, uses.cast_signed()].map(Into::into));
        }
    }

    /// Ids follow the clock, so that clicks on a link that a restore lost never go to another.
    pub fn new_link_id(&mut self) -> LinkId {
        self.last_link_id = self.now.as_microsecond().max(self.last_link_id + 1);
        self.last_link_id
    }

    /// A number that no committed transaction has had, on any node.
    pub fn next_code_number(&mut self) -> u64 {
        self.code_counter += 1;
        (self.code_counter - 1).unsigned_abs()
    }

    pub fn code_secret(&self) -> &[u8; 32] {
        &self.code_secret
    }

    /// Writes a link in place of any with the same code, whose state goes into the history.
    pub async fn put(&mut self, link: Link, fingerprint: i64, actor: &str) -> Result<Stored> {
        self.replace(link, fingerprint, actor, json).await
    }

    /// As [`Self::put`], but the history keeps nothing of the earlier state.
    pub async fn erase(&mut self, tombstone: Link, actor: &str) -> Result<Stored> {
        self.replace(tombstone, 0, actor, |_| String::new()).await
    }

    async fn replace(
        &mut self,
        link: Link,
        fingerprint: i64,
        actor: &str,
        keep: fn(&Stored) -> String,
    ) -> Result<Stored> {
        let key = link.key();
        self.links_at(&key).await?;
        self.stamp = self.stamp.next();
        let stored = Stored { link, stamp: self.stamp, fingerprint };

        let siblings = self.links.entry(key.clone()).or_default();
        let position = siblings.iter().position(|sibling| sibling.link.code == stored.link.code);
        let previous = position.map(|position| siblings.swap_remove(position));
        // Nearly always the only one, and a list would otherwise make room for four.
        siblings.reserve_exact(1);
        siblings.push(stored.clone());
        match &previous {
            Some(previous) => {
                if self.changed.remove(&previous.link.id).is_none() {
                    self.replaced.push(previous.link.id);
                }
                if let Some(offer) = self.reusable.get_mut(&previous.fingerprint) {
                    offer.take_if(|offered| offered.link.id == previous.link.id);
                }
            }
            None => self.link_count += 1,
        }
        if let Some(offer) = self.reusable.get_mut(&fingerprint) {
            offer.get_or_insert_with(|| stored.clone());
        }

        self.history.push([
            self.stamp.0.into(),
            self.now.as_microsecond().into(),
            stored.link.id.into(),
            flags(&stored.link).into(),
            key.as_str().into(),
            actor.into(),
            previous.as_ref().map(keep).unwrap_or_default().into(),
        ]);
        self.changed.insert(stored.link.id, key);
        Ok(stored)
    }

    /// The transaction, and the statements that it has yet to run.
    pub(super) fn close(mut self) -> (Box<dyn Transaction>, Vec<Statement>) {
        let mut statements = Vec::new();
        if !self.replaced.is_empty() {
            statements.push(search::outdate(self.replaced.clone(), self.stamp));
            statements.push(sql!("DELETE FROM waypost_tags WHERE link_id = ANY($1)", self.replaced.clone()));
            statements.push(sql!("DELETE FROM waypost_links WHERE id = ANY($1)", self.replaced));
        }
        if !self.changed.is_empty() {
            statements.push(sql!(
                "UPDATE waypost_head SET stamp = $1, last_link_id = $2, links = $3, code_counter = $4",
                self.stamp.0,
                self.last_link_id,
                self.link_count,
                self.code_counter,
            ));
        }
        let mut links = Insert::new("waypost_links", ALL_COLUMNS);
        let mut tags = Insert::new("waypost_tags", "tag, created_at, link_id");
        for (id, key) in self.changed {
            let siblings = self.links.get_mut(&key).into_iter();
            for stored in siblings.flat_map(|siblings| siblings.extract_if(.., |stored| stored.link.id == id)) {
                stored.write(&key, &mut links, &mut tags);
            }
        }
        let inserts = [links, tags, self.history, self.new_receipts, self.totals, self.uses];
        statements.extend(inserts.into_iter().filter_map(|insert| insert.statement("")));
        (self.transaction, statements)
    }
}

impl Store {
    pub async fn receipt(&self, name: &str) -> Result<Option<String>> {
        let rows = self.query(Lane::General, select_receipts(vec![name.to_owned()])).await?;
        rows.into_iter().next().map(|mut row| row.text().and_then(|_name| row.text())).transpose()
    }
}

fn select_receipts(names: Vec<String>) -> Statement {
    sql!("SELECT name, receipt FROM waypost_receipts WHERE name = ANY($1)", names)
}

fn select_reusable(fingerprints: Vec<i64>, now: Timestamp) -> Statement {
    let text = format!(
        "SELECT {COLUMNS} FROM waypost_links l WHERE l.id IN (
             SELECT min(id) FROM waypost_links
             WHERE fingerprint = ANY($1) AND fingerprint <> 0 AND (expires_at = 0 OR expires_at > $2)
             GROUP BY fingerprint)"
    );
    sql!(text, fingerprints, now.as_microsecond())
}
