//! "Adopting it in a busy cluster" in docs/installing.md, in and out again.

use podsmith_api::json::items;
use podsmith_testbed::{Namespace, Options, Replicas, eventually, k8s_minor, name, read, yaml};
use serde_json::{Value, json};

use crate::bed::*;

const PODS: usize = 13;

/// Workloads that ask for podsmith before it is there, and one that does not.
fn populate(shop: &Namespace) {
    shop.create(&yaml(
        "{apiVersion: v1, kind: LimitRange, metadata: {name: defaults},
          spec: {limits: [{type: Container, default: {cpu: 200m, memory: 128Mi}}]}}",
    ));
    let disk = data_claim("{resources: {requests: {storage: 500Gi}}}");
    let list = format!(
        "- {{name: primary, ordinals: [0], resources: {{limits: {{cpu: 4}}}}, {disk}}}
- {{name: standby, ordinals: [1], nodeSelector: {{zone: b}}}}
- {{name: next, ordinals: [2], image: 'app:2'}}"
    );
    create_database(shop, 4, &list);
    shop.create(&replicated("Deployment", "api", 3, "[{name: spot, nodeSelector: {capacity: spot}}]", "", ""));
    shop.create(&replicated("Deployment", "web", 2, "", SANDBOXED, ""));
    let gang = "metadata: {annotations: {podsmith.dev/min-members: all}}";
    shop.create(&replicated("Deployment", "train", 2, "", gang, ON_VOLCANO));
    shop.create(&replicated("Deployment", "plain", 2, "", "", ""));
    for app in ["db", "web"] {
        shop.create(&budget(app, 1));
    }
    wait_until_ready(shop, PODS);
}

/// The apps of the pods that these lines of `status` start with, and a StatefulSet's ordinals.
fn apps<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let pods = lines.into_iter().filter_map(|line| line.strip_prefix("shop/")?.split(' ').next());
    let apps = pods.map(|pod| if pod.starts_with("db-") { pod } else { pod.split('-').next().unwrap_or_default() });
    let mut apps: Vec<_> = apps.collect();
    apps.sort_unstable();
    apps.join(" ")
}

fn wait_for_statuses(shop: &Namespace, expected: &str) {
    wait_for_status(shop, "StatefulSet", "db", expected);
    wait_for_status(shop, "Deployment", "api", expected);
}

