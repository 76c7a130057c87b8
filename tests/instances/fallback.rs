//! Pods that no node takes move to their fallback, and come back when there is room.

use std::sync::LazyLock;
use std::time::Duration;

use podsmith_api::json::text;
use podsmith_testbed::{
    ControlPlane, Kubelet, Options, PodState, Podsmith, Process, consistently, eventually, kube_scheduler, name, read,
    yaml,
};
use serde_json::{Value, json};

use crate::support::*;

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

/// A scheduler would mark the other tests' pods unschedulable, so these have a cluster of their own.
static SCHEDULED: LazyLock<(ControlPlane, Podsmith, Process)> = LazyLock::new(|| {
    let cluster = ControlPlane::start();
    let scheduler = cluster.scheduler(&kube_scheduler(), &[]);
    let podsmith = Podsmith::start(BINARY, &cluster, Options::new());
    cluster.add_node("on-demand", &json!({CAPACITY_TYPE: "on-demand"}), 100);
    (cluster, podsmith, scheduler)
});

fn run_scheduled(workload: &Value, labels: &[(&str, &str)]) -> (Web, Kubelet) {
    let web = Web::create_in(SCHEDULED.0.namespace_with_labels("fallback", labels), workload);
    let kubelet = web.kubelet(|pod| !pod["spec"]["nodeName"].is_null());
    (web, kubelet)
}

/// Waits until every pod is ready, with these templates.
fn wait_for_ready(web: &Web, expected: &str) -> Vec<Value> {
    eventually(&format!("the ready pods are {expected}"), || match ready(web) {
        pods if split(&pods) == expected => Ok(pods),
        pods => Err(format!("{}, state {}, warnings {:#?}", split(&pods), state(web), web.warning_events())),
    })
}

fn ready(web: &Web) -> Vec<Value> {
    web.all().into_iter().filter(|pod| PodState::of(pod) == Some(PodState::Ready)).collect()
}

fn state(web: &Web) -> Value {
    serde_json::from_str(text(&web.stored()["metadata"]["annotations"][FALLBACK])).unwrap_or_default()
}

#[test]
fn the_example_falls_back_when_the_spot_nodes_go_and_returns_when_they_do() {
    let cluster = &SCHEDULED.0;
    let add_spot_node = |name, cpus| cluster.add_node(name, &json!({CAPACITY_TYPE: "spot"}), cpus);
    add_spot_node("spot-1", 8);
    let example = yaml(&read("manifests/examples/instances/spot.yaml").replace("after: 2m", "after: 3s"));
    let (web, _kubelet) = run_scheduled(&example, &[]);
    let (on_spot, on_demand): (Vec<_>, Vec<_>) =
        wait_for_ready(&web, "on-demand=3 spot=7").into_iter().partition(|pod| pod["spec"]["nodeName"] == "spot-1");
    assert_eq!(split(&on_spot), "spot=7");

    cluster.delete("Node", "spot-1");
    on_spot.iter().for_each(|pod| web.delete("Pod", name(pod)));
    let fallen_back = wait_for_ready(&web, "on-demand=10");
    assert!(uids(&on_demand).iter().all(|uid| uids(&fallen_back).contains(uid)));
    web.wait_for_event("InstancesFellBack", "of template \"spot\" found no node, and moved to template \"on-demand\"");
    let [probe] = web.wait_for_pods(PROBE, 1).try_into().unwrap();
    assert_eq!(probe["spec"]["nodeSelector"], json!({CAPACITY_TYPE: "spot"}));
    let status = status_of(cluster);
    assert!(status.contains("(actual/wanted): on-demand 10/3, spot 0/7 with 7 on its fallback, base 0/0"), "{status}");

    web.namespace.create(&yaml(
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web},
          spec: {minAvailable: 10, selector: {matchLabels: {app: web}}}}",
    ));
    add_spot_node("spot-2", 3);
    web.wait_for_event("InstanceBlocked", "has to wait for its disruption budget");
    assert_eq!(uids(&web.all()), uids(&fallen_back));

    // The budget now allows five at once, and the node has room for only three.
    web.patch("PodDisruptionBudget", "web", &json!({"spec": {"minAvailable": 5}}));
    let wait_for_one_at_a_time = |expected: &str| {
        eventually(&format!("the split is {expected}"), || {
            let pods = ready(&web);
            assert!(pods.len() >= 9, "only {} pods are ready", pods.len());
            if split(&pods) == expected { Ok(pods) } else { Err(format!("{}, {}", split(&pods), state(&web))) }
        })
    };
    let partly_back = wait_for_one_at_a_time("on-demand=7 spot=3");
    consistently(Duration::from_secs(5), "no pod moves without room", || uids(&web.all()) == uids(&partly_back));

    add_spot_node("spot-3", 8);
    wait_for_one_at_a_time("on-demand=3 spot=7");
    eventually("the fallback is over", || state(&web).is_null() && web.pods(PROBE).is_empty());
    web.wait_for_status("Current");
    assert_eq!(web.messages("InstanceReplaced").len(), 7);
}

