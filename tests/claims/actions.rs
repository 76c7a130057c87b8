//! A claim's actions: those that Deis steward supports, and the cases that it ignores.

use podsmith_testbed::eventually;
use serde_json::{Value, json};

use crate::bed::{BED, with};
use crate::claim::{asynchronous, manifest};
use crate::proxy::{Answer, Latch};

#[test]
fn a_steward_claim_goes_through_provision_bind_unbind_and_deprovision() {
    let claim = BED.claim_in("shop", "steward", json!({"broker": null, "action": "provision"}));
    claim.becomes("provisioned").has_event("Provisioned", "");
    assert_eq!((claim.bindings(), claim.secret()), (vec![0], Value::Null));

    claim.edit(json!({"action": "bind"})).becomes("bound").assert_bound_once();
    let (first, secret) = (claim.get("bind-id"), claim.api.get("Secret", "steward-creds"));
    assert_eq!(secret["type"], "Opaque");
    assert_eq!(claim.object()["data"]["extra"], "");

    claim.edit(json!({"action": "unbind"})).becomes("unbound");
    assert_eq!((claim.bindings(), claim.secret(), claim.mounted()), (vec![0], Value::Null, Value::Null));
    claim.edit(json!({"action": "bind"})).becomes("bound").assert_bound_once();
    assert_ne!(claim.get("bind-id"), first);

    claim.edit(json!({"action": "unbind"})).becomes("unbound");
    claim.edit(json!({"action": "deprovision"})).becomes("deprovisioned");
    assert_eq!(claim.kinds(), ["provision", "bind", "unbind", "bind", "unbind", "deprovision"]);
    assert!(claim.instances().is_empty());
}

#[test]
fn create_and_delete_keep_the_authors_keys_and_metadata() {
    let claim = BED.claim_named("apps", "kept");
    let metadata = json!({"labels": {"team": "a"}, "annotations": {"note": "b"}, "finalizers": ["example.com/hold"]});
    let written = with(manifest("kept", json!({"own-key": " x\n"})), json!({"metadata": metadata}));
    claim.api.create(&written);
    claim.becomes("bound").assert_bound_once();
    let mut stored = claim.object();
    assert_eq!(stored["metadata"]["finalizers"], json!(["example.com/hold", "podsmith.dev/claims"]));
    stored["metadata"]["finalizers"] = metadata["finalizers"].clone();
    assert_eq!(with(stored.clone(), written), stored);

    claim.edit(json!({"action": "delete"})).becomes("deprovisioned");
    assert_eq!((claim.get("action"), claim.secret()), ("delete".into(), Value::Null));
    assert_eq!(claim.kinds(), ["provision", "bind", "unbind", "deprovision"]);

    claim.delete();
    eventually("only the other finalizer is left", || {
        claim.object()["metadata"]["finalizers"] == metadata["finalizers"]
    });
}

#[test]
fn replacing_a_claim_with_its_manifest_provisions_nothing_new() {
    let claim = BED.claim("replaced", json!({}));
    claim.becomes("bound");
    claim.api.try_replace(&manifest("replaced", json!({}))).unwrap();
    claim.becomes("bound").assert_bound_once();
    assert_eq!(claim.object()["metadata"]["finalizers"], json!(["podsmith.dev/claims"]));
    assert_eq!(claim.kinds(), ["provision", "bind"]);
}

#[test]
fn requests_carry_the_version_the_context_and_the_parameters() {
    let data = json!({
        "service-id": null, "plan-id": null,
        "service-name": "postgres", "plan-name": "small", "parameters": "size: 10\nzones: [a, b]",
    });
    let claim = BED.claim("ordered", data);
    claim.becomes("bound");

    let uid = |namespace| BED.cluster.get("Namespace", namespace)["metadata"]["uid"].take();
    let call = claim.calls("provision").remove(0);
    assert_eq!(call.headers["x-broker-api-version"], "2.17");
    let expected = json!({
        "service_id": "service-postgres",
        "plan_id": "plan-small",
        "organization_guid": uid("kube-system"),
        "space_guid": uid("apps"),
        "context": {
            "platform": "kubernetes", "namespace": "apps", "clusterid": uid("kube-system"), "instance_name": "ordered",
        },
        "parameters": {"size": 10, "zones": ["a", "b"]},
    });
    assert_eq!(call.body, expected);
}

