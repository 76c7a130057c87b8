//! Waiting on conditions.

use std::fmt::Display;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for an overloaded machine. Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(120);
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(400);

/// What a check returns: a `bool`, an `Option`, or a `Result` whose error describes the present state.
pub trait Outcome {
    /// What a successful check yields.
    type Value;

    /// The value, or the state that was seen instead.
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        if self { Ok(()) } else { Err("false".into()) }
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|state| state.to_string())
    }
}

/// Repeats `check` until it succeeds. After two minutes it panics with the last state.
#[track_caller]
pub fn eventually<O: Outcome>(what: &str, check: impl FnMut() -> O) -> O::Value {
    eventually_within(DEADLINE, what, check)
}

/// [`eventually`], with another deadline.
#[track_caller]
pub fn eventually_within<O: Outcome>(deadline: Duration, what: &str, mut check: impl FnMut() -> O) -> O::Value {
    let start = Instant::now();
    loop {
        let (expired, checked) = (start.elapsed() >= deadline, Instant::now());
        match check().into_result() {
            Ok(value) => return value,
            Err(state) if expired => panic!("gave up after {deadline:?} waiting until {what}; last state: {state}"),
            // On a busy machine, a slow check would otherwise take the CPU from what it waits for.
            Err(_) => sleep((start.elapsed() / 4).max(checked.elapsed() * 2).clamp(MIN_PAUSE, MAX_PAUSE)),
        }
    }
}

/// Repeats `check` for `duration`, and panics as soon as it fails.
#[track_caller]
pub fn consistently<O: Outcome>(duration: Duration, what: &str, mut check: impl FnMut() -> O) {
    let start = Instant::now();
    loop {
        let elapsed = start.elapsed();
        if let Err(state) = check().into_result() {
            panic!("after {elapsed:.1?} it no longer held that {what}; state: {state}");
        }
        if elapsed >= duration {
            return;
        }
        sleep(MAX_PAUSE.min(duration / 4));
    }
}

/// [`eventually`] for the emulated node: it waits seven minutes, and polls less often, because polling slows the node.
#[track_caller]
pub fn patiently<O: Outcome>(what: &str, mut check: impl FnMut() -> O) -> O::Value {
    eventually_within(Duration::from_secs(420), what, || {
        check().into_result().inspect_err(|_| std::thread::sleep(Duration::from_millis(300)))
    })
}
