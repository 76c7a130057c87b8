//! Loopback ports for child processes.

use std::collections::BTreeSet;
use std::net::TcpListener;

use parking_lot::Mutex;

/// A loopback port that is free now, and that this process has not handed out before.
///
/// It lies below the kernel's ephemeral range, so no outgoing connection takes it while a server restarts.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| fastrand::u16(12_000..32_000))
        .take(1000)
        .find(|&port| TAKEN.lock().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("a free loopback port")
}

/// Starts something on free ports, and again if another process took one first. An error is the reason, with logs.
pub(crate) fn retry_on_collision<T>(mut start: impl FnMut() -> Result<T, String>) -> T {
    let mut retries = 4;
    loop {
        match start() {
            Ok(started) => return started,
            Err(reason) if retries > 0 && reason.to_lowercase().contains("address already in use") => retries -= 1,
            Err(reason) => panic!("{reason}"),
        }
    }
}
