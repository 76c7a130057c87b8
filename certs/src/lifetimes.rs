//! Certificate lifetimes, and the waiting times of a CA rotation.

use std::time::Duration;

/// How long certificates last, and how long a CA rotation waits between its steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetimes {
    /// A CA's lifetime. A third of it must be longer than `settle` plus `grace`. The default is 10 years.
    pub ca: Duration,
    /// A serving certificate's lifetime. The default is 90 days.
    pub leaf: Duration,
    /// How long a new CA has to be in the registration's `caBundle` before it signs anything, so that every API server
    /// has seen it. The default is 10 minutes.
    pub settle: Duration,
    /// How long the old CA stays trusted after that, in case a replica still serves an old certificate. The default is
    /// a day.
    pub grace: Duration,
}

impl Default for Lifetimes {
    fn default() -> Self {
        const DAY: Duration = Duration::from_hours(24);
        Self { ca: 3650 * DAY, leaf: 90 * DAY, settle: Duration::from_mins(10), grace: DAY }
    }
}
