//! One transaction for many batches of an import, while no other process has the store open.
//!
//! A commit writes every index page that it has touched, and in a large SQLite store each row touches
//! two of its own. Only commits that grow with the store keep the cost of a row from growing with it.

use super::database::{Purpose, Transaction};
use super::{Ledger, Result, Store, Write};

/// A stretch ends when it holds one link in this many. A process that arrives waits for that much to be synced.
const SHARE_OF_LINKS: u64 = 10;

/// Dropping it undoes its writes, and so does an error. This process must make no other write while it is open.
#[derive(Default)]
pub struct Stretch {
    transaction: Option<Box<dyn Transaction>>,
    rows: u64,
}

impl Stretch {
    /// Whether it holds writes that are not on disk.
    pub fn is_open(&self) -> bool {
        self.transaction.is_some()
    }

    pub async fn commit(&mut self) -> Result<()> {
        match std::mem::take(self).transaction {
            Some(transaction) => transaction.commit(Vec::new()).await,
            None => Ok(()),
        }
    }
}

impl Store {
    /// As [`Self::write`], but it may leave the stretch open.
    pub async fn write_in<W: Write>(&self, stretch: &mut Stretch, mut write: W) -> Result<W::Output> {
        let (database, Stretch { transaction, rows }) = (self.database().await?, std::mem::take(stretch));
        let transaction = match transaction {
            Some(transaction) => transaction,
            None if database.is_alone() => database.begin(Purpose::Import).await?,
            None => return self.write(write).await,
        };
        let (mut ledger, rows) = (Ledger::within(transaction).await?, rows + write.rows() as u64);
        let output = ledger.enter(&mut write).await?;
        let is_due = rows * SHARE_OF_LINKS >= ledger.link_count();
        let (mut transaction, statements) = ledger.close();
        transaction.run(statements).await?;
        *stretch = Stretch { transaction: Some(transaction), rows };
        if is_due || !database.is_alone() {
            stretch.commit().await?;
        }
        Ok(output)
    }
}
