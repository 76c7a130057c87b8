//! What a pod's author may write, and what that changes in the sidecar.

use podsmith_api::json::items;
use serde_json::{Value, json};

use crate::support::{SIDECAR, assert_refused, cluster, init_container, named, names, new_namespace, pod, workload};

#[test]
fn mistakes_are_refused_on_the_pod_and_on_its_workload() {
    let rows = [
        ("'@attributes/profile': s4", r#"volumeAttributes.profile: there is no profile "s4"; did you mean "s3"?"#),
        ("'@attributes': {}", "profile: is missing; use one of: plain, s3, sized, special"),
        ("'@attributes': {profile: s3}", "bucket: is missing; add it (where the files are)"),
        ("'@attributes/bucket': 'photos;id'", "bucket: … write a value that matches [a-z0-9.-]{3,63}"),
        ("'@attributes/prefx': a", r#"prefx: is not a parameter of the profile; did you mean "prefix"?"#),
        ("'@attributes/image': other", "image: is not a parameter"),
        ("'@attributes/prefix': --rc", "prefix: … do not start it with -"),
        (r#"'@attributes/prefix': "a\nb""#, "prefix: … write one line"),
        ("'@attributes/retries': '11'", "retries: … write a whole number from 1 up to 10"),
        ("'@attributes/retries': '010'", "retries: … write a whole number"),
        ("'@attributes/path-style': 'yes'", "path-style: … write true or false"),
        ("'@attributes/tier': warm", "tier: … use one of: hot, cold"),
        ("'@attributes/limits.memory': 3Gi", "[limits.memory]: … write at most 2Gi"),
        ("'@attributes/limits.cpu': '3'", "[limits.cpu]: … write at most 2"),
        ("'@attributes/limits.memory': '0'", "0 would mean no limit"),
        ("'@attributes/limits.memory': lots", "is not a quantity"),
        ("'@attributes/requests.memory': 1Gi", "[requests.memory]: … set limits.memory"),
        ("'@attributes/limits.example.com~1gpu': '1'", "does not let a pod set"),
        ("'@csi/nodePublishSecretRef': {}", "nodePublishSecretRef.name: is not a Secret's name"),
        ("'@mount/subPath': a/../..", "volumeMounts[0].subPath: leads out of the volume"),
        ("'@mount/subPath': /etc", "subPath: leads out of the volume"),
        ("'@mount/subPath': a, '@mount/subPathExpr': b", "subPathExpr: cannot stand beside subPath"),
        ("'@mount/subPathExpr': $(NONE)", r#"the container has no variable "NONE""#),
        ("'@mount/subPathExpr': $(UP), '@app/env': [{name: UP, value: ..}]", "leads out of the volume"),
        ("'@mount/subPathExpr': $(NONE)a, '@app/env': [{name: NONE}]", "is empty"),
        ("containers/-: {name: podsmith-fuse-data, image: own}", "containers[podsmith-fuse-data].name: podsmith needs"),
        ("initContainers: [{name: podsmith-fuse-data, image: own}]", "initContainers[podsmith-fuse-data].name"),
        ("volumes/-: {name: podsmith-helper, emptyDir: {}}", "volumes[podsmith-helper].name: podsmith needs"),
        ("volumes/-: {name: podsmith-control-data, emptyDir: {}}", "volumes[podsmith-control-data].name"),
    ];
    let namespace = new_namespace();
    for (edits, words) in rows {
        assert_refused(&namespace, &pod(edits), words);
        assert_refused(&namespace, &workload("Deployment", &pod(edits)), words);
    }
}

#[test]
fn exponential_variable_expansion_is_refused() {
    let step = |n: u32| json!({"name": format!("V{n}"), "value": format!("$(V{0})$(V{0})", n - 1)});
    let mut pod = pod("'@mount/subPathExpr': $(V200)");
    pod["spec"]["containers"][0]["env"] = (1..=200).map(step).collect();
    assert_refused(&new_namespace(), &pod, "depends on more than 64 variables");
}

#[test]
fn a_namespace_outside_the_list_is_refused_even_with_a_sidecar_of_its_own() {
    let output = new_namespace().dry_run(&pod(""));
    for name in ["other", "my-team-a", "ml-2"] {
        let namespace = cluster().namespace_named(name);
        assert_refused(&namespace, &workload("Job", &pod("")), r#"profile "s3" is not allowed in namespace"#);
        let injected = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "own"}, "spec": output["spec"]});
        assert_refused(&namespace, &injected, r#"volumes[podsmith-control-data]: profile "s3" is not allowed"#);
    }
}

#[test]
fn a_forged_mutated_by_annotation_does_not_skip_validation() {
    let namespace = new_namespace();
    let mut forged = namespace.dry_run(&pod(""));
    forged["spec"]["volumes"][0] = pod("")["spec"]["volumes"][0].clone();
    assert_eq!(forged["metadata"]["annotations"]["podsmith.dev/mutated-by"], "fuse-sidecar");
    assert_refused(&namespace, &forged, "initContainers[podsmith-fuse-data].name: podsmith needs this name");
}

#[test]
fn a_parameter_stays_text_and_only_listed_keys_are_read() {
    let edits = "'@attributes/prefix': '$(AWS_SECRET_ACCESS_KEY) a;id', '@csi/nodePublishSecretRef': {name: keys}";
    let pod = new_namespace().dry_run(&pod(edits));
    let sidecar = init_container(&pod, SIDECAR);
    assert_eq!(named(&sidecar["env"], "PARAM_PREFIX")["value"], "$$(AWS_SECRET_ACCESS_KEY) a;id");
    assert!(sidecar["envFrom"].is_null());
    let references = items(&sidecar["env"]).iter().map(|entry| &entry["valueFrom"]["secretKeyRef"]);
    let keys: Vec<_> = references.filter_map(|it| Some((it["key"].as_str()?, it["optional"] == true))).collect();
    assert_eq!(keys, [("AWS_ACCESS_KEY_ID", false), ("AWS_SECRET_ACCESS_KEY", false), ("AWS_SESSION_TOKEN", true)]);
    let files = &named(&pod["spec"]["volumes"], "podsmith-secret-data")["secret"]["items"];
    assert_eq!(*files, json!([{"key": "ca.crt", "path": "ca.crt"}]));
}

#[test]
fn the_sidecar_has_no_privilege_and_no_token_whatever_the_pod_has() {
    let pod = new_namespace().dry_run(&pod("securityContext: {runAsUser: 0, seccompProfile: {type: Unconfined}},
        shareProcessNamespace: true, volumes/-: {name: kube-api-access-own, configMap: {name: own}}"));
    let sidecar = init_container(&pod, SIDECAR);
    let expected = json!({
        "runAsUser": 65532, "runAsGroup": 65532, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    assert_eq!(sidecar["securityContext"], expected);
    // Kubernetes took the author's volume for the token, and put it into every container that had room.
    assert!(names(&pod["spec"]["containers"][0]["volumeMounts"]).contains(&"kube-api-access-own"));
    assert!(names(&sidecar["volumeMounts"]).iter().all(|name| !name.starts_with("kube-api-access")));
}

/// The earlier plugins see the sidecar too, when podsmith is called again.
#[test]
fn other_plugins_cannot_modify_the_sidecar() {
    let namespace = new_namespace();
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "wasm"}, "handler": "wasm"});
    cluster().create(&class);
    let usual = namespace.dry_run(&pod(""));
    let instances = json!([{"name": "own", "containers": [{"name": SIDECAR, "image": "own"}]}]).to_string();
    let rows: [(&str, Value); 2] = [
        ("StatefulSet", json!({"name": "app", "annotations": {"podsmith.dev/instances": instances}})),
        (
            "Job",
            json!({"name": "app", "labels": {"podsmith.dev/executor": "spin"}, "annotations": {"podsmith.dev/containers": SIDECAR}}),
        ),
    ];
    for (kind, metadata) in rows {
        let mut workload = workload(kind, &pod(""));
        workload["metadata"] = metadata.clone();
        assert_refused(&namespace, &workload, SIDECAR);
        let mut bare = pod("");
        bare["metadata"] = metadata;
        match namespace.try_dry_run(&bare) {
            Ok(admitted) => assert_eq!(init_container(&admitted.object, SIDECAR), init_container(&usual, SIDECAR)),
            Err(refusal) => assert!(refusal.message.contains("podsmith.dev/"), "{refusal}"),
        }
    }
}
