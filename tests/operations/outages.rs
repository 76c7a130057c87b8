//! When podsmith, the API server or a permission is missing.

use std::time::Duration;

use podsmith_testbed::manifest::{creation, pod, workload};
use podsmith_testbed::{ControlPlane, PODSMITH_NAMESPACE, Podsmith, Protocol, consistently, eventually};
use serde_json::{Value, json};

use crate::bed::{ON_GPU, PODSMITH, class_given, cluster, cluster_from, command, config, gives, options, start};

#[test]
fn while_podsmith_is_down_only_pods_that_asked_wait() {
    let (cluster, podsmith) = start();
    let api = cluster.namespace("down");
    api.create(&workload("Deployment", "web", ON_GPU, "{}"));
    api.wait_for_pods("app=web", 1);
    podsmith.kill();

    api.create(&pod("plain", "{}"));
    api.create(&workload("Deployment", "plain", "{}", "{}"));
    for system in ["kube-system", PODSMITH_NAMESPACE] {
        cluster.within(system).create(&pod("system", ON_GPU));
    }
    for asks in [
        ON_GPU,
        "metadata: {annotations: {podsmith.dev/mutated-by: fuse-sidecar}}",
        "spec: {schedulerName: fluence}",
        "spec: {volumes: [{name: data, csi: {driver: fuse.podsmith.dev}}]}",
    ] {
        let refusal = api.try_create(&pod("asks", asks)).expect_err(asks);
        assert!(refusal.message.contains("failed calling webhook"), "{refusal}");
    }

    api.patch("Deployment", "web/scale", &json!({"spec": {"replicas": 2}}));
    eventually("the new pod is held back", || api.warning_events().iter().any(|e| e.contains("failed calling")));
    podsmith.restart();
    assert!(api.wait_for_pods("app=web", 2).iter().all(|pod| pod["spec"]["runtimeClassName"] == "nvidia"));
}

#[test]
fn admission_goes_on_without_the_api_server_and_watches_recover() {
    let (cluster, podsmith) = start();
    let api = cluster.namespace("outage");
    cluster.without_apiserver(|| {
        let reply = podsmith.review(&creation(api.name(), &pod("asks", ON_GPU)));
        assert!(reply["response"]["allowed"] == true && reply["response"]["patch"].is_string(), "{reply}");
        podsmith.ops("/readyz").expect("it stays ready");
    });

    let cached = || podsmith.metric("podsmith_cached_objects{kind=\"RuntimeClass\"");
    let before = cached();
    let class =
        json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "new"}, "handler": "new"});
    cluster.create(&class);
    podsmith.set_config(&config("new", ""));
    eventually("the edit is seen", || gives(&api, "new"));
    eventually("the new object is cached", || cached() == before + 1.0);
    eventually("it leads", || podsmith.metric("podsmith_leader") == 1.0);
}

#[test]
fn a_plugin_without_its_permissions_says_which_and_leaves_the_others_running() {
    let cluster = cluster();
    cluster.withhold(&[("list", "runtimeclasses"), ("watch", "runtimeclasses")]);
    let podsmith = Podsmith::start(PODSMITH, &cluster, options());
    let api = cluster.namespace("rights");

    let refusal = class_given(&api).expect_err("the plugin cannot run");
    assert!(refusal.contains("list") && refusal.contains("runtimeclasses"), "{refusal}");
    assert_eq!(podsmith.metric("podsmith_plugin_up{plugin=\"runtime-class\""), 0.0);
    eventually("status names them", || command(&cluster, &["status"]).stdout.contains("runtimeclasses"));

    let instances =
        r#"metadata: {annotations: {podsmith.dev/instances: '[{name: first, replicas: 1, image: "app:2"}]'}}"#;
    api.create(&workload("StatefulSet", "db", instances, "{}"));
    assert_eq!(api.wait_for_pods("app=db", 1)[0]["spec"]["containers"][0]["image"], "app:2");

    cluster.withhold(&[]);
    eventually("it runs once it has them", || gives(&api, "nvidia"));
}

