//! The sidecar and volumes that are injected into a pod with a FUSE volume.

use podsmith_api::json::items;
use podsmith_testbed::eventually;
use serde_json::json;

use crate::support::{SIDECAR, cluster, init_container, named, names, new_namespace, pod, views, workload};

#[test]
fn the_pods_of_every_workload_get_a_native_sidecar_and_the_template_stays() {
    for kind in ["Deployment", "StatefulSet", "ReplicaSet", "Job"] {
        let namespace = new_namespace();
        let stored = namespace.create(&workload(kind, &pod("'@csi/nodePublishSecretRef': {name: keys}")));
        assert!(stored["spec"]["template"]["spec"]["initContainers"].is_null(), "{kind}");

        let pod = &namespace.wait_for_pods("app=app", 1)[0];
        assert_eq!(names(&pod["spec"]["initContainers"]), [SIDECAR], "{kind}");
        assert_eq!(names(&pod["spec"]["containers"]), ["app"]);
        assert_eq!(pod["metadata"]["annotations"]["podsmith.dev/mutated-by"], "fuse-sidecar");
        let attributes = json!({"podsmith.dev/role": "view", "podsmith.dev/volume": "data"});
        let csi = json!({"driver": "fuse.podsmith.dev", "volumeAttributes": attributes});
        assert_eq!(named(&pod["spec"]["volumes"], "data")["csi"], csi, "the node plugin gets no Secret");
        assert_eq!(names(&pod["spec"]["imagePullSecrets"]), ["registry"]);
        assert_eq!(pod["spec"]["containers"][0]["volumeMounts"][0]["mountPropagation"], "HostToContainer");

        let sidecar = init_container(pod, SIDECAR);
        assert_eq!([&sidecar["image"], &sidecar["restartPolicy"]], ["rclone/rclone:1.73", "Always"]);
        let command =
            ["--", "rclone", "mount", ":s3:$(PARAM_BUCKET)/$(PARAM_PREFIX)", "$(MOUNT_PATH)", "--allow-other"];
        assert_eq!(sidecar["args"], json!(command));
        let value = |name| &named(&sidecar["env"], name)["value"];
        assert_eq!(["PARAM_BUCKET", "PARAM_RETRIES", "PARAM_PATH_STYLE"].map(value), ["photos", "3", "false"]);
    }
}

#[test]
fn a_volume_that_nobody_mounts_gets_nothing() {
    let pod = new_namespace().dry_run(&pod("'@app/volumeMounts': []"));
    assert!(pod["spec"]["initContainers"].is_null());
    assert!(pod["metadata"]["annotations"]["podsmith.dev/mutated-by"].is_null());
}

#[test]
fn several_volumes_and_containers_do_not_collide_whatever_their_names() {
    let [one, two] = ["1", "2"].map(|end| "v".repeat(62) + end);
    let all = ["data", "data-1", "data-cache", "install", &one, &two];
    let mut pod = pod("");
    let csi = pod["spec"]["volumes"][0]["csi"].clone();
    let mounts: Vec<_> = all.iter().map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
    let container = |name| json!({"name": name, "image": "app", "volumeMounts": mounts});
    pod["spec"]["volumes"] = all.iter().map(|name| json!({"name": name, "csi": csi})).collect();
    pod["spec"]["containers"] = json!([container("app"), container("second")]);
    pod["spec"]["initContainers"] = json!([container("setup")]);

    // The API server refuses a name that is invalid or used twice.
    let pod = new_namespace().create(&pod);
    let order = names(&pod["spec"]["initContainers"]);
    assert_eq!(order.iter().filter(|name| name.starts_with("podsmith-fuse-")).count(), all.len());
    assert_eq!(order[all.len()..], ["setup"]);
    assert_eq!(views(&pod), [json!(null); 0], "mounts that see the same share a view");
}

