//! Connections to one SQLite file, opened as they are needed.

use std::cell::Cell;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::{Result, StoreError};

/// SQLite's own back-off grows to 100 ms, and would miss the short gaps that an import leaves.
const LOCK_POLL: Duration = Duration::from_micros(250);

/// Longer than the small writes between two commits of an import take.
pub const KEEP_ROOM: Duration = Duration::from_secs(2);

const PAGE_BYTES: u64 = 4096;

thread_local! {
    /// SQLite's busy handler is a plain function, so its deadline travels with the thread.
    static LOCK_DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

pub struct Pool {
    path: PathBuf,
    size: usize,
    timeout: Duration,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<Open>>,
    file: OnceLock<&'static File>,
}

struct Open {
    connection: Connection,
    room: Room,
    /// When a lease last needed all of it.
    needed_at: Instant,
}

/// What a connection may use while it is leased.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Room {
    pub cache_mb: u64,
    /// Past this, the write-ahead log is due for a checkpoint. Past twice this, a commit makes one.
    pub log_mb: u64,
}

impl Pool {
    pub fn new(path: &Path, size: usize, timeout: Duration) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size));
        Arc::new(Self { path: path.to_owned(), size, timeout, permits, idle: Mutex::default(), file: OnceLock::new() })
    }

    pub async fn lease(self: &Arc<Self>, room: Room) -> Result<Lease> {
        let deadline = Instant::now() + self.timeout;
        let Ok(Ok(permit)) = tokio::time::timeout_at(deadline.into(), self.permits.clone().acquire_owned()).await
        else {
            return Err(StoreError::Unavailable("database is busy".to_owned()));
        };
        Ok(Lease { open: self.idle.lock().pop(), pool: self.clone(), room, deadline, _permit: permit })
    }

    /// Connections in use, and in all.
    pub fn usage(&self) -> (u32, u32) {
        ((self.size - self.permits.available_permits()) as u32, self.size as u32)
    }

    /// Never closed, since that would drop this process's locks on it.
    pub fn file(&self) -> Option<&'static File> {
        if self.file.get().is_none() {
            self.file.set(Box::leak(Box::new(File::open(&self.path).ok()?))).ok();
        }
        self.file.get().copied()
    }

    /// May block.
    pub fn connect(&self) -> Result<Connection> {
        let path = self.path.display();
        create_private(&self.path).map_err(|error| StoreError::Misconfigured(format!("{path}: {error}")))?;
        let configured = || -> Result<Connection> {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let mut connection = Connection::open_with_flags(&self.path, flags)?;
            connection.busy_handler(Some(|_| wait_for_lock()))?;
            connection.set_prepared_statement_cache_capacity(64);
            // Or a statement is planned again whenever its LIMIT is bound.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            rusqlite::vtab::array::load_module(&connection)?;
            // Two processes that both turn a new file to WAL can fail without the busy handler's say.
            while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
                if error.sqlite_error_code() != Some(rusqlite::ErrorCode::DatabaseBusy) || !wait_for_lock() {
                    return Err(error.into());
                }
            }
            // A commit keeps up to 64 MB of changed pages beyond the cache, and writes each once.
            connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_spill = 16384")?;
            Ok(connection)
        };
        configured().map_err(|error| match error {
            StoreError::Misconfigured(cause) => StoreError::Misconfigured(format!("{path}: {cause}")),
            other => other,
        })
    }
}

pub fn pages_in(megabytes: u64) -> u64 {
    (megabytes << 20) / PAGE_BYTES
}

fn wait_for_lock() -> bool {
    std::thread::sleep(LOCK_POLL);
    LOCK_DEADLINE.get().is_some_and(|deadline| Instant::now() < deadline)
}

/// Targets can hold secrets, so a new file and new folders are the owner's alone.
fn create_private(path: &Path) -> io::Result<()> {
    // Closing any handle of a file drops the process's locks on it, so no connection may open meanwhile.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock();
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub struct Lease {
    pool: Arc<Pool>,
    open: Option<Open>,
    room: Room,
    deadline: Instant,
    _permit: OwnedSemaphorePermit,
}

impl Lease {
    /// May block.
    pub fn connection(&mut self) -> Result<&Connection> {
        LOCK_DEADLINE.set(Some(self.deadline));
        let mut open = match self.open.take() {
            Some(open) => open,
            None => Open { connection: self.pool.connect()?, room: Room::default(), needed_at: Instant::now() },
        };
        let is_due = self.room.cache_mb >= open.room.cache_mb || open.needed_at.elapsed() > KEEP_ROOM;
        if is_due {
            open.needed_at = Instant::now();
        }
        if is_due && std::mem::replace(&mut open.room, self.room) != self.room {
            let Room { cache_mb, log_mb } = self.room;
            open.connection.execute_batch(&format!(
                "PRAGMA cache_size = -{}; PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                cache_mb << 10,
                pages_in(2 * log_mb),
                3 * (log_mb << 20),
            ))?;
        }
        Ok(&self.open.insert(open).connection)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_clean =
            |Open { connection, .. }: &Open| connection.is_autocommit() || connection.execute_batch("ROLLBACK").is_ok();
        if let Some(open) = self.open.take().filter(is_clean) {
            self.pool.idle.lock().push(open);
        }
    }
}
