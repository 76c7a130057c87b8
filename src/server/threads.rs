//! The threads that a server runs on.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

const RELEASE_EVERY: Duration = Duration::from_secs(2);

pub fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().on_thread_park(release_memory).build()
}

/// mimalloc returns memory to the system only while allocating, so a server that goes idle after a large list would
/// stay at its peak.
fn release_memory() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= RELEASE_EVERY {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}
