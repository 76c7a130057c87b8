//! For any object, the reply's patch gives the chain's result, and that result gets no further patch.

use std::cell::Cell;

use podsmith_engine::offline::{Admitted, Offline};
use podsmith_testbed::manifest::{creation, merged, pod, workload};
use podsmith_testbed::{Protocol, yaml};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{CONFIG, SERVER, patch_of, patched, read};

const KINDS: [&str; 6] = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"];
const INSTANCES: &str =
    "[{name: big, image: 'app:2', env: [{name: A, value: b}], labels: {a/b: c}, resources: {limits: {cpu: 2}}}]";

fn one_of(choices: &[&str]) -> impl Strategy<Value = Value> + use<> {
    select(choices.iter().map(|choice| yaml(choice)).collect::<Vec<_>>())
}

/// Stands for a field that is left out.
fn is_absent(value: &Value) -> bool {
    value == "absent"
}

fn map(fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    fields.into_iter().filter(|(_, value)| !is_absent(value)).collect()
}

fn metadata() -> impl Strategy<Value = Value> {
    let labels = one_of(&[
        "absent",
        "null",
        "{}",
        "{a/b: c}",
        "{podsmith.dev/executor: spin}",
        "{podsmith.dev/executor: gpu, podsmith.dev/pod-group: shared}",
    ]);
    let annotations = one_of(&[
        "absent",
        "null",
        "{}",
        "{'~0/~1': é}",
        "{podsmith.dev/min-members: '1'}",
        "{podsmith.dev/containers: app}",
        "{podsmith.dev/mutated-by: 'pod-group,unknown'}",
    ]);
    (labels, annotations).prop_map(|(labels, annotations)| map([("labels", labels), ("annotations", annotations)]))
}

fn spec() -> impl Strategy<Value = Value> {
    let container = || {
        let mounts = one_of(&[
            "absent",
            "null",
            "[]",
            "[{name: data, mountPath: /data}]",
            "[{name: data, mountPath: /a, subPath: x, readOnly: true}, {name: data, mountPath: /b}]",
        ]);
        let rest = one_of(&[
            "{}",
            "{env: null}",
            "{command: [run], env: [{name: A, value: a}]}",
            "{resources: {limits: {cpu: 1}}}",
        ]);
        (mounts, rest).prop_map(|(mounts, mut container)| {
            overlay(&mut container, map([("volumeMounts", mounts)]));
            container
        })
    };
    let named = |names: [&'static str; 2], count| {
        prop::collection::vec(container(), count).prop_map(move |containers| {
            let name = |(container, name)| merged(container, &format!("{{name: {name}, image: app}}"));
            containers.into_iter().zip(names).map(name).collect::<Value>()
        })
    };
    let bucket = "{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: photos}}}";
    let volumes = one_of(&[
        "absent",
        "null",
        "[{name: data, emptyDir: {}}]",
        &format!("[{bucket}]"),
        &format!("[{{name: x}}, {bucket}]"),
    ]);
    let scheduler = one_of(&["absent", "fluence", "scheduler-plugins-scheduler", "volcano"]);
    let init = prop_oneof![one_of(&["absent", "null"]), named(["prepare", "fetch"], 0..=2)];
    (named(["app", "logs"], 1..=2), init, volumes, scheduler).prop_map(|(containers, init, volumes, scheduler)| {
        map([("containers", containers), ("initContainers", init), ("volumes", volumes), ("schedulerName", scheduler)])
    })
}

/// Unlike a merge patch, this keeps `null`.
fn overlay(object: &mut Value, fields: Value) {
    object.as_object_mut().expect("a map").extend(fields.as_object().cloned().expect("a map"));
}

fn any_pod() -> impl Strategy<Value = Value> {
    (metadata(), spec()).prop_map(|(metadata, spec)| {
        let mut pod = pod("p", "metadata: {namespace: demo}");
        overlay(&mut pod["metadata"], metadata);
        pod["spec"] = spec;
        pod
    })
}

