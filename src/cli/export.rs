//! `waypost export`.

use std::io::{ErrorKind, Write};

use anyhow::Context;
use futures::TryStreamExt;

use crate::manage::{Actor, Manager};
use crate::transfer::{self, ExportQuery};

pub async fn run(query: ExportQuery, manager: &Manager, actor: &Actor) -> anyhow::Result<()> {
    let mut chunks = std::pin::pin!(transfer::export(manager, actor, query).await?);
    while let Some(chunk) = chunks.try_next().await.context("the export is not whole")? {
        match std::io::stdout().write_all(&chunk) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written.context("the export is not whole")?,
        }
    }
    Ok(())
}
