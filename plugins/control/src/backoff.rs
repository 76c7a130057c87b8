//! Exponential backoff.

use std::time::Duration;

/// Delays that double from `first` up to `max`.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    /// The delay after the first failure.
    pub first: Duration,
    /// The longest delay.
    pub max: Duration,
}

impl Backoff {
    /// The delay after a failure, given how many came directly before it.
    pub fn delay(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(self.max)
    }

    /// The same, shortened by up to a quarter, so that clients that failed together do not retry together.
    pub fn delay_with_jitter(self, earlier_failures: u32) -> Duration {
        self.delay(earlier_failures).mul_f32(0.75 + fastrand::f32() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_maximum() {
        let backoff = Backoff { first: Duration::from_secs(1), max: Duration::from_secs(5) };
        assert_eq!([0, 1, 2, 3, u32::MAX].map(|failures| backoff.delay(failures).as_secs()), [1, 2, 4, 5, 5]);
    }
}
