//! Reinvocation: podsmith gets its own output back, possibly changed by other webhooks.

use podsmith_api::json::items;
use podsmith_testbed::eventually;
use serde_json::json;

use crate::support::{SIDECAR, cluster, edited, init_container, names, new_namespace, pod, views};

const PROXY: &str = "{name: istio-proxy, image: proxy, restartPolicy: Always}";
const READER: &str = "{name: reader, image: app, volumeMounts: [{name: data, mountPath: /data, subPath: logs}]}";

#[test]
fn reinvocation_keeps_the_sidecar_and_other_webhooks_edits() {
    let namespace = new_namespace();
    let output = namespace.dry_run(&pod(&format!("initContainers: [{READER}], '@mount/readOnly': true")));
    let rewritten = edited(
        output.clone(),
        "initContainers/0/image: mirror/rclone, initContainers/0/env/-: {name: AWS_ROLE_ARN, value: role}",
    );
    for pod in [output, rewritten] {
        assert_eq!(namespace.dry_run(&pod)["spec"], pod["spec"]);
    }
}

#[test]
fn a_new_container_gets_a_view_and_nothing_more() {
    let namespace = new_namespace();
    let output = namespace.dry_run(&pod("'@csi/readOnly': true"));
    let again = namespace.dry_run(&edited(output.clone(), &format!("containers/-: {READER}")));
    let view = "podsmith-view-data-1";
    assert_eq!(views(&again), [json!({"name": view, "readOnly": true, "subPath": ["logs"]})]);
    assert_eq!(names(&again["spec"]["initContainers"]), [SIDECAR]);
    assert_eq!(names(&again["spec"]["volumes"]), [names(&output["spec"]["volumes"]), vec![view]].concat());
    assert_eq!(again["spec"]["containers"][0], output["spec"]["containers"][0]);
    assert_eq!(again["spec"]["containers"][1]["volumeMounts"][0]["name"], view);
    assert_eq!(init_container(&again, SIDECAR)["volumeMounts"], init_container(&output, SIDECAR)["volumeMounts"]);
    assert_eq!(namespace.dry_run(&again)["spec"], again["spec"]);
}

#[test]
fn a_copied_mount_shares_the_view_unless_it_is_stricter() {
    let namespace = new_namespace();
    let output = namespace.dry_run(&pod("'@mount/subPath': logs"));
    let mut copy = output["spec"]["containers"][0].clone();
    copy["name"] = json!("copy");
    assert_eq!(views(&namespace.dry_run(&edited(output.clone(), &format!("containers/-: {copy}")))).len(), 1);
    copy["volumeMounts"][0]["readOnly"] = json!(true);
    copy["volumeMounts"][0]["subPath"] = json!("today");
    let stricter = views(&namespace.dry_run(&edited(output, &format!("containers/-: {copy}"))));
    assert_eq!(json!([stricter[1]["readOnly"], stricter[1]["subPath"]]), json!([true, ["logs", "/", "today"]]));
}

#[test]
fn a_volume_that_is_first_mounted_later_gets_its_sidecar_then() {
    let namespace = new_namespace();
    let late = "volumes/-: {name: late, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: plain}}}";
    let output = namespace.dry_run(&pod(late));
    assert_eq!(namespace.dry_run(&output)["spec"], output["spec"]);
    let again = namespace.dry_run(&edited(output, "'@app/volumeMounts/-': {name: late, mountPath: /late}"));
    assert_eq!(names(&again["spec"]["initContainers"]), [SIDECAR, "podsmith-fuse-late"]);
    assert_eq!(namespace.dry_run(&again)["spec"], again["spec"]);
}

#[test]
fn the_sidecar_starts_after_a_native_proxy_and_before_containers_that_mount_it() {
    let redirect = "{name: istio-init, image: proxy}";
    let with_ours = |before: &[&'static str], after: &[&'static str]| [before, &[SIDECAR], after].concat();
    let rows = [
        ("a regular proxy's redirect", format!("[{redirect}]"), String::new(), with_ours(&[], &["istio-init"])),
        (
            "a native proxy",
            format!("[{redirect}, {PROXY}, {READER}]"),
            String::new(),
            with_ours(&["istio-init", "istio-proxy"], &["reader"]),
        ),
        (
            "a reader before it",
            format!("[{READER}, {PROXY}]"),
            String::new(),
            with_ours(&[], &["reader", "istio-proxy"]),
        ),
        ("a proxy put last", "[]".into(), format!("initContainers/-: {PROXY}"), with_ours(&["istio-proxy"], &[])),
        ("a proxy put first", "[]".into(), format!("initContainers/0: {PROXY}"), with_ours(&["istio-proxy"], &[])),
        ("a reader put first", "[]".into(), format!("initContainers/0: {READER}"), with_ours(&[], &["reader"])),
    ];
    let namespace = new_namespace();
    for (case, own, later, expected) in rows {
        let output = namespace.dry_run(&pod(&format!("initContainers: {own}, containers/-: {{name: b, image: b}}")));
        let again = namespace.dry_run(&edited(output, &later));
        assert_eq!(names(&again["spec"]["initContainers"]), expected, "{case}");
        assert_eq!(names(&again["spec"]["containers"]), ["app", "b"], "{case}");
    }
}

/// The policy waits until the sidecar is there, so it acts between podsmith's two calls.
#[test]
fn the_api_server_calls_again_after_a_policy_since_1_34() {
    let namespace = new_namespace();
    cluster().apply(&format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {{name: mesh}}
spec:
  reinvocationPolicy: IfNeeded
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {}}}}}
    resourceRules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          !has(object.spec.initContainers) ? [] : [JSONPatch{{op: "add", path: "/spec/initContainers/-",
            value: Object.spec.initContainers{{name: "istio-proxy", image: "proxy", restartPolicy: "Always"}}}},
          JSONPatch{{op: "add", path: "/spec/containers/-", value: Object.spec.containers{{name: "late", image: "late",
            volumeMounts: [Object.spec.containers.volumeMounts{{name: "data", mountPath: "/data"}}]}}}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {{name: mesh}}
spec: {{policyName: mesh}}
"#,
        namespace.name()
    ));
    let pod = eventually("the policy is in force", || {
        let pod = namespace.try_dry_run(&pod("")).map_err(|refusal| refusal.message)?.object;
        if items(&pod["spec"]["containers"]).len() == 2 { Ok(pod) } else { Err("not yet".to_owned()) }
    });
    assert_eq!(names(&pod["spec"]["initContainers"]), ["istio-proxy", SIDECAR]);
    assert_eq!(pod["spec"]["containers"][1]["volumeMounts"][0]["mountPropagation"], "HostToContainer");
}
