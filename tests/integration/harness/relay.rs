//! A TCP proxy that stands for the network between a client and a server.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::{Condvar, Mutex};

use super::Server;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Flow {
    #[default]
    Open,
    /// Connections stay, and their bytes arrive once it is open again.
    Stalled,
    /// Every connection is closed, and so is each new one.
    Cut,
}

pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    flow: Flow,
    sockets: Vec<Weak<TcpStream>>,
    is_dropped: bool,
}

impl Server for Relay {
    fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Relay {
    pub fn to(server: &impl Server) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
        let shared = Arc::<Shared>::default();
        let relay = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state.lock().is_dropped) {
                if let Ok(server) = TcpStream::connect(server) {
                    shared.join(Arc::new(client), Arc::new(server));
                }
            }
        });
        relay
    }

    pub fn set(&self, flow: Flow) {
        let mut state = self.shared.state.lock();
        state.flow = flow;
        if flow == Flow::Cut {
            state.sockets.drain(..).filter_map(|socket| socket.upgrade()).for_each(|socket| close(&socket));
        }
        self.shared.changed.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.set(Flow::Cut);
        self.shared.state.lock().is_dropped = true;
        // One last connection wakes the accepting thread.
        self.is_listening();
    }
}

impl Shared {
    fn join(self: &Arc<Self>, client: Arc<TcpStream>, server: Arc<TcpStream>) {
        let mut state = self.state.lock();
        if state.flow == Flow::Cut {
            return;
        }
        state.sockets.retain(|socket| socket.strong_count() > 0);
        for (from, to) in [(client.clone(), server.clone()), (server, client)] {
            state.sockets.push(Arc::downgrade(&from));
            let shared = self.clone();
            thread::spawn(move || shared.carry(&from, &to));
        }
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 << 10];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            self.changed.wait_while(&mut self.state.lock(), |state| state.flow == Flow::Stalled);
            if length == 0 || to.write_all(&buffer[..length]).is_err() {
                return close(to);
            }
        }
    }
}

fn close(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Both);
}
