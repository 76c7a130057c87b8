//! A StatefulSet's claims cannot change their class, so they have to be right from the start.

use podsmith_api::json::items;
use podsmith_testbed::manifest::merged;
use podsmith_testbed::{eventually, name};
use serde_json::json;

use crate::bed::*;

#[test]
fn a_claim_waits_while_podsmith_is_down_and_others_do_not() {
    let cluster = new_cluster();
    let shop = cluster.namespace("down");
    let _kubelet = shop.kubelet(|_| true);
    // It predates podsmith, so its pods would not wait by themselves.
    create_database(&shop, 1, &format!("[{{name: fast, ordinals: [1], {}}}]", data_claim("{storageClassName: fast}")));
    let podsmith = start(&cluster);
    adopt(&shop);
    wait_for_status(&shop, "StatefulSet", "db", "Current");
    let used = shop.get(CLAIM, "data-db-0");
    let like_it = |name: &str| {
        let claim = json!({"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": name}, "spec": used["spec"]});
        merged(claim, "spec: {volumeName: null}")
    };

    let is_named =
        || cluster.get("MutatingWebhookConfiguration", "podsmith")["webhooks"].to_string().contains("data-db");
    eventually("the registration names the claim", is_named);
    podsmith.kill();
    eventually("a claim of that name is refused", || shop.try_dry_run(&like_it("data-db-1")).is_err());
    for unrelated in ["data-other-1", "data-db-backup", "scratch"] {
        shop.dry_run(&like_it(unrelated));
    }
    cluster.dry_run(&like_it("data-db-1"));
    shop.patch("StatefulSet", "db/scale", &json!({"spec": {"replicas": 2}}));
    eventually("the StatefulSet is held back", || shop.warning_events().concat().contains("failed calling webhook"));

    podsmith.restart();
    shop.wait_for_pods("app=db", 2);
    assert_eq!(shop.get(CLAIM, "data-db-1")["spec"]["storageClassName"], "fast");
    assert_eq!(shop.get(CLAIM, "data-db-0")["metadata"]["uid"], used["metadata"]["uid"]);

    shop.patch("StatefulSet", "db", &json!({"metadata": {"annotations": {LIST: null}}}));
    eventually("the registration no longer names it", || !is_named());

    // A pod that is created while the registration is deleted lacks its template, but is not evicted for that.
    shop.create(&replicated("Deployment", "api", 1, "[{name: a, args: [x]}]", "", ""));
    wait_until_ready(&shop, 3);
    wait_for_status(&shop, "StatefulSet", "db", "");
    eventually("its count is kept", || shop.get("Deployment", "api").to_string().contains("instances-applied"));
    podsmith.kill();
    cluster.delete("MutatingWebhookConfiguration", "podsmith");
    let missed = replace_a_pod(&shop, "api");
    assert!(items(&missed["spec"]["containers"][0]["args"]).is_empty());
    eventually("the API server's clock has moved on", || {
        let probe = shop.dry_run(&like_it("probe"));
        probe["metadata"]["creationTimestamp"] != missed["metadata"]["creationTimestamp"]
    });
    podsmith.restart();
    wait_for_status(&shop, "Deployment", "api", "Blocked");
    assert_says(&findings(&cluster, "problems").concat(), &[&format!("{} lacks what instances", name(&missed))]);
    assert_eq!(name(&shop.pods("app=api")[0]), name(&missed));
}

#[test]
fn an_edit_is_checked_for_more_claims_than_it_may_read() {
    let shop = shared().namespace_with_labels("many", &[(LABEL, "true")]);
    let claim = "{storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    // With no kubelet, only the first pod and its claim are made.
    let spec = format!(
        "spec: {{podManagementPolicy: OrderedReady, volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {claim}}}]}}"
    );
    shop.create(&replicated("StatefulSet", "db", 600, "", &spec, ""));
    let edit = |spec| {
        let list = format!("[{{name: a, ordinals: ['1-599'], {}}}]", data_claim(spec));
        shop.try_patch("StatefulSet", "db", &json!({"metadata": {"annotations": {LIST: list}}}))
    };
    assert_says(&edit("{storageClassName: fast}").unwrap_err().message, &["its storageClassName is \"standard\""]);
    edit("{resources: {requests: {storage: 2Gi}}}").unwrap();
}

#[test]
fn an_edit_that_a_claim_cannot_follow_is_refused_whole() {
    let shop = shared().namespace("moving");
    let _kubelet = shop.kubelet(|_| true);
    create_database(&shop, 3, "");
    adopt(&shop);
    let edit = |ordinal: u32, spec: &str| {
        let list = format!("[{{name: primary, ordinals: [{ordinal}], image: 'app:2', {}}}]", data_claim(spec));
        shop.try_patch("StatefulSet", "db", &json!({"metadata": {"annotations": {LIST: list}}}))
    };
    let scale = |replicas: u32| {
        shop.patch("StatefulSet", "db/scale", &json!({"spec": {"replicas": replicas}}));
        wait_until_ready(&shop, replicas as usize);
    };
    const FAST: &str = "{storageClassName: fast}";
    edit(3, FAST).expect("that ordinal has no claim yet");
    scale(4);
    wait_for_status(&shop, "StatefulSet", "db", "Current");
    let before = Snapshot::of(&shop);

    let rows = [
        (1, FAST, "claim data-db-1 cannot follow: its storageClassName is \"standard\""),
        (1, "{accessModes: [ReadWriteMany]}", "its accessModes is [\"ReadWriteOnce\"]"),
        (1, "{resources: {requests: {storage: 50Gi}}}", "it has 100Gi, and is never shrunk to 50Gi"),
        (
            3,
            "{storageClassName: fast, resources: {requests: {storage: 1Ti}}}",
            "\"fast\" does not allow it to grow to 1Ti",
        ),
    ];
    for (ordinal, spec, reason) in rows {
        let refusal = edit(ordinal, spec).expect_err(reason);
        assert_says(
            &refusal.message,
            &["metadata.annotations[podsmith.dev/instances]", "template \"primary\"", reason],
        );
    }
    before.assert_holds("after a refused edit");

    // A claim that a scale-down left behind counts too, until it is deleted.
    scale(2);
    assert_says(&edit(2, FAST).expect_err("its claim is still there").message, &["data-db-2"]);

    // Follow the fix that the refusal gives.
    shop.patch(CLAIM, "data-db-1", &json!({"metadata": {"finalizers": ["example.com/in-use"]}}));
    shop.delete(CLAIM, "data-db-1");
    edit(1, FAST).expect("its claim is being deleted");
    shop.patch(CLAIM, "data-db-1", &json!({"metadata": {"finalizers": null}}));
    shop.delete("Pod", "db-1");
    eventually("the new claim has the class", || {
        shop.try_get(CLAIM, "data-db-1").is_some_and(|claim| claim["spec"]["storageClassName"] == "fast")
    });
}
