//! Mistakes fail at `kubectl apply`. Those that need no workload to tell are rows of the plugin's own tests.

use serde_json::json;

use crate::support::*;

const STATED: &str = "
spec:
  template:
    spec:
      containers: [{name: app, image: 'app:1', resources: {requests: {cpu: 1, example.com/gpu: 1}, limits: {cpu: 2, example.com/gpu: 1}}}]
";
const CLAIMED: &str = "
spec:
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
";

#[test]
fn a_mistake_is_refused_once_and_names_its_entry() {
    #[rustfmt::skip]
    let rows = [
        ("StatefulSet", "{}", "[{name: a}, {name: a}]", "an earlier template has the same name"),
        ("StatefulSet", "{}", "[{name: b, ordinals: [1]}, {name: a, ordinals: ['1-2']}]", "ordinal 1 is in template \"b\" too"),
        ("StatefulSet", "{}", "[{name: b, ordinals: [0, 1]}, {name: a, replicas: 2}]", "the list needs 4 replicas, and the StatefulSet has 3"),
        ("Deployment", "{}", "[{name: a, replicas: 4}]", "the list needs 4 replicas, and the Deployment has 3"),
        ("Deployment", "{}", "[{name: a, replicas: 50%, minReplicas: 4}]", "the list needs 4 replicas, and the Deployment has 3"),
        ("Deployment", "{}", "[{name: a, fallback: {template: b}}]", "there is no template \"b\""),
        ("DaemonSet", "{}", "[{name: a, fallback: {}}]", "fallback works only on Deployments"),
        ("DaemonSet", "{}", "[{name: a, ordinals: [0]}]", "this DaemonSet's pods have no ordinals"),
        ("DaemonSet", "{}", "[{name: a, replicas: 30%}]", "a percentage cannot choose among them"),
        ("Deployment", "{}", "[{name: a, ordinals: [0]}]", "this Deployment's pods have no ordinals"),
        ("Job", "{}", "[{name: a, ordinals: [0]}]", "set completionMode: Indexed"),
        ("StatefulSet", "{}", "[{name: a, nodeSelecter: {}}]", "did you mean \"nodeSelector\"?"),
        ("StatefulSet", "{}", "[{name: a, tolerations: [{key: k, efect: NoSchedule}]}]", "did you mean \"effect\"?"),
        ("StatefulSet", "{}", "[{name: a, containers: {helpr: {image: x, args: [x]}}}]", "there is no container \"helpr\"; did you mean \"helper\"?"),
        ("StatefulSet", "{}", "[{name: a, ordinals: [9], containers: {db: {image: x}}}]", "there is no container \"db\""),
        ("StatefulSet", "{}", "[{name: a, image: x, containers: {app: {image: z}}}]", "given both at the top level and under containers"),
        ("StatefulSet", "{}", "[{name: a, resources: {limits: {memory: 2GB}}}]", "\"2GB\" is not a quantity"),
        ("StatefulSet", "{}", "[{name: a, resources: {requests: {cpu: 2}}}]", "would request 2 of cpu, above its limit of 1"),
        ("StatefulSet", STATED, "[{name: a, resources: {limits: {cpu: 500m}}}]", "would request 1 of cpu, above its limit of 500m"),
        ("StatefulSet", STATED, "[{name: a, resources: {limits: {example.com/gpu: 2}}}]", "make the two equal"),
        ("StatefulSet", "{}", "[{name: a, volumeMounts: [{name: v, mountPath: /v}]}]", "the mount at \"/v\" has no volume \"v\""),
        ("StatefulSet", CLAIMED, "[{name: a, volumes: [{name: data, emptyDir: {}}]}]", "volume \"data\" is named like a claim template"),
        ("StatefulSet", CLAIMED, "[{name: a, volumeClaimTemplates: [{metadata: {name: dat}}]}]", "has no claim template \"dat\""),
        ("Deployment", "{}", "[{name: a, volumeClaimTemplates: [{metadata: {name: data}}]}]", "works only on StatefulSets"),
        ("Deployment", "{}", "[{name: a, labels: {app: other}}]", "the Deployment's selector uses the label \"app\""),
        ("StatefulSet", "{}", "[{name: a, instanceName: x}]", "a StatefulSet disowns a pod that is renamed"),
        ("Deployment", "{}", "[{name: a, instanceName: x}]", "a Deployment's rollout would hang"),
        ("Job", "{}", "[{name: a, instanceName: x}]", "a Job could not retry"),
        ("DaemonSet", "{}", "[{name: a, instanceName: x}]", "works only on a standalone ReplicaSet"),
        ("StatefulSet", "{}", "[{name: a, generateName: x-}]", "works only on Deployments and ReplicaSets"),
    ];
    let namespace = cluster().namespace("refusals");
    for (kind, base, list, expected) in rows {
        let refusal = namespace.try_create(&with(web(kind, 3, list), base)).err();
        let message = refusal.unwrap_or_else(|| panic!("{kind} {list}: accepted")).message;
        assert!(
            message.contains(" metadata.annotations[podsmith.dev/instances]: template \"a\": "),
            "{list}: {message}"
        );
        assert_eq!(message.matches(expected).count(), 1, "{list}: {message}");
    }
}