#[test]
fn sub_paths_and_read_only_reach_the_helper() {
    let pod = new_namespace().dry_run(&pod(r#"
        '@app/envFrom': [{configMapRef: {name: first}}, {secretRef: {name: second}}, {prefix: X_, secretRef: {name: x}}],
        '@app/env': [
          {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
          {name: LOGS, value: "logs/$(POD)"},
          {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}],
        '@app/volumeMounts': [
          {name: data, mountPath: /a, subPath: "a/$(POD)", readOnly: true, recursiveReadOnly: Enabled},
          {name: data, mountPath: /b, subPathExpr: "$(LOGS)/$$(POD)"},
          {name: data, mountPath: /c, subPathExpr: "$(TEAM)"},
          {name: data, mountPath: /d, subPathExpr: "$(CPUS)"}]"#));
    let (views, sidecar) = (views(&pod), init_container(&pod, SIDECAR));
    let source = |copy: &serde_json::Value| &named(&sidecar["env"], copy.as_str().unwrap())["valueFrom"];
    assert!(!sidecar["command"].to_string().contains('$'), "the kubelet would expand it");

    assert_eq!(views[0], json!({"name": "podsmith-view-data-1", "readOnly": true, "subPath": ["a/$(POD)"]}));
    let pieces = &views[1]["subPath"];
    assert_eq!([&pieces[0], &pieces[2]], ["logs/", "/$(POD)"]);
    assert_eq!(source(&pieces[1]["from"][0])["fieldRef"]["fieldPath"], "metadata.name");
    let team: Vec<_> = items(&views[2]["subPath"][0]["from"]).iter().map(source).collect();
    assert_eq!(team.len(), 2);
    assert_eq!([&team[0]["secretKeyRef"]["name"], &team[1]["configMapKeyRef"]["name"]], ["second", "first"]);
    assert_eq!(source(&views[3]["subPath"][0]["from"][0])["resourceFieldRef"]["containerName"], "app");
    let first = json!({
        "name": "podsmith-view-data-1", "mountPath": "/a", "readOnly": true, "mountPropagation": "HostToContainer",
    });
    assert_eq!(pod["spec"]["containers"][0]["volumeMounts"][0], first);
    assert_eq!(named(&pod["spec"]["volumes"], "podsmith-view-data-1")["csi"]["readOnly"], true);
}

#[test]
fn a_read_only_volume_makes_every_mount_read_only() {
    let pod = new_namespace().dry_run(&pod("'@csi/readOnly': true, '@mount/readOnly': false"));
    assert_eq!(pod["spec"]["containers"][0]["volumeMounts"][0]["readOnly"], true);
    assert_eq!(named(&pod["spec"]["volumes"], "data")["csi"]["readOnly"], true);
    assert_eq!(named(&init_container(&pod, SIDECAR)["env"], "MOUNT_READ_ONLY")["value"], "true");
}

#[test]
fn a_pod_changes_the_resources_within_the_bounds() {
    let rows = [
        ("", ["64Mi", "512Mi"]),
        ("'@attributes/limits.memory': 2Gi, '@attributes/requests.memory': 1Gi", ["1Gi", "2Gi"]),
        ("'@attributes/limits.memory': 32Mi", ["32Mi", "32Mi"]),
    ];
    let namespace = new_namespace();
    for (edits, expected) in rows {
        let pod = namespace.dry_run(&pod(&format!("'@app/resources': {{requests: {{cpu: 1}}}}, {edits}")));
        assert_eq!(
            ["requests", "limits"].map(|side| &init_container(&pod, SIDECAR)["resources"][side]["memory"]),
            expected
        );
    }
}

#[test]
fn a_pod_passes_pod_security_restricted_and_needs_no_flag_to_be_drained() {
    let namespace = cluster().namespace_with_labels("team", &[("pod-security.kubernetes.io/enforce", "restricted")]);
    eventually("the level is enforced", || namespace.try_dry_run(&pod("")).is_err());
    let fuse_pod = pod("'@attributes': {profile: plain}, '@mount/subPath': logs, '@app/securityContext': {
        runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]},
        seccompProfile: {type: RuntimeDefault}}");
    assert_eq!(namespace.try_create(&workload("Deployment", &fuse_pod)).expect("it is admitted").warnings, [""; 0]);
    let stored = &namespace.wait_for_pods("app=app", 1)[0];
    assert_eq!(names(&stored["spec"]["initContainers"]), [SIDECAR]);
    assert!(items(&stored["spec"]["volumes"]).iter().all(|volume| volume["emptyDir"].is_null()));
}

#[test]
fn the_sidecar_is_the_apps_user_but_never_root() {
    let rows = [
        ("", [65532, 65532]),
        ("securityContext: {runAsUser: 0, runAsGroup: 0, fsGroup: 0}", [65532, 65532]),
        ("securityContext: {runAsUser: 1000}", [1000, 1000]),
        (
            "securityContext: {runAsUser: 1000, runAsGroup: 3000}, '@app/securityContext': {runAsUser: 1001}",
            [1001, 3000],
        ),
        ("securityContext: {runAsUser: 1000, runAsGroup: 3000, fsGroup: 2000}", [1000, 2000]),
        ("securityContext: {runAsUser: 1000, fsGroup: 2000}, '@attributes': {profile: special}", [77, 2000]),
    ];
    let namespace = new_namespace();
    for (edits, [user, group]) in rows {
        let pod = namespace.dry_run(&pod(edits));
        let context = &init_container(&pod, SIDECAR)["securityContext"];
        assert_eq!([&context["runAsUser"], &context["runAsGroup"]], [user, group], "{edits}");
        let passwd = &named(&pod["spec"]["volumes"], "podsmith-passwd-data")["csi"]["volumeAttributes"];
        assert_eq!(passwd["podsmith.dev/user"], format!("{user}:{group}"));
    }
}

#[test]
fn a_profile_inherits_only_what_it_lists_and_its_own_mounts_win() {
    let pod = new_namespace().dry_run(&pod("'@attributes': {profile: special},
        '@app/env': [{name: ROLE, value: old}, {name: ROLE, value: reader}, {name: OTHER, value: x}],
        volumes/1: {name: token, emptyDir: {}}, volumes/2: {name: other, emptyDir: {}},
        '@app/volumeMounts/1': {name: token, mountPath: /token}, '@app/volumeMounts/2': {name: other, mountPath: /o}"));
    let sidecar = init_container(&pod, SIDECAR);
    let env = [("ROLE", "reader"), ("MOUNT_PATH", "/dev/fd/100"), ("MOUNT_READ_ONLY", "false")];
    assert_eq!(sidecar["env"], json!(env.map(|(name, value)| json!({"name": name, "value": value}))));
    let mounts = &sidecar["volumeMounts"];
    assert_eq!(*named(mounts, "token"), json!({"name": "token", "mountPath": "/token", "readOnly": true}));
    assert!(!names(mounts).contains(&"other") && !mounts.to_string().contains("/usr/local/bin"), "{mounts}");
}

#[test]
fn a_quota_on_requests_and_limits_admits_the_pod() {
    let namespace = new_namespace();
    let amounts = |cpu, memory| json!({"limits.cpu": cpu, "limits.memory": memory, "requests.cpu": cpu, "requests.memory": memory});
    let hard = amounts("10", "10Gi");
    namespace.create(
        &json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "all"}, "spec": {"hard": hard}}),
    );
    let status = json!({"status": {"hard": hard, "used": amounts("0", "0")}}).to_string();
    namespace.kubectl(&["patch", "quota", "all", "--subresource=status", "--type=merge", "-p", &status], "").success();
    eventually("the quota refuses a container without limits", || namespace.try_dry_run(&pod("")).is_err());
    namespace.create(&pod("'@app/resources': {limits: {cpu: 1, memory: 1Gi}}"));
}

#[test]
fn a_volume_that_an_instance_template_adds_gets_its_sidecar() {
    let namespace = cluster().namespace_named("ml");
    let mut set = workload("StatefulSet", &pod("volumes: [], '@app/volumeMounts': []"));
    let fuse_pod = &pod("")["spec"];
    let template = json!({
        "name": "loader", "ordinals": [1],
        "volumes": fuse_pod["volumes"], "volumeMounts": fuse_pod["containers"][0]["volumeMounts"],
    });
    set["metadata"]["annotations"] = json!({"podsmith.dev/instances": json!([template]).to_string()});
    set["spec"]["replicas"] = json!(2);
    set["spec"]["podManagementPolicy"] = json!("Parallel");
    namespace.create(&set);
    namespace.wait_for_pods("app=app", 2);
    assert!(namespace.get("Pod", "app-0")["spec"]["initContainers"].is_null());
    assert_eq!(names(&namespace.get("Pod", "app-1")["spec"]["initContainers"]), [SIDECAR]);
}
