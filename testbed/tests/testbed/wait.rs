//! A condition that fails says what it saw.

use std::time::Duration;

use podsmith_testbed::{consistently, eventually_within};

#[test]
#[should_panic(expected = "waiting until there are 3 pods; last state: 2 pods")]
fn eventually_reports_the_last_state() {
    eventually_within(Duration::from_millis(20), "there are 3 pods", || Err::<(), _>("2 pods"));
}

#[test]
#[should_panic(expected = "it no longer held that the count stays low")]
fn consistently_keeps_checking() {
    let mut count = 0;
    consistently(Duration::from_secs(120), "the count stays low", || {
        count += 1;
        count < 2
    });
}
