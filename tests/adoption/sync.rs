//! What brings a pod that predates podsmith up to date: its replacement, an edit of its list, or `podsmith sync`.

use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{PodState, eventually};
use serde_json::json;

use crate::bed::*;

#[test]
fn a_replaced_pod_gets_its_template_and_its_disk_and_an_edit_reaches_the_rest() {
    let shop = shared().namespace("waiting");
    let _kubelet = shop.kubelet(|_| true);
    let list = |image| {
        let disk = data_claim("{resources: {requests: {storage: 500Gi}}}");
        format!("[{{name: large, replicas: 2, image: '{image}', {disk}}}]")
    };
    create_database(&shop, 2, &list("app:2"));
    wait_until_ready(&shop, 2);
    adopt(&shop);
    wait_for_status(&shop, "StatefulSet", "db", "Blocked");
    let image = |pod| shop.get("Pod", pod)["spec"]["containers"][0]["image"].take();

    // Neither this nor a request for another list is an edit.
    shop.kubectl(&["annotate", "statefulset/db", "note=hello", "podsmith.dev/instances-requested=old"], "").success();
    replace_a_pod(&shop, "db");
    eventually("the new pod's claim grows", || size_of(&shop, "data-db-0") == "500Gi");
    wait_until_ready(&shop, 2);
    Snapshot::of(&shop).assert_holds("for the other pod");
    assert_eq!([image("db-0"), image("db-1"), size_of(&shop, "data-db-1")], ["app:2", "app:1", "100Gi"]);

    shop.patch("StatefulSet", "db", &json!({"metadata": {"annotations": {LIST: list("app:3")}}}));
    wait_for_status(&shop, "StatefulSet", "db", "Current");
    assert_eq!([image("db-0"), image("db-1"), size_of(&shop, "data-db-1")], ["app:3", "app:3", "500Gi"]);
}

#[test]
fn sync_stays_within_budgets_and_stops_at_a_replacement_that_is_not_ready() {
    let shop = shared().namespace("budget");
    // No pod with the new class gets ready.
    let _kubelet = shop.kubelet(|pod| pod["spec"]["runtimeClassName"].is_null());
    shop.create(&replicated("Deployment", "web", 3, "", SANDBOXED, ""));
    shop.create(&replicated("StatefulSet", "db", 1, "[{name: a, args: [x]}]", "", ""));
    wait_until_ready(&shop, 4);
    for app in ["web", "db"] {
        shop.create(&budget(app, 0));
    }
    adopt(&shop);
    let before = Snapshot::of(&shop);
    let sync = |workload| {
        let output = command(shared(), &["sync", "-n", shop.name(), workload, "--timeout=2s"]);
        assert_eq!(output.status.code(), Some(1), "{}{}", output.stdout, output.stderr);
        output.stdout
    };
    for workload in ["deploy/web", "statefulset.apps/db"] {
        assert_says(&sync(workload), &["has to wait for its disruption budget"]);
    }
    before.assert_holds("while the budgets are used up");

    shop.delete("PodDisruptionBudget", "web");
    assert_says(&sync("deployment/web"), &["is not ready after 2s"]);
    assert_eq!(classes(&shop, "web"), ["gvisor", "none", "none"]);
    assert_eq!(shop.pods("app=web").iter().filter(|pod| PodState::of(pod) == Some(PodState::Ready)).count(), 2);
}

#[test]
fn sync_leaves_pods_that_would_not_come_back_or_that_their_owner_holds() {
    let shop = shared().namespace("held");
    let _kubelet = shop.kubelet(|_| true);
    shop.create(&pod("bare", SANDBOXED));
    shop.create(&workload("Job", "once", SANDBOXED, ""));
    shop.create(&workload("Deployment", "slip", "metadata: {labels: {podsmith.dev/executor: sandbx}}", ""));
    let on_delete = "{metadata: {labels: {podsmith.dev/executor: sandbox}}, spec: {updateStrategy: {type: OnDelete}}}";
    shop.create(&workload("StatefulSet", "careful", on_delete, ""));
    let manual = "metadata: {annotations: {podsmith.dev/instances-update: manual}}";
    shop.create(&replicated("StatefulSet", "manual", 1, "[{name: a, image: 'app:2'}]", manual, ""));
    create_database(&shop, 1, &format!("[{{name: a, args: [x], {}}}]", data_claim("{storageClassName: fast}")));
    wait_until_ready(&shop, 6);
    let uids = || shop.pods("").iter().map(|pod| pod["metadata"]["uid"].clone()).collect::<Vec<_>>();
    let before = uids();
    adopt(&shop);

    let output = command(shared(), &["sync", "-n", shop.name()]);
    assert_eq!(output.status.code(), Some(1), "{}{}", output.stdout, output.stderr);
    let reasons = [
        "leave pod bare: no built-in workload would make it again",
        "a Job's pods are never restarted",
        "its replacement would be refused",
        "leave pod careful-0: the update strategy is OnDelete",
        "leave pod manual-0: instances-update is manual",
        "leave pod db-0: claim data-db-0 cannot follow",
    ];
    assert_says(&output.stdout, &reasons);
    assert_eq!(uids(), before);
}

#[test]
fn sync_names_what_is_wrong_with_its_arguments() {
    let outside = shared().namespace("outside");
    let rows: [(&[&str], &str); 6] = [
        (&["web"], "write KIND/NAME"),
        (&["service/web"], "use one of: deployment"),
        (&["deployment/../web"], "is not a name"),
        (&["deployment/absent"], "there is no Deployment absent in default"),
        (&["-n", "absent"], "there is no namespace absent"),
        (&["-n", outside.name()], "podsmith does not act in the namespace"),
    ];
    for (args, message) in rows {
        let output = command(shared(), &[&["sync"], args].concat());
        assert_eq!(output.status.code(), Some(2), "{args:?}");
        assert_says(&output.stderr, &[message]);
    }
}
