//! The saved result of a scan of all keys, from which a node starts.

use super::database::{Lane, Purpose, sql};
use super::{Result, Store};

/// Keeps each statement of a saved survey well within the store's timeout.
const SURVEY_PIECE_BYTES: usize = 2 << 20;

impl Store {
    /// Replaces the saved survey. Its first piece is `header` alone.
    pub async fn save_survey(&self, header: Vec<u8>, body: &[u8]) -> Result<()> {
        let mut transaction = self.begin(Purpose::Exclusive).await?;
        transaction.query(sql!("DELETE FROM waypost_survey")).await?;
        let pieces = std::iter::once(header).chain(body.chunks(SURVEY_PIECE_BYTES).map(<[u8]>::to_vec));
        for (number, data) in (0_i64..).zip(pieces) {
            transaction.query(sql!("INSERT INTO waypost_survey VALUES ($1, $2)", number, data)).await?;
        }
        transaction.commit(Vec::new()).await
    }

    pub async fn survey_header(&self) -> Result<Option<Vec<u8>>> {
        let rows = self.query(Lane::General, sql!("SELECT data FROM waypost_survey WHERE piece = 0")).await?;
        rows.into_iter().next().map(|mut row| row.blob()).transpose()
    }

    /// The header and the body, joined. Empty if none was saved.
    pub async fn survey(&self) -> Result<Vec<u8>> {
        let mut snapshot = self.begin(Purpose::Snapshot).await?;
        let mut whole = Vec::new();
        for number in 0_i64.. {
            let rows = snapshot.query(sql!("SELECT data FROM waypost_survey WHERE piece = $1", number)).await?;
            let Some(mut row) = rows.into_iter().next() else { break };
            whole.extend(row.blob()?);
        }
        snapshot.commit(Vec::new()).await?;
        Ok(whole)
    }
}
