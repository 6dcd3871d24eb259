//! The rows of a file in batches, each as large as one commit should be.
//!
//! A commit writes every index page that it touches, and codes are scattered. In a large SQLite store, a thousand
//! rows touch two thousand pages, and sixteen thousand only seven times as many. So commits grow, for as long as
//! they keep other writers waiting only briefly.

use std::io;
use std::mem::replace;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use super::ImportError;
use crate::manage::{ImportedLink, MAX_ROWS_PER_COMMIT};
use crate::transfer::meaning::Meaning;
use crate::transfer::read::List;
use crate::transfer::row::Row;

const LONGEST_COMMIT: Duration = Duration::from_millis(500);
/// Where batches share a commit, a larger one would only push its own pages out of the cache.
const PIECES_IN_A_STRETCH: usize = 4;
/// Also of what is read ahead.
const MAX_BATCH_BYTES: usize = 8 << 20;

pub struct Batch {
    pub rows: Vec<(Row, Result<Asked, String>)>,
    pub links: Vec<ImportedLink>,
    bytes: usize,
}

pub struct Asked {
    /// How many of the batch's links are this row's.
    pub links: usize,
    pub is_repeat: bool,
    pub lacks_password: bool,
}

pub struct Batches {
    pieces: mpsc::Receiver<Batch>,
    reading: JoinHandle<Result<(), ImportError>>,
    pieces_per_batch: usize,
    most_pieces: usize,
}

impl Batches {
    pub fn read(list: List, meaning: Meaning, most_rows: usize) -> Self {
        // The next batch is read while a commit waits for the disk.
        let most_pieces = most_rows / MAX_ROWS_PER_COMMIT;
        let (sender, pieces) = mpsc::channel(most_pieces);
        let reading = spawn_blocking(move || read_pieces(list, meaning, &sender));
        Self { pieces, reading, pieces_per_batch: 1, most_pieces }
    }

    pub async fn next(&mut self) -> Option<Batch> {
        let mut batch = self.pieces.recv().await?;
        let more = (self.pieces_per_batch - 1) * batch.rows.len();
        batch.rows.reserve_exact(more);
        batch.links.reserve_exact(more);
        for _ in 1..self.pieces_per_batch {
            let Some(piece) = self.pieces.recv().await else { break };
            batch.rows.extend(piece.rows);
            batch.links.extend(piece.links);
            batch.bytes += piece.bytes;
            if batch.bytes > MAX_BATCH_BYTES {
                break;
            }
        }
        Some(batch)
    }

    /// Sizes the next batch by how long the last one took.
    pub fn adapt(&mut self, took: Duration, is_in_a_stretch: bool) {
        let most_pieces = if is_in_a_stretch { PIECES_IN_A_STRETCH } else { self.most_pieces };
        let growth = LONGEST_COMMIT.div_duration_f64(took).min(2.0);
        self.pieces_per_batch = ((self.pieces_per_batch as f64 * growth) as usize).clamp(1, most_pieces);
    }

    /// Fails if the file was not read to its end.
    pub async fn end(self) -> Result<(), ImportError> {
        self.reading.await.map_err(io::Error::other)?
    }
}

fn read_pieces(mut list: List, mut meaning: Meaning, pieces: &mpsc::Sender<Batch>) -> Result<(), ImportError> {
    let send = |piece| pieces.blocking_send(piece).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    let new_piece = || Batch {
        rows: Vec::with_capacity(MAX_ROWS_PER_COMMIT),
        links: Vec::with_capacity(MAX_ROWS_PER_COMMIT),
        bytes: 0,
    };
    let mut piece = new_piece();
    list.each_row(&mut |row| {
        let wish = meaning.wish(&row);
        let links = wish.as_ref().map_or(0, |wish| wish.links.len());
        let count = piece.rows.len().max(piece.links.len()) + links.max(1);
        if count > MAX_ROWS_PER_COMMIT || piece.bytes > MAX_BATCH_BYTES / pieces.max_capacity() {
            send(replace(&mut piece, new_piece()))?;
        }
        let asked = wish.map(|wish| {
            let lacks_password = wish.links.iter().any(|link| link.past.lacks_password());
            piece.links.extend(wish.links);
            Asked { links, is_repeat: wish.is_repeat, lacks_password }
        });
        piece.bytes += row.weight();
        piece.rows.push((row, asked));
        Ok(())
    })?;
    Ok(send(piece)?)
}
