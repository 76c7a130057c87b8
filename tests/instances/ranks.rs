//! The pods of other projects' kinds get templates by their ranks. The tests create what each operator would.

use podsmith_testbed::{read, yaml};
use serde_json::{Value, json};

use crate::support::*;

const SECOND: &str = "[{name: a, ordinals: [1]}]";

/// Installs a CRD that takes any spec, and returns a new object of it.
fn create_custom(namespace: &podsmith_testbed::Namespace, object: &Value) -> Value {
    let (group, version) = object["apiVersion"].as_str().and_then(|it| it.split_once('/')).expect("an API group");
    let kind = object["kind"].as_str().expect("a kind");
    let plural = format!("{}s", kind.to_lowercase());
    cluster().install_crd(&format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
           metadata: {{name: {plural}.{group}, annotations: {{api-approved.kubernetes.io: unapproved}}}},
           spec: {{group: {group}, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}},
                   versions: [{{name: {version}, served: true, storage: true,
                     schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}"
    ));
    namespace.create(object)
}

fn controller(owner: &Value) -> Value {
    let (version, kind) = (&owner["apiVersion"], &owner["kind"]);
    json!([{"apiVersion": version, "kind": kind, "name": owner["metadata"]["name"], "uid": uid(owner), "controller": true}])
}

fn pod_of(owner: &Value, labels: &Value, list: Option<&str>) -> Value {
    let annotations = list.map(|list| json!({LIST: list}));
    let metadata =
        json!({"name": "p", "labels": labels, "annotations": annotations, "ownerReferences": controller(owner)});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "pytorch", "image": "i"}]}})
}

fn templates(pods: &[Value]) -> String {
    pods.iter().map(template).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pytorch_jobs_list_numbers_all_its_pods_and_a_pod_templates_only_that_role() {
    let namespace = cluster().namespace("pytorch");
    let job = create_custom(&namespace, &yaml(&read("manifests/examples/instances/pytorch-job.yaml")));
    let admit = |(role, index): (&str, u32), list| {
        let labels = json!({
            "training.kubeflow.org/job-name": "train",
            "training.kubeflow.org/replica-type": role,
            "training.kubeflow.org/replica-index": index.to_string(),
        });
        namespace.dry_run(&pod_of(&job, &labels, list))
    };
    let ranks = [("master", 0), ("worker", 0), ("worker", 1), ("worker", 2)];
    assert_eq!(templates(&ranks.map(|rank| admit(rank, None))), "logger base profiled base");
    assert_eq!(templates(&ranks.map(|rank| admit(rank, Some("[{name: a, ordinals: [0]}]")))[1..]), "a base base");

    let mut mistaken = yaml(&read("manifests/examples/instances/pytorch-job.yaml"));
    mistaken["metadata"] =
        json!({"name": "other", "annotations": {LIST: "[{name: a, ordinals: [3], containers: {torch: {image: i}}}]"}});
    assert!(namespace.try_dry_run(&mistaken).unwrap_err().message.contains("there is no container \"torch\""));
}

#[test]
fn a_job_sets_pods_are_numbered_across_its_jobs() {
    let namespace = cluster().namespace("jobset");
    let job = with(web("Job", 2, ""), "spec: {completionMode: Indexed}");
    let role = |name, jobs| json!({"name": name, "replicas": jobs, "template": {"spec": job["spec"]}});
    let job_set = json!({
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": "train", "annotations": {LIST: "[{name: a, ordinals: [1, 4]}]"}},
        "spec": {"replicatedJobs": [role("driver", 1), role("workers", 2), role("zone", 2)]},
    });
    let job_set = create_custom(&namespace, &job_set);
    for (role, index) in [("driver", 0), ("workers", 0), ("workers", 1), ("zone", 0), ("zone", 1)] {
        let mut job = job.clone();
        job["metadata"] = json!({"name": format!("{role}-{index}"), "ownerReferences": controller(&job_set)});
        job["metadata"]["annotations"] = json!((role == "zone").then(|| json!({LIST: "[{name: z, ordinals: [3]}]"})));
        job["spec"]["template"]["metadata"]["labels"] = json!({
            "app": "web",
            "podsmith.dev/required": "true",
            "jobset.sigs.k8s.io/jobset-name": "train",
            "jobset.sigs.k8s.io/replicatedjob-name": role,
            "jobset.sigs.k8s.io/job-index": index.to_string(),
        });
        assert_eq!(namespace.try_create(&job).unwrap().warnings, [""; 0]);
    }
    assert_eq!(templates(&namespace.wait_for_pods("app=web", 10)), "base a base base a base base base base z");
}

#[test]
fn a_leader_worker_sets_pods_are_numbered_within_each_group_and_are_left_alone() {
    let (namespace, list) = (cluster().namespace("lws"), "[{name: leader, ordinals: [0]}, {name: a, replicas: 1}]");
    let pod_template = web("StatefulSet", 1, "")["spec"]["template"].take();
    let leader_worker_set = json!({
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "metadata": {"name": "llm", "annotations": {LIST: list}},
        "spec": {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "workerTemplate": pod_template}},
    });
    create_custom(&namespace, &leader_worker_set);
    // A LeaderWorkerSet copies its annotations to its StatefulSets, and labels only its leaders with their index.
    let stateful_set = |name: &str, start: u32, index: &str| {
        let labels = format!("{{leaderworkerset.sigs.k8s.io/name: llm, set: {name}, {index}}}");
        let spec = format!(
            "{{ordinals: {{start: {start}}}, selector: {{matchLabels: {{set: {name}}}}}, template: {{metadata: {{labels: {labels}}}}}}}"
        );
        with(web("StatefulSet", 2, list), &format!("{{metadata: {{name: {name}}}, spec: {spec}}}"))
    };
    namespace.create(&stateful_set("workers", 1, ""));
    let leaders = Web::create_in(namespace, &stateful_set("web", 0, "leaderworkerset.sigs.k8s.io/worker-index: '0'"));
    let _kubelet = leaders.kubelet(|_| true);
    leaders.wait_for_pods("app=web", 4);
    leaders.assert_still();
    assert_eq!(templates(&leaders.all()), "leader leader a base");
    assert_eq!(leaders.stored()["metadata"]["annotations"][STATUS], Value::Null);
}

#[test]
fn another_operators_pods_need_an_ordinal_label_in_the_config() {
    let namespace = cluster().namespace("operator");
    let shards = json!({"apiVersion": "example.com/v1", "kind": "Shardset", "metadata": {"name": "db"}});
    let mut owner = create_custom(&namespace, &shards);
    let pod = |owner: &Value, shard: &str, list| pod_of(owner, &json!({"example.com/shard": shard}), Some(list));
    assert_eq!(templates(&["0", "1", "2"].map(|shard| namespace.dry_run(&pod(&owner, shard, SECOND)))), "base a base");

    owner["kind"] = "Unlisted".into();
    let message = namespace.try_dry_run(&pod(&owner, "1", SECOND)).unwrap_err().message;
    assert!(message.contains("this Unlisted's pods have no ordinals") && message.contains("ordinalLabel"), "{message}");
    assert_eq!(template(&namespace.dry_run(&pod(&owner, "1", "[{name: all}]"))), "all");
}
