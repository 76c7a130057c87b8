//! What a claim's author cannot do, and how brokers are trusted.

use podsmith_api::json::items;
use podsmith_testbed::eventually;
use serde_json::{Value, json};

use crate::bed::{BED, SECURE, pod, secret};
use crate::claim::{entries, manifest};
use crate::proxy::Latch;

#[test]
fn another_namespaces_instance_is_treated_as_unknown() {
    let (held, retained) = (BED.claim("guarded", json!({})), BED.claim("guarded-retained", json!({})));
    let ids = [&held, &retained].map(|claim| claim.becomes("bound").get("instance-id"));
    retained.delete().wait_until_deleted();

    let mut claims = Vec::new();
    for (number, id) in [&ids[0], &ids[1], "never-made", "a,podsmith.dev/record"].into_iter().enumerate() {
        for action in ["bind", "create", "unbind", "deprovision", "delete"] {
            let data = json!({
                "action": action, "instance-id": id, "bind-id": held.get("bind-id"),
                "status": "bound", "deletion-policy": "delete",
            });
            claims.push(BED.claim_in("other", &format!("foreign-{number}-{action}"), data));
        }
    }
    for claim in claims {
        claim.shows("failed", &["instance-id: podsmith knows no such instance in this namespace"]);
        assert_eq!((claim.secret(), claim.times_provisioned()), (Value::Null, 0));
        claim.delete().wait_until_deleted();
    }
    assert_eq!(held.kinds(), ["provision", "bind"]);
    assert_eq!(retained.kinds(), ["provision", "bind", "unbind"]);
}

#[test]
fn ids_that_an_author_overwrites_are_never_sent_to_the_broker() {
    let (neighbour, claim) = (BED.claim("neighbour", json!({})), BED.claim_in("other", "edited", json!({})));
    let theirs = neighbour.becomes("bound").object()["data"].take();
    let own = claim.becomes("bound").get("instance-id");
    claim.edit(json!({
        "action": "delete", "deletion-policy": "delete",
        "instance-id": theirs["instance-id"], "bind-id": theirs["bind-id"],
    }));
    claim.shows("failed", &["instance-id:", &own]).delete().wait_until_deleted();
    assert!(claim.instances().is_empty());
    assert_eq!(neighbour.kinds(), ["provision", "bind"]);
}

#[test]
fn a_second_claim_of_the_namespace_may_share_an_instance_but_not_deprovision_it() {
    let owner = BED.claim("shared", json!({}));
    let id = owner.becomes("bound").get("instance-id");
    BED.claim("usurper", json!({"action": "delete", "instance-id": id})).shows("failed", &["the claim shared has it"]);

    let guest = BED.claim("guest", json!({"action": "bind", "instance-id": id, "deletion-policy": "delete"}));
    assert_eq!(guest.becomes("bound").secret()["host"], owner.secret()["host"]);
    guest.delete().wait_until_deleted();
    owner.assert_bound_once();

    let guest = BED.claim("guest", json!({"action": "bind", "instance-id": id}));
    guest.becomes("bound");
    owner.edit(json!({"action": "delete"})).shows("deprovisioning", &["the claim guest still shares the instance"]);
    assert_eq!(owner.bindings(), [1]);
    guest.delete().wait_until_deleted();
    assert!(owner.becomes("deprovisioned").instances().is_empty());
}

#[test]
fn a_secret_that_is_not_the_claims_is_never_written_or_deleted() {
    let (apps, data) = (BED.namespace("apps"), json!({"key": "kept"}));
    for name in ["taken-creds", "podsmith-claim-shadowed", "precious"] {
        apps.create(&secret(name, data.clone()));
    }
    let (taken, shadowed) = (BED.claim("taken", json!({})), BED.claim("shadowed", json!({})));
    taken.shows("failed", &["target-name: the Secret taken-creds exists"]);
    shadowed.shows("failed", &["metadata.name: the Secret podsmith-claim-shadowed exists"]);
    assert_eq!((taken.kinds().len(), shadowed.kinds().len()), (0, 0));

    let retargeted = BED.claim("retargeted", json!({}));
    retargeted.becomes("bound");
    let rival = BED.claim("rival", json!({"target-name": "retargeted-creds"}));
    rival.shows("failed", &["target-name:"]).delete().wait_until_deleted();
    retargeted.edit(json!({"target-name": "precious"})).shows("failed", &["target-name:"]).assert_bound_once();
    retargeted.edit(json!({"action": "delete"})).becomes("deprovisioned");

    for claim in [taken, shadowed, retargeted] {
        claim.delete().wait_until_deleted();
    }
    for name in ["taken-creds", "podsmith-claim-shadowed", "precious"] {
        assert_eq!(entries(&apps, name), data);
    }
}

#[test]
fn a_secret_that_appears_during_the_bind_is_kept_and_the_binding_is_not() {
    let latch = Latch::default();
    let waiting = latch.clone();
    BED.proxy.on_first(1, "bind", "overtaken", move |forward| {
        waiting.wait();
        forward()
    });
    let claim = BED.claim("overtaken", json!({}));
    eventually("the call is under way", || !claim.calls("bind").is_empty());
    claim.api.create(&secret("overtaken-creds", json!({"key": "kept"})));
    latch.open();
    claim.shows("failed", &["target-name:"]);
    assert_eq!((claim.bindings(), claim.secret()), (vec![0], json!({"key": "kept"})));
}

#[test]
fn podsmith_has_no_rights_outside_the_listed_namespaces() {
    let unlisted = BED.cluster.namespace("unlisted");
    unlisted.create(&manifest("unserved", json!({})));
    let podsmith = BED.cluster.as_podsmith().within(unlisted.name());
    assert_eq!(podsmith.try_create(&secret("any", json!({}))).unwrap_err().code, Some(403));
    assert_eq!(podsmith.try_patch("ConfigMap", "unserved", &json!({})).unwrap_err().code, Some(403));
    assert_eq!(podsmith.kubectl(&["auth", "can-i", "get", "secrets"], "").stdout.trim(), "no");
    let refusal = unlisted.try_dry_run(&pod("app", "unserved")).unwrap_err().message;
    assert!(refusal.contains("plugins.claims.namespaces"), "{refusal}");
}

#[test]
fn brokers_are_called_with_their_own_credentials_and_ca() {
    let [secure, untrusted, locked] =
        ["secure", "untrusted", "locked"].map(|broker| BED.claim(&format!("at-{broker}"), json!({"broker": broker})));
    secure.becomes("bound");
    untrusted.shows("provisioning", &["the broker untrusted cannot be reached", "certificate"]);
    locked.shows("failed", &["the broker locked answered 401"]);
    let ordered = SECURE.0.state()["provisioned"].take();
    assert_eq!(items(&ordered).iter().map(|it| &it["instance_name"]).collect::<Vec<_>>(), ["at-secure"]);
}

#[test]
fn the_config_limits_brokers_and_plans_by_namespace() {
    let elsewhere = BED.claim_in("other", "not-its-broker", json!({"broker": "narrow"}));
    let large = BED.claim("not-its-plan", json!({"broker": "narrow", "plan-id": "plan-large"}));
    let by_url = BED.claim("by-url", json!({"broker": BED.proxy.url("unlisted")}));
    BED.claim("its-plan", json!({"broker": "narrow"})).becomes("bound");
    elsewhere.shows("failed", &["broker: no such broker; this namespace may use: hung, main"]);
    large.shows("failed", &["plan-id: \"plan-large\" is not on offer"]);
    by_url.shows("failed", &["broker: no such broker"]);
    assert!(BED.proxy.calls("unlisted").is_empty());
}
