//! Whether this replica should be sent requests.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long after the first passed readiness probe the API server can be expected to know the endpoint.
const ENDPOINT_DELAY: Duration = Duration::from_secs(3);

/// A replica's readiness.
#[derive(Default)]
pub struct Health {
    synced: AtomicBool,
    trusted: AtomicBool,
    stopping: AtomicBool,
    registration_failing: AtomicBool,
    first_passed_probe: OnceLock<Instant>,
}

impl Health {
    pub(crate) fn set_synced(&self) {
        self.synced.store(true, Relaxed);
    }

    pub(crate) fn set_trusted(&self, trusted: bool) {
        self.trusted.store(trusted, Relaxed);
    }

    pub(crate) fn set_registration_failing(&self, failing: bool) {
        self.registration_failing.store(failing, Relaxed);
    }

    pub(crate) fn is_registration_failing(&self) -> bool {
        self.registration_failing.load(Relaxed)
    }

    /// Fails the readiness probe from now on.
    pub fn stop(&self) {
        self.stopping.store(true, Relaxed);
    }

    /// Whether the replica has been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.why_not_ready().is_none()
    }

    /// Answers a readiness probe: `None` if it passes.
    pub fn probe(&self) -> Option<&'static str> {
        let reason = self.why_not_ready();
        if reason.is_none() {
            self.first_passed_probe.get_or_init(Instant::now);
        }
        reason
    }

    /// Whether the Service can be expected to route to this replica.
    pub(crate) fn is_reachable(&self) -> bool {
        self.first_passed_probe.get().is_some_and(|passed| passed.elapsed() >= ENDPOINT_DELAY)
    }

    fn why_not_ready(&self) -> Option<&'static str> {
        if self.is_stopping() {
            Some("stopping")
        } else if !self.synced.load(Relaxed) {
            Some("the config and the caches are not read yet")
        } else if !self.trusted.load(Relaxed) {
            Some("the registration does not trust the serving certificate yet")
        } else {
            None
        }
    }
}
