//! A stream as a file that can be read twice, and a file as a stream.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use tokio::sync::Semaphore;

use super::ImportError;

/// About three million links of Waypost's own export. A file on disk may be of any size.
const MAX_BYTES: u64 = 2 << 30;
const CHUNK_BYTES: u64 = 64 * 1024;
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

/// Bounds what uploads under way can take of the disk.
static UPLOADS: Semaphore = Semaphore::const_new(4);

pub fn require_receivable(bytes: u64) -> Result<(), ImportError> {
    let cause = format_args!("a stream may have {} GiB; split it, or name a file on the command line", MAX_BYTES >> 30);
    if bytes > MAX_BYTES { Err(ImportError::too_large(cause)) } else { Ok(()) }
}

/// The file has no name, and is gone once it is closed.
pub async fn receive<E: std::fmt::Display>(chunks: impl Stream<Item = Result<Bytes, E>>) -> Result<File, ImportError> {
    let _turn = UPLOADS.acquire().await;
    let (mut chunks, mut file, mut bytes) = (std::pin::pin!(chunks), tempfile::tempfile()?, 0);
    let cut_short =
        |cause: &dyn std::fmt::Display| ImportError::layout(format_args!("the file did not arrive whole: {cause}"));
    while let Some(chunk) =
        tokio::time::timeout(LONGEST_PAUSE, chunks.next()).await.map_err(|error| cut_short(&error))?
    {
        let chunk = chunk.map_err(|error| cut_short(&error))?;
        bytes += chunk.len() as u64;
        require_receivable(bytes)?;
        crate::busy::with(|| file.write_all(&chunk))?;
    }
    Ok(file)
}

pub fn chunks_of(file: File) -> impl Stream<Item = io::Result<Bytes>> {
    futures::stream::iter(std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        let read = crate::busy::with(|| (&file).take(CHUNK_BYTES).read_to_end(&mut chunk));
        read.map(|length| (length > 0).then(|| chunk.into())).transpose()
    }))
}
