//! The API calls and the fake kubelet, against a real control plane.

use std::sync::LazyLock;
use std::time::Duration;

use podsmith_testbed::{ControlPlane, PodState, consistently, eventually, name, yaml};
use serde_json::{Value, json};

static CLUSTER: LazyLock<ControlPlane> =
    LazyLock::new(|| ControlPlane::builder().audit().podsmith_groups(&[]).crd(crd("a.example", "Widget")).start());

fn crd(group: &str, kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
    )
}

fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    })
}

#[test]
fn objects_are_created_read_patched_and_deleted() {
    let namespace = CLUSTER.namespace_with_labels("crud", &[("team", "a")]);
    assert_eq!(CLUSTER.get("Namespace", namespace.name())["metadata"]["labels"]["team"], "a");
    assert_eq!(namespace.dry_run(&pod("a"))["spec"]["serviceAccountName"], "default");
    assert_eq!(namespace.try_get("Pod", "a"), None);

    namespace.create(&pod("a"));
    namespace.create(&pod("b"));
    assert_eq!(namespace.try_create(&pod("a")).unwrap_err().code, Some(409));
    namespace.patch("Pod", "b", &json!({"metadata": {"labels": {"app": "c"}}}));
    assert_eq!(namespace.list("Pod", "app in (c, d)"), [namespace.get("Pod", "b")]);

    namespace.delete("Pod", "a");
    assert_eq!(name(&namespace.wait_for_pods("", 1)[0]), "b");
}

#[test]
fn warnings_and_refusals_read_the_same_over_http_and_through_kubectl() {
    let labels =
        [("pod-security.kubernetes.io/enforce", "baseline"), ("pod-security.kubernetes.io/warn", "restricted")];
    let namespace = CLUSTER.namespace_with_labels("strict", &labels);
    let warnings = namespace.try_dry_run(&pod("a")).unwrap().warnings;
    assert!(warnings[0].starts_with(r#"would violate PodSecurity "restricted:latest""#), "{warnings:?}");
    assert_eq!(namespace.apply(&pod("a").to_string()).warnings, warnings);

    let mut forbidden = pod("b");
    forbidden["spec"]["hostPID"] = json!(true);
    let refusal = namespace.try_create(&forbidden).unwrap_err();
    assert!(refusal.message.contains("hostPID=true"), "{refusal}");
    assert!(namespace.try_apply(&forbidden.to_string()).unwrap_err().message.contains(&refusal.message));
}

#[test]
fn custom_kinds_are_discovered_and_collected() {
    let namespace = CLUSTER.namespace("custom");
    let owner = namespace.create(&pod("owner"));
    let owners = json!([{"apiVersion": "v1", "kind": "Pod", "name": "owner", "uid": owner["metadata"]["uid"]}]);
    let metadata = json!({"name": "w", "ownerReferences": owners});
    namespace.create(&json!({"apiVersion": "a.example/v1", "kind": "Widget", "metadata": metadata}));
    assert_eq!(namespace.list("Widget", "").len(), 1);

    CLUSTER.install_crd(&crd("b.example", "Widget"));
    assert_eq!(namespace.list("Widget.b.example", "").len(), 0);

    namespace.delete("Pod", "owner");
    eventually("the widget is collected", || namespace.try_get("Widget.a.example", "w").is_none());
}

#[test]
fn the_kubelet_moves_an_ordered_rollout_as_far_as_it_accepts_pods() {
    let namespace = CLUSTER.namespace("rollout");
    let _kubelet = namespace.kubelet(|pod| name(pod) != "db-2");
    namespace.apply(
        "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 4
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeName: somewhere
      initContainers: [{name: setup, image: setup}, {name: sidecar, image: sidecar, restartPolicy: Always}]
      containers: [{name: db, image: 'db:1', resources: {limits: {cpu: 1}}}]",
    );
    namespace.wait_for_pods("app=db", 3);
    consistently(Duration::from_millis(500), "db-3 waits for db-2", || namespace.pods("app=db").len() == 3);
    namespace.mark_pod("db-2", PodState::Ready);
    eventually("all are ready", || namespace.get("StatefulSet", "db")["status"]["readyReplicas"] == 4);

    namespace.mark_pod("db-0", PodState::NotReady);
    namespace.patch("Pod", "db-0", &json!([{"op": "replace", "path": "/spec/containers/0/image", "value": "db:2"}]));
    let changed = eventually("the new image is reported", || {
        Some(namespace.get("Pod", "db-0")).filter(|pod| pod["status"]["containerStatuses"][0]["image"] == "db:2")
    });
    assert_eq!(PodState::of(&changed), Some(PodState::NotReady));

    namespace.mark_pod("db-0", PodState::Ready);
    namespace.patch("StatefulSet", "db/scale", &json!({"spec": {"replicas": 3}}));
    eventually("the bound pod db-3 is gone", || namespace.try_get("Pod", "db-3").is_none());
}

#[test]
fn jobs_see_their_pods_finish() {
    for (state, counter) in [(PodState::Succeeded, "succeeded"), (PodState::Failed, "failed")] {
        let namespace = CLUSTER.namespace("job");
        let _kubelet = namespace.kubelet_with(move |_| Some(state));
        namespace.create(&yaml(
            "
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}",
        ));
        eventually(counter, || namespace.get("Job", "once")["status"][counter] == 1);
        eventually("the Job has an event", || namespace.events().iter().any(|it| it["reason"] == "SuccessfulCreate"));
    }
}

#[test]
fn the_podsmith_user_has_its_own_permissions_and_is_audited() {
    let namespace = CLUSTER.namespace("audited");
    let refusal = CLUSTER.as_podsmith().within(namespace.name()).try_create(&pod("a")).unwrap_err();
    assert_eq!(refusal.code, Some(403));
    namespace.create(&pod("a"));

    let requests = CLUSTER.podsmith_requests();
    let here = requests.iter().filter(|request| request.namespace == namespace.name());
    assert_eq!(here.map(|it| (&*it.verb, &*it.resource)).collect::<Vec<_>>(), [("create", "pods")]);
}
