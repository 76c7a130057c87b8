//! Bindings whose broker gives them `expires_at` or `renew_before`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use podsmith_testbed::{PODSMITH_NAMESPACE, consistently, eventually, name};
use serde_json::{Value, json};

use crate::bed::{BED, Bed, assert_says, exclusive, pod, with};
use crate::claim::{Claim, asynchronous, once_only};
use crate::proxy::{Answer, BrokerCall};

const AN_HOUR: i64 = 3600;

fn in_seconds(seconds: i64) -> String {
    format!("{:.1}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

fn edited(answer: Answer, edit: impl FnOnce(&mut Value)) -> Answer {
    let Answer::Http { status, body, .. } = answer else { return answer };
    let mut body = serde_json::from_str(&body).unwrap_or_default();
    edit(&mut body);
    Answer::new(status, &body.to_string())
}

/// Adds `metadata` to an answer that has credentials.
fn with_metadata(answer: Answer, metadata: Value) -> Answer {
    edited(answer, |body| {
        if body["credentials"].is_object() {
            body["metadata"] = metadata;
        }
    })
}

/// The first binding is due for renewal in two seconds and expires in `lifetime`. Later ones last an hour.
fn soon_due(call: &BrokerCall, answer: Answer, lifetime: i64) -> Answer {
    match call.earlier {
        0 => with_metadata(answer, json!({"renew_before": in_seconds(2), "expires_at": in_seconds(lifetime)})),
        _ => with_metadata(answer, json!({"expires_at": in_seconds(AN_HOUR)})),
    }
}

/// Waits until the Secrets are those of a later binding, and the broker has no other.
#[track_caller]
fn assert_renewed(claim: &Claim<'_>) {
    claim.has_event("Rotated", "");
    eventually("the old binding is gone", || claim.bindings() == [1] && claim.get("status-description").is_empty());
    assert_ne!(claim.get("bind-id"), claim.calls("bind")[0].binding);
    claim.assert_bound_once();
    assert_eq!(claim.times_provisioned(), 1);
}

#[track_caller]
fn assert_status_reports(bed: &Bed, claim: &str, finding: &str) {
    eventually(finding, || {
        let output = bed.run(&["status", "--all"]);
        let says_so = output.stdout.lines().any(|line| line.contains(claim) && line.contains(finding));
        if says_so && output.status.code() == Some(1) { Ok(()) } else { Err(output.stdout) }
    });
}

#[test]
fn a_binding_is_renewed_by_either_time_and_only_when_it_is_due() {
    let rows = [
        ("renew-before", "renew_before", json!({})),
        ("expires-at", "expires_at", once_only(json!({}))),
        ("renew-async", "renew_before", asynchronous(json!({}))),
    ];
    let claims = rows.map(|(name, key, data)| {
        BED.proxy.on(name, move |call, forward| {
            with_metadata(forward(), json!({key: in_seconds(if call.earlier == 0 { 3 } else { AN_HOUR })}))
        });
        BED.claim(name, data)
    });
    claims.iter().for_each(assert_renewed);
    consistently(Duration::from_secs(1), "no more are made", || claims.iter().all(|it| it.calls("bind").len() == 2));
    for claim in &claims {
        assert!(claim.calls("bind")[1].body["predecessor_binding_id"].is_null(), "the plan is not rotatable");
        assert_eq!(claim.get("status"), "bound");
    }
}

#[test]
fn a_rotatable_plan_gets_the_predecessor_id_unless_the_broker_rejects_it() {
    BED.proxy.on("rotatable", |_, forward| {
        edited(forward(), |catalog| catalog["services"][0]["plans"][0]["binding_rotatable"] = json!(true))
    });
    let [accepted, refused] = [("successor", false), ("no-successor", true)].map(|(name, refuses)| {
        BED.proxy.on(name, move |call, forward| match call.body.get("predecessor_binding_id") {
            Some(_) if refuses => Answer::new(400, "{}"),
            _ => soon_due(call, forward(), AN_HOUR),
        });
        BED.claim(name, json!({"broker": "rotatable"}))
    });
    for (claim, expected) in [(accepted, &[false, true][..]), (refused, &[false, true, false])] {
        assert_renewed(&claim);
        let binds = claim.calls("bind");
        let names_first: Vec<_> =
            binds.iter().map(|it| it.body["predecessor_binding_id"] == binds[0].binding).collect();
        assert_eq!(names_first, expected);
    }
}

#[test]
fn a_renewal_that_fails_is_reported_and_tried_again_with_no_edit() {
    let is_down = Arc::new(AtomicBool::new(true));
    let [valid, expiring] = [("unrenewed", AN_HOUR), ("expired", 3)].map(|(name, lifetime)| {
        let is_down = is_down.clone();
        BED.proxy.on(name, move |call, forward| match (call.kind.as_str(), call.earlier) {
            ("bind", 1..) if is_down.load(SeqCst) => Answer::new(500, r#"{"description": "no more users"}"#),
            _ => soon_due(call, forward(), lifetime),
        });
        BED.claim(name, json!({}))
    });
    valid.shows("bound", &["cannot renew", "no more users"]).has_event("Retrying", "cannot renew");
    assert_eq!(valid.mounted()["username"], valid.calls("bind")[0].binding);
    assert!(valid.api.dry_run(&pod("unrenewed", "unrenewed"))["spec"]["schedulingGates"].is_null());
    assert_status_reports(&BED, "apps/unrenewed", "cannot renew");
    expiring.shows("failed", &["the credentials expired at", "no more users"]);
    assert_status_reports(&BED, "apps/expired", "the credentials expired at");

    is_down.store(false, SeqCst);
    for claim in [valid, expiring] {
        assert_renewed(&claim);
        assert_eq!(claim.get("status"), "bound");
        assert_eq!(BED.status_line(&format!("apps/{}", claim.name)), "");
    }
}

#[test]
fn neither_a_bad_edit_nor_a_failed_rotation_nor_a_stuck_unbind_stops_a_renewal() {
    // Until the test says otherwise, every binding is due in two seconds.
    let (is_garbling, is_short) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(true)));
    let claims = ["wrong-plan-renewed", "misrotated", "never-unbound"].map(|name| {
        let (is_garbling, is_short) = (is_garbling.clone(), is_short.clone());
        BED.proxy.on(name, move |call, forward| match (name, call.kind.as_str()) {
            _ if !is_short.load(SeqCst) => forward(),
            ("misrotated", "bind") if is_garbling.load(SeqCst) => Answer::new(200, "<html>"),
            ("never-unbound", "unbind") => Answer::new(500, ""),
            _ => with_metadata(forward(), json!({"renew_before": in_seconds(2)})),
        });
        BED.claim(name, json!({}))
    });
    let [wrong_plan, misrotated, never_unbound] = &claims;
    wrong_plan.becomes("bound").edit(json!({"plan-id": "plan-large"})).becomes("failed");
    misrotated.becomes("bound");
    is_garbling.store(true, SeqCst);
    misrotated.annotate("podsmith.dev/rotate", "1").shows("failed", &["cannot bind"]);
    is_garbling.store(false, SeqCst);
    never_unbound.has_event("Retrying", "cannot unbind");

    let earlier = claims.each_ref().map(|claim| claim.calls("bind").len());
    for (claim, earlier) in claims.iter().zip(earlier) {
        eventually(&format!("{} is renewed", claim.name), || {
            let delivered = claim.mounted()["username"].take();
            claim.calls("bind")[earlier..].iter().any(|bind| delivered == bind.binding)
        });
    }
    is_short.store(false, SeqCst);
    for claim in &claims {
        eventually(&format!("{} has no other binding", claim.name), || claim.bindings() == [1]);
    }
}

#[test]
fn unusable_expiry_times_are_reported() {
    let rows = [
        ("born-expired", json!({"expires_at": "2019-12-31T23:59:59.0Z"}), "the credentials expired at"),
        ("never-later", json!({"renew_before": in_seconds(1), "expires_at": in_seconds(AN_HOUR)}), "last no longer"),
        ("no-time", json!({"expires_at": "next week"}), "is not a time"),
    ];
    let claims = rows.map(|(name, metadata, finding)| {
        BED.proxy.on(name, move |_, forward| with_metadata(forward(), metadata.clone()));
        (BED.claim(name, json!({})), finding)
    });
    for (claim, finding) in claims {
        assert_status_reports(&BED, &format!("apps/{}", claim.name), finding);
        claim.delete().wait_until_deleted();
        assert_eq!(claim.bindings(), [0]);
    }
}

#[test]
fn expiry_times_survive_a_crash_and_are_fetched_for_a_record_that_lacks_them() {
    let (bed, _guard) = exclusive();
    let own_namespace = bed.cluster.within(PODSMITH_NAMESPACE);
    let read = |claim: &Claim<'_>| {
        let selector = format!("podsmith.dev/instance-id={}", claim.get("instance-id"));
        let stored = own_namespace.list("ConfigMap", &selector).remove(0);
        let record: Value = serde_json::from_str(stored["data"]["record.json"].as_str().unwrap()).unwrap();
        (name(&stored).to_owned(), record)
    };
    let rewrite = |claim: &Claim<'_>, changes| {
        let (name, record) = read(claim);
        own_namespace.patch("ConfigMap", &name, &json!({"data": {"record.json": with(record, changes).to_string()}}));
    };
    bed.proxy
        .on("older", |call, forward| if call.kind == "fetch" { soon_due(call, forward(), AN_HOUR) } else { forward() });
    bed.proxy.on("interrupted", |_, forward| with_metadata(forward(), json!({"expires_at": in_seconds(AN_HOUR)})));
    let (older, interrupted) = (bed.claim("older", json!({})), bed.claim("interrupted", once_only(json!({}))));
    older.becomes("bound");
    let id = interrupted.becomes("bound").get("bind-id");
    bed.podsmith.kill();
    let validity = read(&interrupted).1["binding"]["validity"].take();
    assert!(validity["renewAt"].is_string(), "{validity}");

    rewrite(&older, json!({"binding": {"validity": null}}));
    // This is the record's state if podsmith dies after it writes the Secrets and before it saves the record.
    let operation = json!({
        "task": {"kind": "bind", "id": id}, "stage": {"kind": "send"}, "cleanup": false, "inDoubt": true,
        "revision": "", "since": in_seconds(0), "notBefore": in_seconds(0), "setbacks": 0, "note": "",
    });
    rewrite(&interrupted, json!({"binding": null, "operation": operation}));
    bed.podsmith.restart();
    eventually("the times are back in the record", || read(&interrupted).1["binding"]["validity"] == validity);
    assert_eq!(interrupted.kinds(), ["provision", "bind"]);
    assert_renewed(&older);
    assert_says(&older.kinds().join(" "), &["provision bind fetch bind"]);
}
