use serde_json::json;

use super::*;
use crate::record::Binding;

fn http(status: u16, body: &str) -> Response {
    Response::answered("main", status, body.into())
}

fn no_response(outcome: Outcome) -> Response {
    Response::unanswered(outcome, String::new())
}

fn bind() -> Task {
    Task::Bind(Binding { id: "b".into(), rotation: None, validity: None })
}

fn unbind() -> Task {
    Task::Unbind { id: "b".into() }
}

fn first_call() -> CallContext {
    CallContext { time_left: SignedDuration::from_secs(60), ..CallContext::default() }
}

#[test]
fn first_responses_follow_the_orphan_mitigation_table() {
    use CallResult::{Ambiguous, Done, NextStage, Orphaned, Rejected, Resend};
    let polling = NextStage(Stage::Poll { operation: Some("7".into()) });
    let rows = [
        ("200", http(200, "{}"), Done, Done),
        ("201", http(201, r#"{"unknown": 1, "operation": null}"#), Done, Resend),
        ("202", http(202, r#"{"operation": "7"}"#), polling.clone(), polling),
        ("200, malformed", http(200, "[]"), Ambiguous, Rejected),
        ("201, malformed", http(201, r#"{"credentials": "x"}"#), Orphaned, Resend),
        ("202, malformed", http(202, "<html>"), Orphaned, Resend),
        ("other 2xx", http(204, ""), Orphaned, Resend),
        ("a redirect", http(307, ""), Rejected, Rejected),
        ("400", http(400, "{}"), Rejected, Rejected),
        ("408", http(408, ""), Rejected, Rejected),
        ("409", http(409, "{}"), Rejected, Rejected),
        ("410 with no body", http(410, ""), Rejected, Done),
        ("422", http(422, r#"{"error": "RequiresApp"}"#), Rejected, Rejected),
        ("422, concurrency", http(422, r#"{"error": "ConcurrencyError"}"#), retry(false), retry(false)),
        ("429", http(429, ""), retry(false), retry(false)),
        ("5xx", http(503, ""), Orphaned, Resend),
        ("timeout", no_response(Outcome::TimedOut), Orphaned, Resend),
        ("never connected", no_response(Outcome::Unsent), retry(false), retry(false)),
        ("connection cut", no_response(Outcome::Disconnected), retry(true), Resend),
    ];
    for (name, response, creating, deleting) in rows {
        for task in [Task::Provision, bind(), unbind(), Task::Deprovision] {
            let expected = if task.creates() { &creating } else { &deleting };
            assert_eq!(classify(&task, &Stage::Send, &response, first_call()), *expected, "{name}: {task:?}");
        }
    }
}

#[test]
fn a_repeated_request_never_assumes_that_nothing_was_created() {
    let repeat = CallContext { is_repeat: true, ..first_call() };
    for task in [Task::Provision, bind()] {
        let answers = (200..600).flat_map(|status| [http(status, "{}"), http(status, "")]);
        for response in answers.chain([Outcome::Unsent, Outcome::Misconfigured, Outcome::TimedOut].map(no_response)) {
            let result = classify(&task, &Stage::Send, &response, repeat);
            assert!(![CallResult::Rejected, retry(false)].contains(&result), "{:?}: {result:?}", response.outcome);
        }
    }
}

#[test]
fn polls_end_on_a_state_or_at_the_limit() {
    use CallResult::{Done, InProgress, Orphaned, Resend};
    let state = |state: &str| http(200, &json!({"state": state}).to_string());
    let late = CallContext { time_left: SignedDuration::ZERO, ..first_call() };
    let rows = [
        ("succeeded", state("succeeded"), first_call(), Done, Done),
        ("succeeded, seen late", state("succeeded"), late, Done, Done),
        ("failed", state("failed"), first_call(), Orphaned, Resend),
        (
            "running",
            state("in progress"),
            first_call(),
            InProgress { retry_after: None },
            InProgress { retry_after: None },
        ),
        ("running too long", state("in progress"), late, Orphaned, Resend),
        ("410, whatever the body", http(410, r#"{"state": "succeeded"}"#), first_call(), retry(false), Done),
        ("an unlisted code", http(502, ""), first_call(), retry(false), retry(false)),
        ("an unknown state", state("paused"), first_call(), retry(false), retry(false)),
    ];
    let poll = Stage::Poll { operation: None };
    for (name, response, context, creating, deleting) in rows {
        assert_eq!(classify(&Task::Provision, &poll, &response, context), creating, "{name}");
        assert_eq!(classify(&Task::Deprovision, &poll, &response, context), deleting, "{name}");
    }
}

#[test]
fn after_a_conflict_only_a_success_or_a_missing_endpoint_means_provisioned() {
    let probe = |response: &Response| classify(&Task::Provision, &Stage::Probe, response, first_call());
    for body in ["{}", "", r#"{"state": "paused"}"#] {
        let done: Vec<_> = (200..600).filter(|status| probe(&http(*status, body)) == CallResult::Done).collect();
        assert_eq!(done, [404, 405, 501], "{body}");
    }
    assert_eq!(probe(&http(200, r#"{"state": "succeeded"}"#)), CallResult::Done);
    assert_eq!([401, 500, 502, 503, 504].map(|status| probe(&http(status, ""))), [(); 5].map(|()| retry(false)));
    assert_eq!([400, 410].map(|status| probe(&http(status, "{}"))), [CallResult::Replace, CallResult::Replace]);
}
