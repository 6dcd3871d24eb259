//! A site that records each request, and answers with its method, target and body.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::{Mutex, RwLock};

use super::http::Message;
use super::response::SITE_MARK;
use super::{Connection, Server};

pub struct MockSite {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    pages: Mutex<HashMap<String, u16>>,
    otherwise: u16,
    requests: Mutex<Vec<Message>>,
    gate: RwLock<()>,
    dropped: AtomicBool,
}

impl Server for MockSite {
    fn address(&self) -> SocketAddr {
        self.address
    }
}

impl MockSite {
    /// Answers 200 for these paths and 404 for the rest.
    pub fn with_pages(paths: &[&str]) -> Self {
        let site = Self::answering(404);
        for path in paths {
            site.answer(path, 200);
        }
        site
    }

    /// Answers every path with this status.
    pub fn answering(otherwise: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State { otherwise, ..State::default() });
        let site = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.dropped.load(Ordering::SeqCst)) {
                let state = state.clone();
                thread::spawn(move || state.serve(Connection::new(stream)));
            }
        });
        site
    }

    /// A 101 is followed by an echo of each line; a 3xx leads to `/`.
    pub fn answer(&self, path: &str, status: u16) {
        self.state.pages.lock().insert(path.to_owned(), status);
    }

    /// Takes requests meanwhile, but answers them only afterwards.
    pub fn while_stalled(&self, meanwhile: impl FnOnce()) {
        let _closed = self.state.gate.write();
        meanwhile();
    }

    pub fn requests(&self) -> Vec<Message> {
        self.state.requests.lock().clone()
    }

    pub fn last_request(&self) -> Message {
        self.requests().pop().expect("the site got no request")
    }

    pub fn was_asked_for(&self, target: &str) -> bool {
        self.requests().iter().any(|request| request.word(1) == target)
    }
}

impl Drop for MockSite {
    fn drop(&mut self) {
        self.state.dropped.store(true, Ordering::SeqCst);
        // One last connection wakes the accepting thread.
        self.is_listening();
    }
}

impl State {
    fn serve(&self, mut connection: Connection) -> io::Result<()> {
        loop {
            let request = connection.request()?;
            self.requests.lock().push(request.clone());
            drop(self.gate.read());

            let (method, target) = (request.word(0), request.word(1));
            let path = target.split('?').next().unwrap_or_default();
            let status = self.pages.lock().get(path).copied().unwrap_or(self.otherwise);
            let body = [format!("{method} {target}\n").as_bytes(), &request.body].concat();
            let headers = match status {
                101 => "Connection: upgrade\r\nUpgrade: websocket".to_owned(),
                300..400 => format!("Location: /\r\nContent-Length: {}", body.len()),
                _ => format!("Content-Length: {}", body.len()),
            };
            let head = format!("HTTP/1.1 {status} Mock\r\n{SITE_MARK}: mock\r\n{headers}\r\n\r\n");
            let body = if method == "HEAD" || status == 101 { &[][..] } else { &body };
            connection.write(&[head.as_bytes(), body].concat())?;
            if status == 101 {
                return echo(connection);
            }
        }
    }
}

fn echo(mut connection: Connection) -> io::Result<()> {
    loop {
        let line = connection.line()?;
        connection.write(format!("{line}\n").as_bytes())?;
    }
}
