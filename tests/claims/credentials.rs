//! The Secrets: their content, rotation and repair.

use std::sync::mpsc;
use std::time::Duration;

use podsmith_testbed::eventually;
use serde_json::{Value, json};

use crate::bed::{BED, pod, with};
use crate::claim::{entries, once_only};
use crate::proxy::Answer;

#[test]
fn credentials_have_a_defined_encoding_and_the_mounted_secret_has_a_type() {
    let claim = BED.claim("encoded", json!({}));
    let typed = BED.claim("typed", json!({"binding-type": "postgresql"}));
    let secret = claim.becomes("bound").secret();
    let expected = json!({
        "host": format!("{}.example", claim.get("instance-id")),
        "port": "5432",
        "username": claim.get("bind-id"),
        "password": secret["password"].as_str().filter(|password| password.starts_with("s3cret-")),
        "options": r#"{"ssl":true}"#,
    });
    assert_eq!(secret, expected);
    assert_eq!(claim.mounted(), with(expected, json!({"type": "postgres", "provider": "main"})));
    assert_eq!(typed.becomes("bound").mounted()["type"], "postgresql");
}

#[test]
fn a_binding_with_no_credentials_or_an_odd_key_still_gets_its_secrets() {
    let [empty, odd] = [("no-keys", "{}"), ("odd-key", r#"{"credentials": {"a b/c": null}}"#)].map(|(name, body)| {
        BED.proxy.on_first(1, "bind", name, |_| Answer::new(201, body));
        BED.claim(name, json!({}))
    });
    assert_eq!(empty.becomes("bound").mounted(), json!({"type": "postgres", "provider": "main"}));
    let secret = odd.becomes("bound").secret().to_string();
    assert!(secret.starts_with(r#"{"a-b-c-"#) && secret.ends_with(r#":"null"}"#), "{secret}");
}

#[test]
fn rotation_binds_anew_and_unbinds_the_old_after_the_grace_period() {
    let (seen, at_unbind) = mpsc::channel();
    BED.proxy.on_first(1, "unbind", "rotated", move |forward| {
        let claim = BED.claim_named("apps", "rotated");
        seen.send((claim.bindings(), claim.mounted()["username"].take())).ok();
        forward()
    });
    let claim = BED.claim("rotated", json!({}));
    let old = claim.becomes("bound").secret();
    claim.annotate("podsmith.dev/rotate", "2026-03").has_event("Rotated", "");
    eventually("the old binding is gone", || claim.kinds().len() == 4 && claim.bindings() == [1]);

    claim.becomes("bound").assert_bound_once();
    assert_ne!(claim.secret()["password"], old["password"]);
    assert_eq!(at_unbind.recv().unwrap(), (vec![2], json!(claim.get("bind-id"))));
    let (bind, unbind) = (claim.calls("bind").remove(1), claim.calls("unbind").remove(0));
    assert_eq!(unbind.binding, old["username"]);
    assert!(unbind.at - bind.at >= Duration::from_secs(2));
}

#[test]
fn a_failed_rotation_leaves_the_old_credentials() {
    BED.proxy.on("unrotated", |call, forward| match (call.kind.as_str(), call.earlier) {
        ("bind", 1) => Answer::new(500, ""),
        _ => forward(),
    });
    let claim = BED.claim("unrotated", json!({}));
    let old = claim.becomes("bound").secret();
    claim.annotate("podsmith.dev/rotate", "1").shows("failed", &["cannot bind"]).assert_bound_once();
    assert_eq!(claim.secret(), old);

    claim.annotate("podsmith.dev/rotate", "2").has_event("Rotated", "");
    assert_ne!(claim.secret(), old);
}

#[test]
fn a_deleted_or_renamed_secret_is_written_again() {
    let (fetched, rebound) = (BED.claim("fetched", json!({})), BED.claim("rebound", once_only(json!({}))));
    let [before, lost] = [&fetched, &rebound].map(|claim| claim.becomes("bound").secret());
    for claim in [&fetched, &rebound] {
        claim.api.delete("Secret", &format!("{}-creds", claim.name));
        eventually("the Secret is back", || !claim.secret().is_null());
    }
    assert_eq!(fetched.secret(), before);
    assert_ne!(rebound.secret(), lost);

    let unlabel = json!({"metadata": {"labels": null}});
    fetched.api.patch("Secret", "podsmith-claim-fetched", &unlabel);
    eventually("the label is back", || {
        fetched.api.get("Secret", "podsmith-claim-fetched")["metadata"]["labels"] != Value::Null
    });

    fetched.edit(json!({"target-name": "fetched-elsewhere"}));
    eventually("it has moved", || entries(&fetched.api, "fetched-elsewhere") == before && fetched.secret().is_null());
    assert_eq!(fetched.calls("bind").len(), 1);
}

#[test]
fn credentials_appear_in_no_status_event_record_or_log() {
    BED.proxy.on_first(1, "bind", "echoed", |_| {
        let description = format!("{} is wrong for postgres://app:s3cret-db@db/app", BED.broker.password());
        Answer::new(400, &json!({"description": description}).to_string())
    });
    BED.proxy.on_first(1, "bind", "garbled", |_| Answer::new(201, r#"{"credentials": "s3cret-garbled"}"#));
    BED.proxy.on_first(1, "bind", "oversized", |_| {
        Answer::new(201, &json!({"credentials": {"password": "s3cret".repeat(200_000)}}).to_string())
    });
    let [echoed, garbled, oversized, sound] =
        ["echoed", "garbled", "oversized", "sound"].map(|name| BED.claim(name, json!({})));
    echoed.shows("failed", &["*** is wrong for postgres://***@db/app"]);
    garbled.shows("failed", &["malformed body"]);
    assert_eq!(oversized.shows("failed", &["was refused"]).kinds(), ["provision", "bind", "unbind"]);
    sound.becomes("bound").api.create(&pod("sound", "sound"));
    BED.assert_no_credentials_shown();
}

#[test]
fn a_rename_keeps_the_credentials_when_the_new_binding_is_refused() {
    let claim = BED.claim("moved", once_only(json!({})));
    let before = claim.becomes("bound").secret();
    BED.proxy.on("moved", |_, _| Answer::new(422, "{}"));
    claim.edit(json!({"target-name": "moved-elsewhere"}));
    claim.shows("failed", &["cannot bind"]);
    assert_eq!((entries(&claim.api, "moved-elsewhere"), claim.secret()), (before, Value::Null));
}