#[test]
fn a_list_beyond_the_limits_is_refused_with_the_limit() {
    let templates = |count| (0..count).map(|number| format!("- name: t{number}\n")).collect::<String>();
    let rows = [
        (templates(257), "has 257 templates, and the limit is 256"),
        (format!("[{{name: a, args: {:?}}}]", vec!["x"; 20_000]), "has 20001 values, and the limit is 1000"),
        ("[{name: a, ordinals: [0-4000000000]}]".into(), "\"0-4000000000\" goes beyond 2147483647"),
        ("[{name: a, replicas: 4000000000}]".into(), "write a whole number from 0 to 2147483647"),
    ];
    let namespace = cluster().namespace("limits");
    for (list, expected) in rows {
        let message = namespace.try_dry_run(&web("StatefulSet", 300, &list)).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
    namespace.dry_run(&web("StatefulSet", 300, &templates(256)));
}

#[test]
fn a_wrong_policy_and_a_pods_own_marks_are_refused() {
    let rows = [
        ("metadata: {annotations: {podsmith.dev/instances-update: never}}", "write auto or manual"),
        (
            "spec: {template: {metadata: {annotations: {podsmith.dev/instance-record: x}}}}",
            "podsmith writes this on pods",
        ),
    ];
    let namespace = cluster().namespace("refusals");
    for (patch, expected) in rows {
        let message = namespace.try_create(&with(web("StatefulSet", 1, "[{name: a}]"), patch)).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn an_ordinal_beyond_the_replicas_is_a_warning() {
    let workload = web("StatefulSet", 2, "[{name: a, ordinals: ['1-2147483647']}]");
    let warnings = cluster().namespace("beyond").try_dry_run(&workload).unwrap().warnings;
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert!(warnings[0].contains("template \"a\": no pod has ordinal 2 now"), "{warnings:?}");
}

#[test]
fn scaling_down_leaves_the_workload_editable() {
    let web = Web::create(&web("Deployment", 4, "[{name: a, replicas: 3}]"));
    let list = |list: &str| json!({"metadata": {"annotations": {LIST: list}}});
    web.scale(2);
    for patch in [
        json!({"spec": {"replicas": 1}}),
        json!({"spec": {"template": {"metadata": {"labels": {"tier": "next"}}}}}),
        list("[{name: a, replicas: 3, image: 'app:2'}]"),
    ] {
        let warnings = web.try_patch("Deployment", "web", &patch).unwrap().warnings;
        assert!(warnings.iter().any(|warning| warning.contains("the list needs 3 replicas")), "{warnings:?}");
    }
    let mut with_size = list("[{name: a, replicas: 4}]");
    with_size["spec"] = json!({"replicas": 3});
    let refusal = web.try_patch("Deployment", "web", &with_size).unwrap_err();
    assert!(refusal.message.contains("the list needs 4 replicas"), "{refusal}");
}

#[test]
fn a_deployment_that_states_no_replicas_is_never_too_small() {
    let namespace = cluster().namespace("autoscaled");
    let manifest =
        |list, replicas| with(web("Deployment", 1, list), &format!("spec: {{replicas: {replicas}}}")).to_string();
    let warnings = namespace.apply(&manifest("[{name: a, replicas: 3}]", "null")).warnings;
    assert!(warnings.concat().contains("the list needs 3 replicas"), "{warnings:?}");
    // An autoscaler writes through this subresource.
    namespace.patch("Deployment", "web/scale", &json!({"spec": {"replicas": 2}}));
    let warnings = namespace.apply(&manifest("[{name: a, replicas: 50%, minReplicas: 5}]", "null")).warnings;
    assert!(warnings.concat().contains("the list needs 5 replicas"), "{warnings:?}");
    assert!(namespace.try_apply(&manifest("[{name: a, replicas: 6}]", "1")).is_err());
}

#[test]
fn a_cron_jobs_fallback_has_to_be_on_its_jobs() {
    let (namespace, metadata) =
        (cluster().namespace("cron"), json!({"annotations": {LIST: "[{name: a, fallback: {}}]"}}));
    let cron_job = |own: &serde_json::Value, of_jobs: &serde_json::Value| {
        let spec =
            json!({"schedule": "@yearly", "jobTemplate": {"metadata": of_jobs, "spec": web("Job", 2, "")["spec"]}});
        with(
            json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": own, "spec": spec}),
            "metadata: {name: web}",
        )
    };
    let refusal = namespace.try_dry_run(&cron_job(&metadata, &json!({}))).unwrap_err();
    assert!(refusal.message.contains("move the list to spec.jobTemplate.metadata.annotations"), "{refusal}");
    namespace.dry_run(&cron_job(&json!({}), &metadata));
}
