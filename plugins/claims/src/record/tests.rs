use jiff::SignedDuration;
use serde_json::json;

use super::*;

fn bind() -> Task {
    Task::Bind(Binding { id: "b".into(), rotation: None, validity: None })
}

fn retry(in_doubt: bool) -> CallResult {
    CallResult::Retry { in_doubt, retry_after: SignedDuration::ZERO }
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
fn version_1_round_trips_and_a_later_version_is_an_error() {
    let record = read(VERSION_1).unwrap();
    assert_eq!(record.binding_ids(), ["b1", "b2", "b3"]);
    assert_eq!(json!(record), serde_json::from_str::<Value>(VERSION_1).unwrap());
    let later = read(&VERSION_1.replace(r#""version": 1"#, r#""version": 2"#));
    assert_eq!(later.unwrap_err(), "it has version 2, and this podsmith reads version 1");
}

#[test]
fn failures_double_the_delay_up_to_a_minute() {
    let (mut record, now) = (read(VERSION_1).unwrap(), Timestamp::UNIX_EPOCH);
    let waits = [(); 9].map(|()| {
        record.apply_result(retry(false), String::new(), SignedDuration::ZERO, now);
        record.operation.as_ref().unwrap().not_before.as_millisecond()
    });
    assert_eq!(waits, [500, 1000, 2000, 4000, 8000, 16000, 32000, 60000, 60000]);
}

#[test]
fn an_operation_is_retrying_from_a_failed_call_until_one_that_works() {
    for working in [CallResult::InProgress { retry_after: None }, CallResult::NextStage(Stage::Fetch)] {
        for failed in [retry(false), CallResult::Resend] {
            let mut record = read(VERSION_1).unwrap();
            let mut message_after = |result| {
                record.apply_result(result, "why".into(), SignedDuration::ZERO, at(0));
                let stored = read(&json!(record).to_string()).unwrap();
                stored.operation.unwrap().retry_message().map(str::to_owned)
            };
            assert_eq!(message_after(failed).as_deref(), Some("cannot bind: why; trying again"));
            assert_eq!(message_after(working.clone()), None);
        }
    }
}

#[test]
fn phases_keep_their_stored_names() {
    let phases = [Phase::Claimed, Phase::Deleting, Phase::Retained, Phase::Abandoned];
    assert_eq!(json!(phases), json!(["held", "deleted", "retained", "abandoned"]));
}

#[test]
fn repeated_replacements_end_in_a_failure() {
    let mut record = Record { failure: None, ..read(VERSION_1).unwrap() };
    let rounds = (1..100).find(|_| {
        record.operation = Some(Operation::new(bind(), "r", Timestamp::UNIX_EPOCH));
        record.apply_result(CallResult::Replace, "lost".into(), SignedDuration::ZERO, Timestamp::UNIX_EPOCH);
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
        record.apply_result(retry(in_doubt), String::new(), SignedDuration::ZERO, at(100));
        record.renew_if_due("r", at(200));
        assert_eq!(record.operation.unwrap().predecessor.as_deref(), expected);
    }
}

#[test]
fn failed_renewals_back_off_to_five_minutes_and_never_fail_the_claim() {
    let (mut record, mut now) = (expiring(), at(200));
    let waits = [(); 11].map(|()| {
        record.renew_if_due("r", now);
        record.apply_result(CallResult::Rejected, "no".into(), SignedDuration::ZERO, now);
        let next = record.next_deadline(now).unwrap();
        next.duration_since(std::mem::replace(&mut now, next)).as_secs()
    });
    assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    assert_eq!((&record.failure, read(&json!(record).to_string())), (&None, Ok(record.clone())));
}

#[test]
fn an_overdue_renewal_is_reported() {
    assert_eq!(expiring().credentials_problem(at(160)), None);
    assert!(expiring().credentials_problem(at(161)).unwrap().ends_with("has not begun"));
}
