//! The optional access log: a JSON line for each request, written by a thread of its own.
//! When the disk cannot keep up, lines are dropped and counted, and no request waits.

use std::borrow::Cow;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::IntCounter;
use serde::Serialize;

use super::links::Moment;
use super::request::Request;
use crate::metrics::{PerThread, counter};

const WRITE_EVERY: Duration = Duration::from_millis(100);
const MAX_BUFFERED_BYTES: usize = 8 << 20;

/// Of a path or a header.
const MAX_FIELD_BYTES: usize = 1024;

static DROPPED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("waypost_access_log_dropped_total", "Lines of the access log that could not be written."));

pub struct AccessLog {
    path: PathBuf,
    buffers: PerThread<Vec<u8>>,
    sink: Mutex<Option<Box<dyn Write + Send>>>,
}

/// Has no query and no referrer, which often hold tokens.
#[derive(Serialize)]
struct Line<'a> {
    time: Timestamp,
    client: IpAddr,
    host: Cow<'a, str>,
    method: &'a str,
    path: Cow<'a, str>,
    status: u16,
    bytes: usize,
    microseconds: u64,
    user_agent: Cow<'a, str>,
}

impl AccessLog {
    pub fn start(path: &Path) -> io::Result<Arc<Self>> {
        LazyLock::force(&DROPPED);
        // Opening a named pipe waits for its reader, so only a plain file is opened here and now.
        let is_plain = path.metadata().map_or(true, |about| about.is_file() || about.is_dir());
        let sink = is_plain.then(|| open(path)).transpose()?;
        let log = Arc::new(Self { path: path.to_owned(), buffers: PerThread::default(), sink: Mutex::new(sink) });
        let writer = log.clone();
        std::thread::Builder::new().name("access log".to_owned()).spawn(move || {
            loop {
                std::thread::sleep(WRITE_EVERY);
                writer.flush();
            }
        })?;
        Ok(log)
    }

    /// A status of 0 means that the client left before an answer.
    pub(super) fn note(&self, request: &Request<'_>, client: IpAddr, arrived: Moment, status: u16, bytes: usize) {
        let text = |bytes| String::from_utf8_lossy(<[u8]>::get(bytes, ..MAX_FIELD_BYTES).unwrap_or(bytes));
        let line = Line {
            time: Timestamp::from_millisecond(arrived.unix_milliseconds).unwrap_or_default(),
            client,
            host: text(request.host),
            method: request.method,
            path: text(request.path()),
            status,
            bytes,
            microseconds: arrived.instant.elapsed().as_micros() as u64,
            user_agent: text(request.user_agent),
        };
        self.buffers.with(Vec::new, |buffer| {
            if buffer.len() > MAX_BUFFERED_BYTES {
                return DROPPED.inc();
            }
            serde_json::to_writer(&mut *buffer, &line).ok();
            buffer.push(b'\n');
        });
    }

    /// For a log that was rotated. The next write opens the path again.
    pub fn reopen(self: &Arc<Self>) {
        let log = self.clone();
        std::thread::spawn(move || log.sink.lock().take().map(drop));
    }

    /// Blocks as long as the disk does.
    pub fn flush(&self) {
        let (mut sink, mut taken) = (self.sink.lock(), Vec::new());
        self.buffers.for_each(|buffer| taken.push(std::mem::take(buffer)));
        for lines in taken.iter().filter(|lines| !lines.is_empty()) {
            let written = sink.take().map_or_else(|| open(&self.path), Ok).and_then(|mut open| {
                open.write_all(lines)?;
                open.flush().map(|()| open)
            });
            *sink = written.inspect_err(|_| DROPPED.inc_by(memchr::memchr_iter(b'\n', lines).count() as u64)).ok();
        }
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    if path == "-" {
        return Ok(Box::new(io::stdout()));
    }
    Ok(Box::new(OpenOptions::new().create(true).append(true).mode(0o640).open(path)?))
}
