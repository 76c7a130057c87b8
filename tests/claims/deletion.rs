//! Deleting a claim or its namespace, and what is retained.

use podsmith_testbed::{PODSMITH_NAMESPACE, eventually};
use serde_json::{Value, json};

use crate::bed::{BED, assert_says, exclusive};
use crate::claim::asynchronous;
use crate::proxy::{Answer, Latch};

#[test]
fn a_deleted_claim_is_unbound_and_its_instance_can_be_claimed_again() {
    let claim = BED.claim("pruned", json!({}));
    let id = claim.becomes("bound").get("instance-id");
    claim.delete().wait_until_deleted();
    assert_eq!((claim.bindings(), claim.secret(), claim.mounted()), (vec![0], Value::Null, Value::Null));
    assert_says(&BED.status_line(&id), &["retained", "apps/pruned", "postgres/small at main"]);

    let again = BED.claim("pruned", json!({"instance-id": id, "deletion-policy": "delete"}));
    again.becomes("bound").assert_bound_once();
    assert_eq!(again.times_provisioned(), 1);
    again.delete().wait_until_deleted();
    assert!(again.instances().is_empty());
    let records = BED.cluster.within(PODSMITH_NAMESPACE).list("ConfigMap", "podsmith.dev/record");
    assert!(!records.iter().any(|record| record.to_string().contains(&id)));
}

#[test]
fn a_claim_deleted_in_mid_flight_leaks_nothing() {
    let latch = Latch::default();
    let waiting = latch.clone();
    BED.proxy.on_first(1, "bind", "hasty", move |forward| {
        waiting.wait();
        forward()
    });
    let claim = BED.claim("hasty", asynchronous(json!({"deletion-policy": "delete"})));
    eventually("the call is under way", || !claim.calls("bind").is_empty());
    claim.delete();
    latch.open();
    claim.wait_until_deleted();
    assert_eq!((claim.instances().len(), claim.secret()), (0, Value::Null));
}

#[test]
fn losing_the_label_never_deprovisions() {
    let claim = BED.claim("unlabelled", json!({"deletion-policy": "delete"}));
    let label = |value| claim.api.patch("ConfigMap", "unlabelled", &json!({"metadata": {"labels": {"type": value}}}));
    claim.becomes("bound");
    label(Value::Null);
    eventually("it is let go", || claim.object()["metadata"]["finalizers"].is_null());
    assert_eq!(claim.bindings(), [0]);

    let revoked = claim.get("bind-id");
    label(json!("service-plan-claim"));
    eventually("it is bound anew", || claim.get("bind-id") != revoked);
    claim.becomes("bound").assert_bound_once();
    assert_eq!(claim.times_provisioned(), 1);
}

#[test]
fn with_the_broker_gone_an_annotation_abandons_the_claim() {
    let claim = BED.claim("stranded", json!({"deletion-policy": "delete"}));
    let id = claim.becomes("bound").get("instance-id");
    BED.proxy.on("stranded", |_, _| Answer::Disconnect);
    claim.delete().shows("unbinding", &["cannot unbind", "podsmith.dev/abandon=true"]);
    claim.annotate("podsmith.dev/abandon", "true").wait_until_deleted();
    assert_eq!((claim.bindings(), claim.secret()), (vec![1], Value::Null));
    assert_says(&BED.status_line(&id), &["abandoned", "apps/stranded"]);

    // The broker is back, and the binding that was left there is cleaned up.
    BED.proxy.clear("stranded");
    let again = BED.claim("stranded", json!({"instance-id": id, "action": "provision"}));
    again.becomes("provisioned");
    assert_eq!((again.bindings(), again.calls("bind").len()), (vec![0], 1));
}

#[test]
fn a_namespace_is_deleted_without_waiting_for_the_broker_and_a_recreated_one_needs_a_hand_over() {
    let retained = BED.claim_in("doomed", "ns-retained", json!({}));
    let [deleted, stuck, given_up] = ["ns-deleted", "ns-stuck", "ns-given-up"]
        .map(|name| BED.claim_in("doomed", name, json!({"deletion-policy": "delete"})));
    let [retained_id, _, stuck_id, given_up_id] =
        [&retained, &deleted, &stuck, &given_up].map(|claim| claim.becomes("bound").get("instance-id"));
    for claim in [&stuck, &given_up] {
        BED.proxy.on(&claim.name, |_, _| Answer::Disconnect);
    }
    BED.cluster.delete("Namespace", "doomed");
    eventually("the broker has been tried", || !stuck.calls("unbind").is_empty());
    assert_says(&BED.status_line(&stuck_id), &["doomed/ns-stuck"]);
    eventually("the namespace is gone", || BED.cluster.try_get("Namespace", "doomed").is_none());
    eventually("the broker has followed", || deleted.instances().is_empty() && retained.bindings() == [0]);

    // The cleanup continues from the records, which can be abandoned too.
    BED.proxy.clear("ns-stuck");
    let (own_namespace, selector) =
        (BED.cluster.within(PODSMITH_NAMESPACE), format!("podsmith.dev/instance-id={given_up_id}"));
    own_namespace
        .kubectl(&["annotate", "configmap", "--selector", &selector, "podsmith.dev/abandon=true"], "")
        .success();
    eventually("it is abandoned", || BED.status_line(&given_up_id).contains("abandoned"));

    BED.upgrade();
    let new_claim = BED.claim_in("doomed", "ns-retained", json!({"instance-id": retained_id}));
    let description = new_claim.shows("failed", &["instance-id: an earlier namespace"]).get("status-description");
    assert_eq!(new_claim.bindings(), [0]);
    let (_, command) = description.split_once("kubectl ").unwrap();
    BED.cluster.kubectl(&command.split(' ').collect::<Vec<_>>(), "").success();
    new_claim.becomes("bound").assert_bound_once();
    eventually("the broker that came back has followed", || stuck.instances().is_empty());
}

#[test]
fn a_namespace_deleted_while_podsmith_is_down_is_cleaned_up_and_reported() {
    let (bed, _guard) = exclusive();
    let claim = bed.claim_in("doomed", "unseen", json!({"deletion-policy": "delete"}));
    claim.becomes("bound");
    bed.podsmith.kill();
    bed.cluster.delete("Namespace", "doomed");
    eventually("podsmith's Role is gone", || claim.api.list("Role", "").is_empty());
    bed.podsmith.restart();
    eventually("the broker has followed", || claim.instances().is_empty());

    let line = bed.status_line("doomed/unseen holds up");
    let (_, command) = line.split_once("kubectl ").unwrap();
    let args: Vec<_> = command.split(' ').map(|word| word.trim_matches('\'')).collect();
    bed.cluster.kubectl(&args, "").success();
    claim.wait_until_deleted();
}