#[test]
fn each_status_shows_while_its_call_is_under_way() {
    let steps = [
        ("provision", "provisioning"),
        ("poll provision", "provisioning-async"),
        ("bind", "binding"),
        ("poll bind", "binding"),
        ("fetch", "binding"),
        ("unbind", "unbinding"),
        ("poll unbind", "unbinding"),
        ("deprovision", "deprovisioning"),
        ("poll deprovision", "deprovisioning-async"),
    ];
    let (seen, shown) = std::sync::mpsc::channel();
    BED.proxy.on("staged", move |call, forward| {
        seen.send((call.kind.clone(), BED.claim_named("apps", "staged").get("status"))).ok();
        forward()
    });
    let claim = BED.claim("staged", asynchronous(json!({})));
    claim.becomes("bound").assert_bound_once();
    claim.edit(json!({"action": "delete"})).becomes("deprovisioned");
    assert_eq!(shown.try_iter().collect::<Vec<_>>(), steps.map(|(kind, status)| (kind.into(), status.into())));
    assert!(claim.instances().is_empty());
}

#[test]
fn delete_while_only_provisioned_and_deprovision_while_bound() {
    let provisioned = BED.claim("only-provisioned", json!({"action": "provision"}));
    let bound = BED.claim("still-bound", json!({}));
    provisioned.becomes("provisioned").edit(json!({"action": "delete"})).becomes("deprovisioned");
    bound.becomes("bound").edit(json!({"action": "deprovision"})).becomes("deprovisioned");
    assert_eq!(provisioned.kinds(), ["provision", "deprovision"]);
    assert_eq!(bound.kinds(), ["provision", "bind", "unbind", "deprovision"]);

    let former = bound.calls("provision").remove(0).instance;
    bound.edit(json!({"action": "create"})).becomes("bound").assert_bound_once();
    assert_ne!(bound.get("instance-id"), former);
}

#[test]
fn a_changed_action_applies_after_the_operation_in_progress() {
    let rows: [(_, _, &[_]); 2] = [
        ("turned-early", "provision", &["provision", "poll provision", "deprovision", "poll deprovision"]),
        (
            "turned-late",
            "poll bind",
            &["poll bind", "fetch", "unbind", "poll unbind", "deprovision", "poll deprovision"],
        ),
    ];
    for (name, held, last_calls) in rows {
        let latch = Latch::default();
        let waiting = latch.clone();
        BED.proxy.on_first(1, held, name, move |forward| {
            waiting.wait();
            forward()
        });
        let claim = BED.claim(name, asynchronous(json!({})));
        eventually("the call is under way", || !claim.calls(held).is_empty());
        claim.edit(json!({"action": "delete"}));
        latch.open();
        claim.becomes("deprovisioned");
        assert_eq!(claim.kinds().into_iter().skip_while(|kind| kind != held).collect::<Vec<_>>(), last_calls);
        assert_eq!((claim.instances().len(), claim.secret()), (0, Value::Null));
    }
}

#[test]
fn a_failed_claim_is_tried_again_after_an_edit() {
    let refused = BED.claim("refused", json!({"parameters": r#"{"invalid": 1}"#}));
    refused.shows("failed", &["cannot provision", "400", "the parameter invalid is not allowed"]);
    refused.edit(json!({"parameters": null})).becomes("bound").assert_bound_once();
    assert_eq!(refused.kinds(), ["provision", "provision", "bind"]);

    BED.proxy.on_first(1, "bind", "retried", |_| Answer::new(400, "{}"));
    let retried = BED.claim("retried", json!({}));
    retried.shows("failed", &["cannot bind"]);
    retried.edit(json!({"claim-id": "2"})).becomes("bound").assert_bound_once();
    assert_eq!(retried.kinds(), ["provision", "bind", "bind"]);
}
