use jiff::SignedDuration;
use serde_json::json;

use super::*;
use crate::broker::{Outcome, Reply};

fn http(status: u16, body: &str) -> Reply {
    Reply::answered("main", status, body.into())
}

fn silence(outcome: Outcome) -> Reply {
    Reply::unanswered(outcome, String::new())
}

fn bind() -> Task {
    Task::Bind(Binding { id: "b".into(), rotation: None, validity: None })
}

fn unbind() -> Task {
    Task::Unbind { id: "b".into() }
}

fn first() -> Circumstances {
    Circumstances { time_left: SignedDuration::from_secs(60), ..Circumstances::default() }
}

fn again(in_doubt: bool) -> Verdict {
    Verdict::Again { in_doubt, retry_after: SignedDuration::ZERO }
}

#[test]
fn first_answers_follow_the_table_of_orphan_mitigation() {
    use Verdict::{Done, Enter, Orphan, Refused, Resend, Unclear};
    let polling = Enter(Stage::Poll { operation: Some("7".into()) });
    let rows = [
        ("200", http(200, "{}"), Done, Done),
        ("201", http(201, r#"{"unknown": 1, "operation": null}"#), Done, Resend),
        ("202", http(202, r#"{"operation": "7"}"#), polling.clone(), polling),
        ("200, malformed", http(200, "[]"), Unclear, Refused),
        ("201, malformed", http(201, r#"{"credentials": "x"}"#), Orphan, Resend),
        ("202, malformed", http(202, "<html>"), Orphan, Resend),
        ("other 2xx", http(204, ""), Orphan, Resend),
        ("a redirect", http(307, ""), Refused, Refused),
        ("400", http(400, "{}"), Refused, Refused),
        ("408", http(408, ""), Refused, Refused),
        ("409", http(409, "{}"), Refused, Refused),
        ("410 with no body", http(410, ""), Refused, Done),
        ("422", http(422, r#"{"error": "RequiresApp"}"#), Refused, Refused),
        ("422, concurrency", http(422, r#"{"error": "ConcurrencyError"}"#), again(false), again(false)),
        ("429", http(429, ""), again(false), again(false)),
        ("5xx", http(503, ""), Orphan, Resend),
        ("timeout", silence(Outcome::TimedOut), Orphan, Resend),
        ("never connected", silence(Outcome::Unsent), again(false), again(false)),
        ("connection cut", silence(Outcome::Broken), again(true), Resend),
    ];
    for (name, reply, creating, deleting) in rows {
        for task in [Task::Provision, bind(), unbind(), Task::Deprovision] {
            let expected = if task.creates() { &creating } else { &deleting };
            assert_eq!(judge(&task, &Stage::Send, &reply, first()), *expected, "{name}: {task:?}");
        }
    }
}

#[test]
fn a_repeated_request_never_forgets_what_the_first_may_have_made() {
    let repeat = Circumstances { is_repeat: true, ..first() };
    for task in [Task::Provision, bind()] {
        let answers = (200..600).flat_map(|status| [http(status, "{}"), http(status, "")]);
        for reply in answers.chain([Outcome::Unsent, Outcome::Misconfigured, Outcome::TimedOut].map(silence)) {
            let verdict = judge(&task, &Stage::Send, &reply, repeat);
            assert!(![Verdict::Refused, again(false)].contains(&verdict), "{:?}: {verdict:?}", reply.outcome);
        }
    }
}

#[test]
fn polls_end_on_a_state_or_at_the_limit() {
    use Verdict::{Done, Orphan, Resend, Running};
    let state = |state: &str| http(200, &json!({"state": state}).to_string());
    let late = Circumstances { time_left: SignedDuration::ZERO, ..first() };
    let rows = [
        ("succeeded", state("succeeded"), first(), Done, Done),
        ("succeeded, seen late", state("succeeded"), late, Done, Done),
        ("failed", state("failed"), first(), Orphan, Resend),
        ("running", state("in progress"), first(), Running { retry_after: None }, Running { retry_after: None }),
        ("running too long", state("in progress"), late, Orphan, Resend),
        ("410, whatever the body", http(410, r#"{"state": "succeeded"}"#), first(), again(false), Done),
        ("an unlisted code", http(502, ""), first(), again(false), again(false)),
        ("an unknown state", state("paused"), first(), again(false), again(false)),
    ];
    let poll = Stage::Poll { operation: None };
    for (name, reply, known, creating, deleting) in rows {
        assert_eq!(judge(&Task::Provision, &poll, &reply, known), creating, "{name}");
        assert_eq!(judge(&Task::Deprovision, &poll, &reply, known), deleting, "{name}");
    }
}

#[test]
fn after_a_conflict_only_a_success_or_a_missing_endpoint_means_provisioned() {
    let probe = |reply: &Reply| judge(&Task::Provision, &Stage::Probe, reply, first());
    for body in ["{}", "", r#"{"state": "paused"}"#] {
        let done: Vec<_> = (200..600).filter(|status| probe(&http(*status, body)) == Verdict::Done).collect();
        assert_eq!(done, [404, 405, 501], "{body}");
    }
    assert_eq!(probe(&http(200, r#"{"state": "succeeded"}"#)), Verdict::Done);
    assert_eq!([401, 500, 502, 503, 504].map(|status| probe(&http(status, ""))), [(); 5].map(|()| again(false)));
    assert_eq!([400, 410].map(|status| probe(&http(status, "{}"))), [Verdict::Replace, Verdict::Replace]);
}

/// Never change this text: clusters hold records like it.
const VERSION_1: &str = r#"{
  "version": 1,
  "namespace": {"name": "shop", "uid": "n"}, "claim": {"name": "db", "uid": "c"},
  "standing": "held", "deletionPolicy": "delete",
  "instance": {"id": "i", "name": "db", "broker": "main", "clusterId": "k", "serviceId": "s", "serviceName": "pg",
    "planId": "p", "planName": "small", "parameters": {"size": 1}, "bindable": true, "bindingsRetrievable": false,
    "maxPollingSeconds": null, "borrowed": false},
  "formerInstances": ["h"],
  "binding": {"id": "b2", "rotation": null},
  "retired": [{"id": "b1", "until": "2026-01-01T00:10:00Z"}],
  "delivery": {"secret": "db-creds", "bindingType": "postgresql"},
  "operation": {"task": {"kind": "bind", "id": "b3", "rotation": "1"}, "stage": {"kind": "poll", "operation": "7"},
    "cleanup": false, "inDoubt": false, "revision": "r", "since": "2026-01-01T00:00:00Z",
    "notBefore": "2026-01-01T00:00:01Z", "setbacks": 0, "note": ""},
  "replacements": 0,
  "failure": {"description": "d", "revision": "q"}
}"#;

fn read(text: &str) -> Result<Record, String> {
    Record::read(&json!({"data": {KEY: text}}))
}

#[test]
fn the_first_format_is_read_and_written_unchanged_and_a_later_one_is_left_alone() {
    let record = read(VERSION_1).unwrap();
    assert_eq!(record.binding_ids(), ["b1", "b2", "b3"]);
    assert_eq!(json!(record), serde_json::from_str::<Value>(VERSION_1).unwrap());
    let later = read(&VERSION_1.replace(r#""version": 1"#, r#""version": 2"#));
    assert_eq!(later.unwrap_err(), "it has version 2, and this podsmith reads version 1");
}

#[test]
fn setbacks_double_the_wait_up_to_a_minute() {
    let (mut record, now) = (read(VERSION_1).unwrap(), Timestamp::UNIX_EPOCH);
    let waits = [(); 9].map(|()| {
        record.settle(again(false), String::new(), SignedDuration::ZERO, now);
        record.operation.as_ref().unwrap().not_before.as_millisecond()
    });
    assert_eq!(waits, [500, 1000, 2000, 4000, 8000, 16000, 32000, 60000, 60000]);
}

#[test]
fn starting_over_ends_in_a_failure() {
    let mut record = Record { failure: None, ..read(VERSION_1).unwrap() };
    let rounds = (1..100).find(|_| {
        record.operation = Some(Operation::new(bind(), "r", Timestamp::UNIX_EPOCH));
        record.settle(Verdict::Replace, "lost".into(), SignedDuration::ZERO, Timestamp::UNIX_EPOCH);
        record.failure.is_some()
    });
    assert_eq!(rounds, Some(11));
}

/// Bound to a rotatable plan, with credentials that are due at 100 s and expire at 200 s.
fn expiring() -> Record {
    let mut record = Record { operation: None, failure: None, retired: Vec::new(), ..read(VERSION_1).unwrap() };
    record.instance.as_mut().unwrap().binding_rotatable = true;
    let validity = Validity { renew_at: Some(at(100)), expires_at: Some(at(200)), is_malformed: false };
    record.binding.as_mut().unwrap().validity = Some(validity);
    record
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[test]
fn an_expired_binding_is_not_named_as_predecessor_unless_the_request_is_a_repeat() {
    for (in_doubt, expected) in [(false, None), (true, Some("b2"))] {
        let mut record = expiring();
        record.renew_if_due("r", at(99));
        assert_eq!(record.operation, None);
        record.renew_if_due("r", at(100));
        record.settle(again(in_doubt), String::new(), SignedDuration::ZERO, at(100));
        record.renew_if_due("r", at(200));
        assert_eq!(record.operation.unwrap().predecessor.as_deref(), expected);
    }
}

#[test]
fn failed_renewals_back_off_to_five_minutes_and_never_fail_the_claim() {
    let (mut record, mut now) = (expiring(), at(200));
    let waits = [(); 11].map(|()| {
        record.renew_if_due("r", now);
        record.settle(Verdict::Refused, "no".into(), SignedDuration::ZERO, now);
        let next = record.next_deadline(now).unwrap();
        next.duration_since(std::mem::replace(&mut now, next)).as_secs()
    });
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    assert_eq!((&record.failure, read(&json!(record).to_string())), (&None, Ok(record.clone())));
}

#[test]
fn a_renewal_that_nobody_begins_is_reported() {
    assert_eq!(expiring().credentials_problem(at(160)), None);
    assert!(expiring().credentials_problem(at(161)).unwrap().ends_with("has not begun"));
}
