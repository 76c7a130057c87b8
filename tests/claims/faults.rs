//! Brokers that fail, stall or lose their answers.

use std::time::Duration;

use podsmith_testbed::{consistently, eventually};
use serde_json::{Value, json};

use crate::bed::BED;
use crate::claim::{Claim, asynchronous, once_only};
use crate::proxy::{Answer, BrokerCall, Latch};

/// The broker does the work, but the first answer of a kind is this one.
fn with_replaced_response(name: &str, kind: &'static str, status: u16, body: &'static str) -> Claim<'static> {
    BED.proxy.on_first(1, kind, name, move |forward| {
        forward();
        Answer::new(status, body)
    });
    BED.claim(name, json!({}))
}

fn gaps(calls: &[BrokerCall]) -> Vec<Duration> {
    calls.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

#[test]
fn what_a_failed_call_may_have_made_is_deleted_once() {
    let answers = [(201, "<html>"), (202, "[]"), (204, ""), (500, "{}"), (503, "")];
    let start =
        |kind| answers.map(|(status, body)| with_replaced_response(&format!("{kind}-{status}"), kind, status, body));
    let (instances, bindings) = (start("provision"), start("bind"));
    for claim in instances {
        claim.shows("failed", &["cannot provision"]);
        assert_eq!(claim.kinds(), ["provision", "deprovision"], "{}", claim.name);
        assert_eq!((claim.times_provisioned(), claim.bindings()), (1, vec![]), "{}", claim.name);
    }
    for claim in bindings {
        claim.shows("failed", &["cannot bind"]);
        assert_eq!(claim.kinds(), ["provision", "bind", "unbind"], "{}", claim.name);
        assert_eq!(claim.bindings(), [0], "{}", claim.name);
    }
}

#[test]
fn a_refusal_or_a_malformed_200_is_not_mitigated() {
    let refused = [400, 408, 409, 422].map(|status| {
        let name = format!("refusal-{status}");
        BED.proxy.on(&name, move |_, _| Answer::new(status, "{}"));
        BED.claim(&name, json!({}))
    });
    let unclear = with_replaced_response("malformed-200", "provision", 200, "<html>");
    for claim in refused.iter().chain([&unclear]) {
        assert_eq!(claim.shows("failed", &["cannot provision"]).kinds(), ["provision"], "{}", claim.name);
    }
    // Its id is still known, so even this instance does not leak.
    unclear.delete().wait_until_deleted();
    assert!(unclear.instances().is_empty());
}

#[test]
fn an_accepted_provision_that_fails_is_cleaned_up_once_and_ends_visibly() {
    let claim = BED.claim("out-of-disk", asynchronous(json!({"parameters": "fail: true"})));
    claim.shows("failed", &["cannot provision", "out of disk"]).has_event("ClaimFailed", "out of disk");
    claim.annotate("example.com/unrelated", "edit");
    consistently(Duration::from_secs(1), "nothing more is ordered", || {
        claim.kinds() == ["provision", "poll provision", "deprovision", "poll deprovision"]
    });
    assert!(claim.instances().is_empty());
}

#[test]
fn a_timeout_and_the_polling_limit_are_cleaned_up() {
    let latch = Latch::default();
    let waiting = latch.clone();
    BED.proxy.on_first(1, "provision", "timed-out", move |forward| {
        let answer = forward();
        waiting.wait();
        answer
    });
    let timed_out = BED.claim("timed-out", json!({"broker": "impatient"}));
    BED.proxy.on_first(usize::MAX, "poll provision", "endless", |_| Answer::new(200, r#"{"state": "in progress"}"#));
    let endless = BED.claim("endless", asynchronous(json!({"broker": "brief"})));

    timed_out.shows("failed", &["cannot provision", "did not answer in 2 s"]);
    latch.open();
    endless.shows("failed", &["cannot provision", "not finished in 1 s"]);
    for claim in [timed_out, endless] {
        eventually("the orphan is gone", || claim.instances().is_empty());
        assert_eq!((claim.calls("provision").len(), claim.times_provisioned()), (1, 1));
    }
}

#[test]
fn a_request_with_a_lost_response_is_repeated_with_the_same_id() {
    let lose_first = |name, kind, data| {
        BED.proxy.on_first(1, kind, name, |forward| {
            forward();
            Answer::Disconnect
        });
        BED.claim(name, data)
    };
    let instance = lose_first("lost-instance", "provision", json!({}));
    let binding = lose_first("lost-binding", "bind", json!({}));
    let credentials = lose_first("lost-credentials", "bind", once_only(json!({})));
    for (claim, kind) in [(&instance, "provision"), (&binding, "bind"), (&credentials, "bind")] {
        claim.becomes("bound").assert_bound_once();
        let sent: Vec<_> = claim.calls(kind).into_iter().map(|it| (it.instance, it.binding, it.body)).collect();
        assert_eq!(sent[0], sent[1]);
    }
    assert_eq!(credentials.kinds(), ["provision", "bind", "bind", "unbind", "bind"]);
}

#[test]
fn a_conflict_on_a_repeated_provision_means_that_the_first_arrived() {
    BED.proxy.on("conflicting", |call, forward| match (call.kind.as_str(), call.earlier, forward()) {
        ("provision", 0, _) => Answer::Disconnect,
        ("provision", _, _) => Answer::new(409, "{}"),
        (_, _, answer) => answer,
    });
    let claim = BED.claim("conflicting", json!({}));
    claim.becomes("bound").assert_bound_once();
    assert_eq!(claim.times_provisioned(), 1);
}

/// The answer to the first provision is lost, its repeat gets 409, and the first poll gets `status`.
fn conflicting(name: &str, data: Value, status: u16) -> Claim<'static> {
    BED.proxy.on(name, move |call, forward| match (call.kind.as_str(), call.earlier, forward()) {
        ("provision", 0, _) => Answer::Disconnect,
        ("provision", 1, _) => Answer::new(409, "{}"),
        ("poll provision", 0, _) => Answer::new(status, "{}"),
        (_, _, answer) => answer,
    });
    BED.claim(name, data)
}

#[test]
fn after_a_conflict_an_error_from_last_operation_is_not_a_success() {
    let claims = [401, 502, 503, 504].map(|status| conflicting(&format!("probe-{status}"), json!({}), status));
    // This instance never becomes ready, and its broker answers 400 to a poll that does not name the operation.
    let data = asynchronous(json!({"action": "provision", "parameters": "fail: true"}));
    let failing = conflicting("probe-failing", data, 503);
    for claim in claims {
        let expected = ["provision", "provision", "poll provision", "poll provision", "bind"];
        assert_eq!(claim.becomes("bound").kinds(), expected, "{}", claim.name);
    }
    failing.shows("failed", &["out of disk"]);
    assert!(failing.instances().is_empty());
}

#[test]
fn a_410_with_no_body_completes_a_deletion() {
    let claims = ["unbind", "deprovision"].map(|kind| with_replaced_response(&format!("gone-{kind}"), kind, 410, ""));
    for claim in claims {
        claim.becomes("bound").edit(json!({"action": "delete"})).becomes("deprovisioned");
        assert_eq!(claim.kinds(), ["provision", "bind", "unbind", "deprovision"]);
    }
}

#[test]
fn a_failing_deletion_is_repeated_and_a_refused_one_keeps_the_instance() {
    BED.proxy.on_first(1, "deprovision", "delete-500", |_| Answer::new(500, ""));
    BED.proxy.on_first(1, "deprovision", "delete-400", |_| Answer::new(400, r#"{"description": "it has backups"}"#));
    let [failing, refused] = ["delete-500", "delete-400"].map(|name| BED.claim(name, json!({"action": "provision"})));
    for claim in [&failing, &refused] {
        claim.becomes("provisioned").edit(json!({"action": "delete"}));
    }
    refused.shows("failed", &["cannot deprovision", "it has backups"]);
    refused.edit(json!({"action": "create"})).becomes("bound").assert_bound_once();
    assert_eq!(refused.times_provisioned(), 1);
    assert_eq!(failing.becomes("deprovisioned").kinds(), ["provision", "deprovision", "deprovision"]);
}

#[test]
fn polls_honour_retry_after_and_retries_back_off() {
    BED.proxy.on_first(1, "poll provision", "paced", |_| Answer::Http {
        status: 200,
        body: r#"{"state": "in progress", "description": "copying"}"#.into(),
        retry_after: Some(2),
    });
    BED.proxy.on_first(2, "provision", "crowded", |_| Answer::new(422, r#"{"error": "ConcurrencyError"}"#));
    let paced = BED.claim("paced", asynchronous(json!({"action": "provision"})));
    let crowded = BED.claim("crowded", json!({}));

    let waited = gaps(&paced.becomes("provisioned").calls("poll provision"));
    assert!(waited[0] >= Duration::from_secs(2), "{waited:?}");
    let waited = gaps(&crowded.becomes("bound").calls("provision"));
    assert!(waited[0] >= Duration::from_millis(500) && waited[1] >= Duration::from_secs(1), "{waited:?}");
    assert_eq!(crowded.kinds(), ["provision", "provision", "provision", "bind"]);
    crowded.has_event("Retrying", "ConcurrencyError");
}

#[test]
fn slow_claims_and_a_slow_broker_delay_no_other() {
    let latch = Latch::default();
    let hang = |subject: &str| {
        let waiting = latch.clone();
        BED.proxy.on(subject, move |_, forward| {
            waiting.wait();
            forward()
        });
    };
    // More than the controller has workers.
    let names: Vec<_> = (0..20).map(|number| format!("slow-{number}")).collect();
    names.iter().for_each(|name| hang(name));
    let slow: Vec<_> = names.iter().map(|name| BED.claim(name, json!({"action": "provision"}))).collect();
    eventually("all are waiting for the broker", || slow.iter().all(|claim| claim.kinds() == ["provision"]));
    hang("hung");

    // This one names no broker, so the one that hangs is asked too.
    let unnamed = BED.claim_in("other", "quick-unnamed", json!({"broker": null}));
    BED.claim("quick", json!({})).becomes("bound");
    unnamed.becomes("bound");
    assert!(!BED.proxy.calls("hung").is_empty());
    assert!(slow.iter().all(|claim| claim.get("status") == "provisioning"));
    latch.open();
    for claim in slow {
        assert_eq!(claim.becomes("provisioned").kinds(), ["provision"]);
    }
}
