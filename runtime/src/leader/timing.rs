//! How long the Lease lasts.
//!
//! A short Lease gives a quick takeover, but a leader that is short of CPU, or whose API server is slow, would lose it
//! again and again. So a replica uses the short one only while its calls about the Lease are quick.

use std::time::Duration;

use tokio::time::Instant;

const SHORT: Duration = Duration::from_secs(5);
pub const LONG: Duration = Duration::from_secs(15);
const SLOW_CALL: Duration = Duration::from_millis(250);
/// How long after a slow or failed call the Lease stays long.
const COOLDOWN: Duration = Duration::from_secs(60);

pub const RENEW_PERIOD: Duration = Duration::from_secs(1);
pub const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// A follower that could not read the Lease for this long starts its wait again, since the leader could probably not
/// renew it either.
pub const OUTAGE: Duration = Duration::from_secs(5);

/// A replica's recent experience of the API server.
#[derive(Default)]
pub struct Timing {
    last_trouble: Option<Instant>,
}

impl Timing {
    /// Records a call. `due` is when it should have begun, so that a busy process counts as slow too.
    pub fn record(&mut self, due: Instant, ended: Instant, succeeded: bool) {
        if !succeeded || ended - due > SLOW_CALL {
            self.last_trouble = Some(ended);
        }
    }

    /// The duration that a leader asks for, and the least that a follower waits.
    pub fn duration(&self, now: Instant) -> Duration {
        if self.last_trouble.is_some_and(|at| now - at < COOLDOWN) { LONG } else { SHORT }
    }
}

/// A leader that cannot renew a Lease of this duration stops its controllers after this long, before another starts.
pub fn renew_deadline(duration: Duration) -> Duration {
    duration * 2 / 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lease_lasts_5_s_and_15_s_for_a_minute_after_a_slow_or_failed_call() {
        for (millis, succeeded, seconds) in [(250, true, 5), (251, true, 15), (1, false, 15)] {
            let (mut timing, due) = (Timing::default(), Instant::now());
            let after = |seconds| due + Duration::from_millis(millis) + Duration::from_secs(seconds);
            timing.record(due, after(0), succeeded);
            timing.record(after(1), after(1), true);
            assert_eq!([59, 60].map(|later| timing.duration(after(later)).as_secs()), [seconds, 5], "{millis} ms");
        }
    }
}
