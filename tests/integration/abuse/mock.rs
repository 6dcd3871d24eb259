//! A server on a loopback address whose answers the test writes, byte for byte.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;

use crate::harness::*;

/// The target and body of each request.
type Requests = Mutex<Vec<(String, Vec<u8>)>>;

pub struct Mock {
    address: SocketAddr,
    requests: Arc<Requests>,
}

impl Server for Mock {
    fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Mock {
    /// `answer` gets the target and body of each connection's one request.
    pub fn start(answer: impl Fn(&str, &[u8], &mut Connection) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1", answer)
    }

    pub fn at(
        loopback: &str,
        answer: impl Fn(&str, &[u8], &mut Connection) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((loopback, 0)).unwrap();
        let mock = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let (requests, answer) = (Arc::downgrade(&mock.requests), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (Some(requests), answer) = (Weak::upgrade(&requests), answer.clone()) else { return };
                thread::spawn(move || {
                    let mut connection = Connection::new(stream);
                    let request = connection.request()?;
                    requests.lock().push((request.word(1).to_owned(), request.body.clone()));
                    drop(requests);
                    answer(request.word(1), &request.body, &mut connection)
                });
            }
        });
        mock
    }

    pub fn page(&self, path: &str) -> String {
        format!("{}{path}", self.url())
    }

    pub fn requests(&self) -> Vec<(String, Vec<u8>)> {
        self.requests.lock().clone()
    }

    pub fn was_asked_for(&self, target: &str) -> bool {
        self.requests().iter().any(|(asked, _)| asked == target)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.requests = Arc::default();
        // One last connection wakes the accepting thread.
        self.is_listening();
    }
}

/// The body ends when the connection does.
pub fn reply(connection: &Connection, status: u16, header: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status} Mock\r\nConnection: close\r\n{header}\r\n\r\n");
    connection.write(&[head.as_bytes(), body.as_ref()].concat())
}