#[test]
fn a_stateful_set_falls_back_by_ordinal_and_a_job_counts_no_failure() {
    let list = "[{name: fast, replicas: 2, nodeSelector: {disk: fast}, fallback: {after: 2s}}]";
    let restricted = "spec: {template: {spec: {
        securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
        containers: [{name: app, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}}";
    let enforced = [("pod-security.kubernetes.io/enforce", "restricted")];
    let (set, _kubelet) = run_scheduled(&with(web("StatefulSet", 3, list), restricted), &enforced);
    let (job, _kubelet) = run_scheduled(&with(web("Job", 3, list), "spec: {backoffLimit: 0}"), &[]);
    let (of_set, of_job) = (wait_for_ready(&set, "base=3"), wait_for_ready(&job, "base=3"));
    assert_eq!(state(&set)["fast"]["ordinals"], json!([0, 1]));

    SCHEDULED.0.add_node("fast", &json!({"disk": "fast"}), 100);
    let back = wait_for_ready(&set, "base=1 fast=2");
    assert_eq!(back.iter().map(|pod| text(&pod["spec"]["nodeName"])).take(2).collect::<Vec<_>>(), ["fast"; 2]);
    assert_eq!(uid(&back[2]), uid(&of_set[2]));
    eventually("the fallback is over", || state(&set).is_null());
    assert_eq!((uids(&job.all()), &job.stored()["status"]["failed"]), (uids(&of_job), &Value::Null));
}

#[test]
fn pods_that_find_no_node_on_their_fallback_either_return_too() {
    let list = "[{name: a, replicas: 2, nodeSelector: {pool: a}, fallback: {template: b, after: 1s}},
                 {name: b, replicas: 0, nodeSelector: {pool: b}}]";
    let ordered = with(web("StatefulSet", 2, list), "spec: {podManagementPolicy: OrderedReady}");
    let workloads = [(web("Deployment", 2, list), "b=2"), (ordered, "b=1")];
    let running = workloads.map(|(workload, stranded)| (run_scheduled(&workload, &[]), stranded));
    running.iter().for_each(|((web, _), stranded)| drop(web.wait_for_split(stranded)));
    SCHEDULED.0.add_node("pool-a", &json!({"pool": "a"}), 100);
    running.iter().for_each(|((web, _), _)| drop(wait_for_ready(web, "a=2")));
}

/// The test plays the scheduler, so that a probe finds room and the pod after it does not.
#[test]
fn a_return_that_fails_doubles_the_wait_and_replacing_the_workload_keeps_the_state() {
    let workload = web("Deployment", 2, "[{name: a, nodeSelector: {pool: a}, fallback: {after: 1s}}]");
    let web = Web::create(&workload);
    let _kubelet = web.kubelet(|pod| template(pod) == "base");
    refuse_to_schedule(&web, "base=2");
    assert_eq!((&state(&web)["a"]["capacity"], &state(&web)["a"]["failures"]), (&json!(0), &json!(0)));

    schedule_probe(&web);
    web.wait_for_pods(&format!("{TEMPLATE}=a,!{GATED}"), 1);
    let failed_at = jiff::Timestamp::now();
    refuse_to_schedule(&web, "base=2");
    let before = state(&web);
    assert_eq!((&before["a"]["capacity"], &before["a"]["failures"]), (&json!(0), &json!(1)));
    let retry_at: jiff::Timestamp = text(&before["a"]["retryAt"]).parse().unwrap();
    assert!(retry_at.duration_since(failed_at).as_secs() >= 2);

    web.try_replace(&workload).unwrap();
    assert_eq!(state(&web), before);
    let undone =
        json!({"metadata": {"annotations": {FALLBACK: "{}"}}, "spec": {"template": {"spec": {"hostname": "h"}}}});
    web.change(&undone);
    assert_eq!(state(&web), before);
    web.wait_for_pods(PROBE, 1);
    web.edit("");
    eventually("nothing of the fallback is left", || state(&web).is_null() && web.pods(PROBE).is_empty());
}

#[test]
fn a_pod_whose_claims_keep_it_from_its_template_is_moved_back_only_twice() {
    let claims = "spec: {volumeClaimTemplates: [{metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}";
    let web = Web::create(&with(
        web("StatefulSet", 1, "[{name: a, nodeSelector: {pool: a}, fallback: {after: 1s}}]"),
        claims,
    ));
    let _kubelet = web.kubelet(|pod| template(pod) == "base");
    refuse_to_schedule(&web, "base=1");
    for _ in 0..2 {
        schedule_probe(&web);
        refuse_to_schedule(&web, "base=1");
    }
    web.wait_for_event("InstanceBlocked", "ordinal 0 stays on the fallback of template \"a\"");
    assert_eq!((web.pods(PROBE), &state(&web)["a"]["failedReturns"]), (Vec::new(), &json!({"0": 2})));
}

/// Reports the pod of template `a` as unschedulable, and waits for its replacement.
fn refuse_to_schedule(web: &Web, then: &str) {
    let [pod] = web.wait_for_pods(&format!("{TEMPLATE}=a,!{GATED}"), 1).try_into().expect("one pod");
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    web.patch("Pod", &format!("{}/status", name(&pod)), &json!({"status": {"conditions": [unschedulable]}}));
    wait_for_ready(web, then);
}

fn schedule_probe(web: &Web) {
    let [probe] = web.wait_for_pods(PROBE, 1).try_into().expect("one probe");
    let binding =
        json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name(&probe)}, "target": {"name": "n"}});
    let path = format!("{}/binding", web.path("Pod", name(&probe)));
    web.request(reqwest::Method::POST, &path, Some(&binding)).expect("a binding");
}
