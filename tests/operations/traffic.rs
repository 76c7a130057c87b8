//! A steady stream of pods that ask for podsmith.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use parking_lot::RwLock;
use podsmith_testbed::manifest::pod;
use podsmith_testbed::{Api, eventually};

use crate::bed::ON_GPU;

const CLIENTS: usize = 2;

#[derive(Default)]
pub struct Traffic {
    sent: AtomicUsize,
    stop: AtomicBool,
    in_flight: RwLock<()>,
}

impl Traffic {
    /// Creates pods for as long as `disturb` runs, and fails if one is refused or comes out unmutated.
    pub fn during(api: &Api, disturb: impl FnOnce(&Self)) {
        let traffic = Self::default();
        let failures: Vec<_> = thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(|| traffic.send(api))).collect();
            let stopper = Stopper(&traffic);
            traffic.wait_for_more();
            disturb(&traffic);
            traffic.wait_for_more();
            drop(stopper);
            clients.into_iter().flat_map(|client| client.join().expect("a client")).collect()
        });
        assert!(failures.is_empty(), "{} of {:?} pods failed: {failures:#?}", failures.len(), traffic.sent);
    }

    /// Waits until some more pods have been sent.
    pub fn wait_for_more(&self) {
        let before = self.sent.load(SeqCst);
        eventually("pods are being created", || self.sent.load(SeqCst) >= before + 10);
    }

    /// Runs `step` between requests, for a step that would itself break one in flight.
    pub fn paused(&self, step: impl FnOnce()) {
        let _alone = self.in_flight.write();
        step();
        // The API server has to notice what became of its connections.
        thread::sleep(Duration::from_millis(200));
    }

    fn send(&self, api: &Api) -> Vec<String> {
        let mut failures = Vec::new();
        while !self.stop.load(SeqCst) {
            let name = format!("pod-{}", self.sent.fetch_add(1, SeqCst));
            let in_flight = self.in_flight.read();
            match api.try_create(&pod(&name, ON_GPU)) {
                Ok(created) if created.object["spec"]["runtimeClassName"].is_string() => {}
                Ok(_) => failures.push(format!("{name} was not mutated")),
                Err(refusal) => failures.push(format!("{name}: {refusal}")),
            }
            drop(in_flight);
            thread::sleep(Duration::from_millis(50));
        }
        failures
    }
}

/// Stops the clients even if the test panics, or their scope would never end.
struct Stopper<'a>(&'a Traffic);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, SeqCst);
    }
}
