//! A loopback TCP proxy that stands in for a Service.

use std::collections::HashMap;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;

/// Hands each new connection to the next backend port that accepts it. It stops when dropped.
pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    backends: Vec<u16>,
    next_backend: usize,
    /// Both ends of each open connection, by serial number.
    open: HashMap<usize, Arc<[TcpStream; 2]>>,
    served: HashMap<u16, usize>,
    stopped: bool,
}

impl Proxy {
    /// Listens on a free port.
    pub fn start(backends: &[u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let port = listener.local_addr().expect("a local address").port();
        let state = Arc::new(Mutex::new(State { backends: backends.into(), ..State::default() }));
        let shared = state.clone();
        thread::spawn(move || {
            for (serial, client) in listener.incoming().flatten().enumerate() {
                let mut state = shared.lock();
                if state.stopped {
                    return;
                }
                let Some(backend) = state.connect() else { continue };
                let ends = Arc::new([client, backend]);
                state.open.insert(serial, ends.clone());
                let shared = shared.clone();
                thread::spawn(move || {
                    thread::scope(|scope| {
                        scope.spawn(|| forward(&ends[0], &ends[1]));
                        forward(&ends[1], &ends[0]);
                    });
                    shared.lock().open.remove(&serial);
                });
            }
        });
        Self { port, state }
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Sends new connections to these ports. Open ones stay, as they do when a Service's endpoints change.
    pub fn set_backends(&self, backends: &[u16]) {
        self.state.lock().backends = backends.into();
    }

    /// Closes every open connection. A request in flight fails.
    pub fn cut(&self) {
        for end in self.state.lock().open.values().flat_map(|ends| ends.iter()) {
            let _ = end.shutdown(Shutdown::Both);
        }
    }

    /// How many connections a backend port has been given.
    pub fn connections_to(&self, backend: u16) -> usize {
        self.state.lock().served.get(&backend).copied().unwrap_or(0)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().stopped = true;
        self.cut();
        // Wakes the thread that is blocked in accept.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl State {
    fn connect(&mut self) -> Option<TcpStream> {
        (0..self.backends.len()).find_map(|_| {
            let port = self.backends[self.next_backend % self.backends.len()];
            self.next_backend += 1;
            let backend = TcpStream::connect(("127.0.0.1", port)).ok()?;
            *self.served.entry(port).or_default() += 1;
            Some(backend)
        })
    }
}

fn forward(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = to.set_nodelay(true);
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}
