//! Malformed claims and configs.

use std::process::Command;

use podsmith_testbed::Output;
use serde_json::json;

use crate::bed::{BED, BINARY, assert_says, with};
use crate::claim::manifest;

#[test]
fn a_malformed_claim_fails_with_a_description_and_an_event_that_name_the_key() {
    let rows = [
        (json!({"action": null}), "action: is missing"),
        (json!({"action": "craete"}), r#"action: unknown value "craete"; did you mean "create"?"#),
        (json!({"action": "bind"}), "instance-id: is missing"),
        (json!({"claim-id": " "}), "claim-id: is missing"),
        (json!({"service-id": null}), "service-id: is missing"),
        (json!({"service-id": "service-postgress"}), r#"service-id: "service-postgress" is not on offer; did you"#),
        (json!({"plan-id": null, "plan_id": "plan-small"}), r#"plan-id: is missing; is "plan_id" meant"#),
        (json!({"plan-id": null, "plan-name": "huge"}), "plan-name: \"huge\" is not on offer; this namespace may"),
        (json!({"plan-id": "plan-archive"}), "action: this plan cannot be bound"),
        (json!({"target-name": "Not/A Name"}), "target-name: \"Not/A Name\" is not a Secret's name"),
        (json!({"target-name": "podsmith-claim-db"}), "target-name: podsmith-claim-*"),
        (json!({"parameters": "[1, 2]"}), "parameters: is not a JSON or YAML map"),
        (json!({"deletion-policy": "Delete"}), r#"deletion-policy: unknown value "Delete"; did you mean "delete"?"#),
        (json!({"broker": "mian"}), "broker: no such broker"),
    ];
    let claims = rows.into_iter().enumerate().map(|(row, (data, says))| (BED.claim(&format!("bad-{row}"), data), says));
    for (claim, says) in claims.collect::<Vec<_>>() {
        claim.shows("failed", &[says]).has_event("ClaimFailed", says);
        assert!(claim.kinds().is_empty());
        claim.delete().wait_until_deleted();
    }
}

#[test]
fn a_bad_edit_of_a_bound_claim_loses_nothing() {
    let claim = BED.claim("misedited", json!({}));
    claim.becomes("bound");
    for (key, wrong, right) in [("plan-id", "plan-large", "plan-small"), ("action", "remove", "create")] {
        claim.edit(json!({key: wrong})).shows("failed", &[&format!("{key}: ")]).assert_bound_once();
        claim.edit(json!({key: right})).becomes("bound");
    }
    assert_eq!(claim.kinds(), ["provision", "bind"]);
}

#[test]
fn an_immutable_claim_gets_an_event() {
    let claim = BED.claim_named("apps", "frozen");
    claim.api.create(&with(manifest("frozen", json!({})), json!({"immutable": true})));
    claim.has_event("ClaimFailed", "immutable: ");
    assert!(claim.kinds().is_empty());
}

#[test]
fn a_bad_config_names_the_field_and_never_repeats_a_password() {
    let broker = |broker| json!({"namespaces": ["shop"], "brokers": {"main": broker}});
    let rows = [
        (json!({"namespaces": ["team-*"]}), "namespaces[0]"),
        (json!({"namespaces": ["kube-system"]}), "never acts in kube-system"),
        (broker(json!({"url": "broker.example"})), "brokers.main.url"),
        (broker(json!({"url": "https://user:s3cret@broker.example"})), "credentialsSecret"),
        (broker(json!({"url": "http://broker.example", "caSecret": "ca"})), "use https"),
        (broker(json!({"url": "https://broker.example", "namespaces": ["lab"]})), "\"lab\" is not served"),
        (broker(json!({"url": "https://broker.example", "timeoutSeconds": 0})), "timeoutSeconds"),
        (broker(json!({"url": "https://broker.example", "credentialSecret": "a"})), "did you mean"),
    ];
    for (claims, says) in rows {
        let config = json!({"plugins": {"claims": claims}}).to_string();
        let output = Output::of(Command::new(BINARY).args(["check", "-"]), &config);
        assert_eq!(output.status.code(), Some(2), "{config}");
        assert_says(&output.stderr, &[says]);
        assert!(!output.stderr.contains("s3cret"), "{}", output.stderr);
    }
}

#[test]
fn a_service_that_two_brokers_offer_needs_the_key_broker() {
    let data = json!({"broker": null, "service-id": null, "service-name": "postgres"});
    let claim = BED.claim_in("other", "ambiguous", data);
    claim.shows("failed", &["broker: several offer this service; name one of: hung, main"]);
    claim.edit(json!({"broker": "main"})).becomes("bound");
}