#[test]
fn no_pod_or_claim_changes_before_sync_or_on_the_way_out() {
    const AFFECTED: &str = "api db-0 db-1 db-2 train train web web";
    let cluster = new_cluster();
    let shop = cluster.namespace_named("shop");
    shop.kubectl(&["label", "namespace", "shop", "pod-security.kubernetes.io/enforce=baseline"], "").success();
    let _kubelet = shop.kubelet(|_| true);
    populate(&shop);
    let before = Snapshot::of(&shop);

    // Install with every plugin in audit mode, and label one namespace.
    let mut config = yaml(&read("manifests/examples/install/adopt.values.yaml"))["config"].take();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, Options::new().config(config.to_string()).without_probe());
    adopt(&shop);
    let screen =
        eventually("status is fine", || Some(command(&cluster, &["status", "--all"])).filter(|it| it.status.success()));
    let audited = screen.stdout.lines().filter(|line| line.ends_with("(audit)"));
    assert_eq!(apps(audited.filter_map(|line| line.get(25..))), AFFECTED, "{}", screen.stdout);
    before.assert_holds("in audit mode");

    // Take audit mode off, one plugin at a time.
    for plugin in ["runtime-class", "pod-group", "fuse-sidecar", "instances"] {
        config["plugins"][plugin]["mode"] = Value::Null;
        replicas[0].set_config(&config.to_string());
        let series = format!("podsmith_plugin_up{{plugin=\"{plugin}\",mode=\"enforce\"");
        eventually("it enforces", || replicas.iter().all(|replica| replica.metric(&series) == 1.0));
    }
    eventually("the lists have been looked at", || {
        !shop.get("StatefulSet", "db")["metadata"]["annotations"][STATUS].is_null()
    });
    before.assert_holds("once podsmith enforces");
    wait_for_statuses(&shop, "Blocked");

    // The other replica takes over from here.
    let leader = replicas.iter().position(|replica| replica.metric("podsmith_leader") == 1.0).expect("a leader");
    let survivor = &replicas[1 - leader];
    replicas[leader].kill();
    replicas.proxy().set_backends(&[survivor.port()]);
    let problems = findings(&cluster, "problems");
    assert_eq!(apps(problems.iter().map(String::as_str)), AFFECTED, "{problems:#?}");
    assert_says(&problems.join("\n"), &["run podsmith sync -n shop statefulset/db"]);

    let planned = command(&cluster, &["sync", "--dry-run"]).success();
    let resize = if k8s_minor() >= 33 { "resize pod db-0 in place" } else { "evict pod db-0" };
    let steps = ["grow claim data-db-0 from 100Gi to 500Gi", resize, "evict pod db-1", "restart pod db-2 in place"];
    assert_says(&planned, &steps);
    let evictions =
        |text: &str| ["api", "train", "web", "plain"].map(|app| text.matches(&format!("evict pod {app}-")).count());
    assert_eq!(evictions(&planned), [1, 2, 2, 0], "{planned}");

    // Out, and in again.
    set_adopted(&shop, false);
    wait_for_statuses(&shop, "");
    adopt(&shop);
    wait_for_statuses(&shop, "Blocked");
    before.assert_holds("before sync");

    let done = command(&cluster, &["sync", "-n", "shop"]).success();
    assert_says(&done, &steps);
    assert_eq!(evictions(&done), evictions(&planned), "{done}");
    wait_until_ready(&shop, PODS);
    assert_eq!(["data-db-0", "data-db-1"].map(|claim| size_of(&shop, claim)), ["500Gi", "100Gi"]);
    let db = shop.pods("app=db");
    assert_eq!(db[0]["spec"]["containers"][0]["resources"]["limits"]["cpu"], "4");
    assert_eq!(
        (&db[1]["spec"]["nodeSelector"]["zone"], &db[2]["spec"]["containers"][0]["image"]),
        (&json!("b"), &json!("app:2"))
    );
    assert_eq!(classes(&shop, "web"), ["gvisor"; 2]);
    assert_eq!(shop.pods("podsmith.dev/instance-template=spot").len(), 1);
    assert_eq!(shop.pods("app=train,podsmith.dev/gang").len(), 2);
    assert_eq!(shop.list("ReplicaSet", "").len() + shop.list("ControllerRevision", "").len(), 5, "nothing was rolled");
    wait_for_statuses(&shop, "Current");
    wait_until_all_is_well(&cluster);
    assert_eq!(command(&cluster, &["sync"]).success(), "");
    let report = yaml(&command(&cluster, &["status", "--output=json"]).success());
    let sections: Vec<_> = items(&report["sections"]).iter().filter_map(|section| section["name"].as_str()).collect();
    for section in ["Server", "Registration", "Enforcement", "Certificate", "Config", "instances", "Leftovers", "Pods"]
    {
        assert!(sections.contains(&section), "{section} is not in {sections:?}");
    }

    // An edit of the config waits for sync too.
    config["plugins"]["runtime-class"]["executors"]["sandbox"]["runtimeClassName"] = "kata".into();
    survivor.set_config(&config.to_string());
    eventually("status lists the pods", || {
        apps(findings(&cluster, "problems").iter().map(String::as_str)) == "web web"
    });
    assert_eq!(classes(&shop, "web"), ["gvisor"; 2]);
    command(&cluster, &["sync", "-n", "shop", "deployment/web"]).success();
    assert_eq!(classes(&shop, "web"), ["kata"; 2]);

    // Pods that are replaced while the namespace is out wait for sync once more.
    set_adopted(&shop, false);
    wait_for_statuses(&shop, "");
    shop.delete("Pod", name(&shop.pods("podsmith.dev/instance-template=spot")[0]));
    shop.delete("Pod", "db-1");
    wait_until_ready(&shop, PODS);
    let missed = Snapshot::of(&shop);
    adopt(&shop);
    wait_for_statuses(&shop, "Blocked");
    assert_eq!(apps(findings(&cluster, "problems").iter().map(String::as_str)), "api db-1");
    missed.assert_holds("when the namespace comes back");

    // A group whose pods are gone, and one that is still in use.
    let idle = "metadata: {labels: {podsmith.dev/pod-group: idle}}";
    shop.create(&yaml("{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: 1}}}"));
    shop.create(&replicated("Deployment", "idle", 2, "", idle, ON_VOLCANO));
    eventually("both groups exist", || shop.list(GROUP, "").len() == 2);
    let uid = |pod: &Value| pod["metadata"]["uid"].clone();
    let running: Vec<_> = shop.pods("").iter().map(uid).collect();
    assert_says(&command(&cluster, &["uninstall", "--dry-run"]).success(), &["remove the PodGroup shop/idle"]);
    assert_eq!(shop.list(GROUP, "").len(), 2);

    assert_says(&command(&cluster, &["uninstall"]).success(), &["leave the PodGroup shop/train"]);
    assert!(matches!(shop.list(GROUP, "").as_slice(), [group] if name(group).starts_with("train-")));
    for object in ["StatefulSet", "Deployment", "ReplicaSet", CLAIM].iter().flat_map(|kind| shop.list(kind, "")) {
        let marks = json!([object["metadata"]["labels"], object["metadata"]["annotations"]]).to_string();
        assert!(!marks.contains("podsmith.dev/instances-") && !marks.contains("podsmith.dev/managed"), "{marks}");
    }
    assert_eq!(shop.pods("").iter().map(uid).collect::<Vec<_>>(), running);
    assert_eq!(size_of(&shop, "data-db-0"), "500Gi");
}
