//! Kubernetes' own PodGroup. The API server here is older than 1.36, so a CRD stands in for the kind, and direct reviews
//! show the pod field that it would drop.

use base64::prelude::{BASE64_STANDARD, Engine};
use podsmith_testbed::manifest::{any_spec_crd, creation};
use podsmith_testbed::{ControlPlane, Options, PodState, Podsmith, eventually, name, yaml};
use serde_json::{Value, json};

use crate::bed::{Bed, PODSMITH, group_of};
use crate::manifest::*;

const NATIVE: &str = "default-scheduler";

fn start(version: &str, is_immutable: bool) -> (ControlPlane, Podsmith, Bed) {
    let mut crd = yaml(&any_spec_crd(&format!("scheduling.k8s.io/{version}"), "PodGroup"));
    crd["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, a stand-in"});
    let nest =
        |field: &str, schema: Value| json!({"type": "object", "required": [field], "properties": {field: schema}});
    let rule = if is_immutable { "self == oldSelf" } else { "true" };
    let count = json!({"type": "integer", "minimum": 1, "x-kubernetes-validations": [{"rule": rule}]});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        nest("spec", nest("schedulingPolicy", nest("gang", nest("minCount", count))));
    // A CRD is not served in a group that the API server has itself.
    let builder = ControlPlane::builder().apiserver_flag("--runtime-config=scheduling.k8s.io/v1=false");
    let cluster = builder.apiserver_flag("--disable-admission-plugins=Priority").crd(crd.to_string()).start();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let bed = Bed::on(&cluster, "native", &["PodGroup.scheduling.k8s.io"]);
    (cluster, podsmith, bed)
}

/// The pod as an API server of 1.36 would store it.
fn reviewed(podsmith: &Podsmith, bed: &Bed, pod: Manifest) -> Value {
    let (response, mut pod) = (podsmith.review(&creation(bed.name(), &pod.0))["response"].take(), pod.0);
    assert_eq!(response["allowed"], true, "{response}");
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).expect("base64")).expect("a patch");
        json_patch::patch(&mut pod, &patch).expect("it applies");
    }
    pod
}

fn pod_of(bed: &Bed, replica_set: &str) -> Manifest {
    pod("next").scheduler(NATIVE).owned_by(&bed.get("ReplicaSet", replica_set))
}

#[test]
fn from_1_37_one_group_follows_the_workload() {
    let (_cluster, podsmith, bed) = start("v1beta1", false);
    bed.add(replica_set("plain", 1).scheduler(NATIVE));
    bed.add(replica_set("web", 3).all_on(NATIVE));
    let group = bed.wait_for_spec(json!({"schedulingPolicy": {"gang": {"minCount": 3}}}));
    bed.scale("ReplicaSet", "web", 5);
    bed.wait_for_minimums(&[5]);
    bed.wait_for_gates(0, 6);

    let pod = reviewed(&podsmith, &bed, pod_of(&bed, "web"));
    assert_eq!(pod["spec"]["schedulingGroup"], json!({"podGroupName": name(&group)}));
    assert_eq!(reviewed(&podsmith, &bed, Manifest(pod.clone())), pod);
    // A pod that did not opt in, and one that the Job controller put in a group.
    let grouped = pod_of(&bed, "web").pod_spec(json!({"schedulingGroup": {"podGroupName": "theirs"}}));
    for pod in [pod_of(&bed, "plain"), grouped] {
        assert_eq!(reviewed(&podsmith, &bed, pod.clone()), pod.0);
    }
}

#[test]
fn on_1_36_a_scale_up_is_a_new_group_and_a_wave_that_has_shrunk_is_replaced() {
    let (_cluster, podsmith, bed) = start("v1alpha2", true);
    bed.add(replica_set("web", 2).all_on(NATIVE));
    let first = bed.wait_for_minimums(&[2]).remove(0);
    for pod in bed.wait_for_gates(0, 2) {
        bed.mark_pod(name(&pod), PodState::Ready);
    }
    let second = format!("{}-1", name(&first));
    eventually("the next pod starts a wave", || {
        group_of(&reviewed(&podsmith, &bed, pod_of(&bed, "web"))) == Some(&second)
    });
    bed.scale("ReplicaSet", "web", 7);
    assert_eq!(name(&bed.wait_for_minimums(&[2, 5])[1]), second);
    bed.wait_for_gates(0, 7);

    bed.scale("ReplicaSet", "web", 5);
    bed.wait_for_minimums(&[2, 3]);
    let pods = bed.wait_for_gates(0, 5);
    assert_eq!(pods.iter().filter(|pod| PodState::of(pod).is_some()).count(), 2, "the running pods stay");
}

#[test]
fn offline_the_newest_version_is_assumed() {
    let pods = podsmith::offline("kind: Config", Vec::new()).unwrap().pods(&deployment("web", 2).all_on(NATIVE).0);
    let pod = &pods[0].object;
    assert_eq!(pod["spec"]["schedulingGroup"]["podGroupName"], pod["metadata"]["labels"]["podsmith.dev/gang"]);
    assert_eq!((group_of(pod).is_some(), &pod["metadata"]["annotations"]["podsmith.dev/wave"]), (true, &Value::Null));
}