fn any_workload() -> impl Strategy<Value = Value> {
    (select(&KINDS[..]), metadata(), metadata(), spec(), any::<bool>()).prop_map(
        |(kind, own, of_pods, spec, varied)| {
            let mut workload = workload(kind, "web", "metadata: {namespace: demo}", "");
            overlay(&mut workload["metadata"], own);
            if varied && kind == "StatefulSet" {
                workload["metadata"]["annotations"]["podsmith.dev/instances"] = json!(INSTANCES);
            }
            let at = if kind == "CronJob" { "/spec/jobTemplate/spec/template" } else { "/spec/template" };
            let template = workload.pointer_mut(at).expect("a template");
            overlay(&mut template["metadata"], of_pods);
            overlay(&mut template["spec"], spec);
            workload
        },
    )
}

/// Runs 300 seeded cases, of which `check` has to find most worth checking.
fn for_all<S: Strategy>(strategy: S, check: impl Fn(S::Value) -> bool) {
    let config = Config { cases: 300, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() };
    let checked = Cell::new(0);
    let run = TestRunner::new(config).run(&strategy, |value| {
        checked.set(checked.get() + u32::from(check(value)));
        Ok(())
    });
    run.unwrap_or_else(|failure| panic!("{}", failure.to_string().lines().next().unwrap_or_default()));
    assert!(checked.get() > 150, "only {} cases were patched", checked.get());
}

fn is_patched(admitted: &Admitted) -> bool {
    assert_eq!(patched(&admitted.before, &admitted.patch), admitted.object);
    assert!(admitted.refusals.iter().all(|refusal| !refusal.field.is_root()), "{:?}", admitted.refusals);
    !admitted.patch.is_empty()
}

fn offline(cluster: Vec<Value>) -> Offline {
    podsmith::offline(&read(CONFIG), cluster).expect("the examples' config")
}

#[test]
fn the_servers_patch_gives_the_chains_pod_which_gets_no_further_patch() {
    let (offline, client) = (offline(Vec::new()), SERVER.client(Protocol::Http2));
    let served = |pod: &Value| {
        let response = client.post(format!("{}/mutate", SERVER.url())).json(&creation("demo", pod)).send();
        response.unwrap().json::<Value>().unwrap()
    };
    for_all(any_pod(), |pod| {
        let admitted = offline.admit(&pod);
        assert_eq!(patched(&pod, &patch_of(&served(&pod))), admitted.object);
        let again = served(&admitted.object);
        assert_eq!(
            (patch_of(&again), &again["response"]["allowed"]),
            (Vec::new(), &json!(admitted.refusals.is_empty())),
            "{pod}"
        );
        is_patched(&admitted)
    });
}

#[test]
fn a_workload_and_its_pods_get_no_further_patch() {
    for_all(any_workload(), |workload| {
        let admitted = offline(Vec::new()).admit(&workload);
        if !admitted.refusals.is_empty() {
            return false;
        }
        let offline = offline(vec![admitted.object.clone()]);
        assert_eq!(offline.admit(&admitted.object).patch, Vec::<Value>::new(), "{workload}");
        // A Job is labelled only after its creation.
        let mut stored = admitted.object.clone();
        if workload["kind"] == "Job" {
            stored = offline.update(&stored, &stored).object;
        }
        assert_eq!(offline.update(&stored, &stored).patch, Vec::<Value>::new(), "{workload}");
        for pod in offline.pods_of(&admitted).into_iter().flatten().filter(is_patched) {
            if workload["kind"] == "StatefulSet" {
                assert_eq!(offline.admit(&pod.object).patch, Vec::<Value>::new(), "{workload}");
            }
        }
        is_patched(&admitted)
    });
}

#[test]
fn a_workloads_patch_touches_only_labels_and_annotations_and_applying_it_again_rolls_nothing() {
    let offline = offline(Vec::new());
    for_all(any_workload(), |workload| {
        let admitted = offline.admit(&workload);
        for operation in &admitted.patch {
            let path = operation["path"].as_str().unwrap();
            assert!(path.contains("/metadata/labels") || path.contains("/metadata/annotations"), "{path}");
        }
        if workload["kind"] != "Job" {
            assert_eq!(
                offline.update(&admitted.object, &workload).object["spec"],
                admitted.object["spec"],
                "{workload}"
            );
        }
        is_patched(&admitted)
    });
}
