//! Slow, silent and greedy clients are turned away, and others are served meanwhile.

use std::io::{Cursor, Read};
use std::net::TcpStream;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use podsmith_testbed::manifest::{creation, pod};
use podsmith_testbed::{Podsmith, Protocol, eventually};
use reqwest::blocking::Body;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::{PODSMITH, SERVER};

/// Sends nothing until its sender is dropped.
struct Stall(Receiver<()>);

impl Read for Stall {
    fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
        Ok(self.0.recv().map_or(0, |()| 0))
    }
}

/// A body that stops after `length` bytes without ending.
fn stalling(length: usize) -> (Sender<()>, Body) {
    let (release, stall) = channel();
    (release, Body::new(Cursor::new(vec![b' '; length]).chain(Stall(stall))))
}

fn serves(server: &Podsmith) -> bool {
    server.review(&creation("demo", &pod("p", "")))["response"]["allowed"] == true
}

fn is_closed(mut connection: &TcpStream) -> bool {
    connection.set_read_timeout(Some(Duration::from_millis(50))).expect("a timeout");
    matches!(connection.read(&mut [0]), Ok(0))
}

#[test]
fn idle_connections_are_evicted_for_a_new_one_and_then_time_out() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(u64::MAX).min(8192)), maximum }).unwrap();
    let server = Podsmith::alone(PODSMITH, &[]);
    let silent: Vec<_> = (0..2100).map(|_| TcpStream::connect(("127.0.0.1", server.port())).unwrap()).collect();
    assert!(serves(&server));

    eventually("all are closed", || silent.iter().all(is_closed));
    let timed_out = server.metric("podsmith_tls_handshake_failures");
    assert!(timed_out > 0.0 && timed_out <= 2048.0, "the rest had to go before their time: {timed_out}");
}

#[test]
fn a_body_that_stalls_is_given_up_before_the_callers_timeout() {
    let server = Podsmith::alone(PODSMITH, &[]);
    for (protocol, count) in [(Protocol::Http1, 1.0), (Protocol::Http2, 2.0)] {
        let (release, body) = stalling(100);
        let request = server.client(protocol).post(format!("{}/mutate?timeout=1s", server.url()));
        let sending = thread::spawn(|| request.header("content-type", "application/json").body(body).send().ok());
        eventually("it is given up", || server.metric("podsmith_bad_requests_total{code=\"408\"") == count);
        drop(release);
        sending.join().unwrap();
    }
}

#[test]
fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
    let server = Podsmith::alone(PODSMITH, &[]);
    let mut large = creation("demo", &pod("p", "")).to_string().into_bytes();
    large.resize(8 << 20, b' ');
    let status = || server.post(Protocol::Http2, "/mutate", large.clone()).status();
    thread::scope(|scope| {
        let mut stalled = Vec::new();
        for _ in 0..10 {
            let (release, body) = stalling(7 << 20);
            let request = server.client(Protocol::Http1).post(format!("{}/mutate?timeout=30s", server.url()));
            scope.spawn(|| request.header("content-type", "application/json").body(body).send().ok());
            stalled.push(release);
        }
        eventually("the tenth is refused", || server.metric("podsmith_bad_requests_total{code=\"429\"") >= 1.0);
        assert!(serves(&server));
    });
    eventually("the budget is free again", || status() == 200);
}

#[test]
fn an_endless_header_is_refused() {
    let request = SERVER.client(Protocol::Http1).post(format!("{}/mutate", SERVER.url()));
    // rustls sends up to 64 KiB in one write. A second write could fail, because the server closes after its answer.
    assert_eq!(request.header("padding", "x".repeat(60 << 10)).send().unwrap().status(), 431);
}