#[test]
fn unrelated_pods_config_maps_and_secrets_are_never_read() {
    let cluster = cluster_from(ControlPlane::builder().audit());
    let api = cluster.namespace("busy");
    for name in (0..20).map(|index| format!("unrelated-{index}")) {
        api.create(&pod(&name, "{}"));
        for kind in ["ConfigMap", "Secret"] {
            api.create(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
        }
        api.create(&workload("Deployment", &name, "spec: {replicas: 0}", "{}"));
    }
    let podsmith = Podsmith::start(PODSMITH, &cluster, options());
    assert!(gives(&api, "nvidia"));

    for kind in ["Pod", "ConfigMap", "Secret", "Deployment", "ReplicaSet"] {
        assert_eq!(podsmith.metric(&format!("podsmith_cached_objects{{kind=\"{kind}\"")), 0.0, "{kind}");
    }
    let requests = cluster.podsmith_requests();
    let bulky = requests.iter().filter(|request| {
        ["list", "watch"].contains(&request.verb.as_str())
            && ["pods", "configmaps", "secrets"].contains(&request.resource.as_str())
    });
    let uris: Vec<_> = bulky.map(|request| &request.uri).collect();
    assert!(!uris.is_empty() && uris.iter().all(|uri| uri.contains("Selector=")), "{uris:#?}");
}

#[test]
fn an_enforced_namespace_stays_closed_while_its_plugin_lacks_permissions() {
    let cluster = cluster();
    cluster.withhold(&[("get", "nodes")]);
    let enforced = "{runtimeClassName: nvidia, enforce: true, namespaceSelector: {matchLabels: {trust: low}}}";
    let config = format!("plugins: {{runtime-class: {{executors: {{sandbox: {enforced}}}}}}}");
    let _podsmith = Podsmith::start(PODSMITH, &cluster, options().config(config));

    let refusal = cluster.namespace_with_labels("low", &[("trust", "low")]).try_create(&pod("p", "{}")).unwrap_err();
    assert!(refusal.message.contains("get nodes"), "{refusal}");
    cluster.namespace("trusted").create(&pod("p", "{}"));
}

#[test]
fn pods_that_never_asked_are_admitted_when_podsmith_cannot_read_their_namespace() {
    let cluster = cluster();
    let api = cluster.namespace("unread");
    api.create(&workload("ReplicaSet", "web", "spec: {replicas: 0}", "{}"));
    cluster.withhold(&["get", "list", "watch"].map(|verb| (verb, "namespaces")));
    let podsmith = Podsmith::start(PODSMITH, &cluster, options().without_probe());
    eventually("a pod that asks is refused", || class_given(&api).is_err());

    api.patch("ReplicaSet", "web/scale", &json!({"spec": {"replicas": 1}}));
    api.wait_for_pods("app=web", 1);
    assert!(podsmith.logs().contains("admitted unchanged"));
}

#[test]
fn plugins_that_read_owners_say_so_when_workloads_cannot_be_watched() {
    let cluster = cluster();
    cluster.withhold(&[("watch", "statefulsets")]);
    let podsmith = Podsmith::start(PODSMITH, &cluster, options());
    let is_up = |plugin| podsmith.metric(&format!("podsmith_plugin_up{{plugin=\"{plugin}\"")) == 1.0;
    assert_eq!(["instances", "pod-group", "runtime-class"].map(is_up), [false, false, true]);
}

#[test]
fn a_review_is_answered_in_time_while_a_live_read_hangs() {
    let (cluster, podsmith) = start();
    let owner = "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: unseen, uid: u, controller: true}]";
    let asking = pod("p", &format!("metadata: {{labels: {{podsmith.dev/required: \"true\"}}, {owner}}}"));
    cluster.with_frozen_apiserver(|| {
        let reply = podsmith.post(Protocol::Http2, "/mutate/pods?timeout=1s", creation("default", &asking).to_string());
        let message = reply.json::<Value>().unwrap()["response"]["status"]["message"].to_string();
        assert!(message.contains("the API server was too slow"), "{message}");
    });
}

#[test]
fn a_refusal_just_after_an_api_server_restart_does_not_empty_the_caches() {
    let (cluster, podsmith) = start();
    let review = creation("default", &pod("asks", ON_GPU));
    let right_answer = podsmith.review(&review);

    // A starting API server answers like this until it has read its roles.
    cluster.withhold(&["get", "list", "watch"].map(|verb| (verb, "namespaces")));
    cluster.restart_apiserver();
    consistently(Duration::from_secs(6), "the cache answers", || podsmith.review(&review) == right_answer);
    eventually("a refusal that lasts is believed", || podsmith.review(&review)["response"]["allowed"] == false);
}
