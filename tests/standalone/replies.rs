//! What the server answers to a review.

use podsmith_testbed::Protocol;
use podsmith_testbed::manifest::{creation, merged, pod, workload};
use serde_json::{Value, json};

use crate::support::{ON_GPU, SERVER, patch_of, patched};

const WITH_BUCKET: &str = "
spec:
  containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: photos}}}]";

fn mutated(pod: &Value) -> Value {
    let answer = SERVER.review(&creation("demo", pod));
    assert_eq!(answer["response"]["allowed"], true, "{answer}");
    patched(pod, &patch_of(&answer))
}

#[test]
fn the_reply_has_a_base64_patch_its_type_and_the_requests_uid() {
    let review = creation("demo", &pod("p", ON_GPU));
    for protocol in [Protocol::Http1, Protocol::Http2] {
        let response = SERVER.post(protocol, "/mutate?timeout=10s", review.to_string());
        let version = if matches!(protocol, Protocol::Http1) { http::Version::HTTP_11 } else { http::Version::HTTP_2 };
        assert_eq!(response.version(), version);
        assert_eq!(response.headers()["content-type"], "application/json");
        let start = format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":{},"allowed":true,"patchType":"JSONPatch","patch":"W3sib3AiOiJhZGQi"#,
            review["request"]["uid"]
        );
        let bytes = response.text().unwrap();
        assert!(bytes.starts_with(&start), "{bytes}");
    }
}

#[test]
fn audit_annotations_name_the_plugins_that_acted() {
    let answer = SERVER.review(&creation("demo", &merged(pod("p", ON_GPU), WITH_BUCKET)));
    assert_eq!(answer["response"]["auditAnnotations"], json!({"runtime-class": "patched", "fuse-sidecar": "patched"}));
}

#[test]
fn a_pod_that_asks_for_nothing_is_allowed_with_no_other_fields() {
    let review = creation("demo", &pod("p", ""));
    assert_eq!(SERVER.review(&review)["response"], json!({"uid": review["request"]["uid"], "allowed": true}));
}

#[test]
fn fields_that_podsmith_does_not_know_survive() {
    let mut sent = merged(merged(pod("p", ON_GPU), WITH_BUCKET), "{future: 1, spec: {resources: {limits: {cpu: 1}}}}");
    sent["spec"]["containers"][0]["securityContext"] = json!({"appArmorProfile": {"type": "RuntimeDefault"}});
    sent["spec"]["containers"][0]["volumeMounts"][0]["future"] = json!([1.5, null]);
    let image_volume = json!({"name": "model", "image": {"reference": "model:1"}});
    sent["spec"]["volumes"].as_array_mut().unwrap().push(image_volume);
    let result = mutated(&sent);
    assert_eq!(result["spec"]["runtimeClassName"], "nvidia");
    let container = "/spec/containers/0";
    for field in [
        "/future",
        "/spec/resources",
        "/spec/volumes/1",
        &format!("{container}/securityContext"),
        &format!("{container}/volumeMounts/0/future"),
    ] {
        assert_eq!(result.pointer(field), Some(sent.pointer(field).unwrap()), "{field}");
    }
}

#[test]
fn a_parent_that_is_absent_null_or_empty_is_made_and_one_with_entries_is_kept() {
    let base = merged(pod("p", WITH_BUCKET), "spec: {schedulerName: fluence}");
    let full = [json!({"a/b~c": "d"}), json!([{"name": "own", "image": "own"}])];
    for [map, list] in [[Value::Null, Value::Null], [json!({}), json!([])], full.clone()] {
        let mut sent = base.clone();
        (sent["metadata"]["labels"], sent["metadata"]["annotations"]) = (map.clone(), map.clone());
        sent["spec"]["initContainers"] = list.clone();
        let (result, absent) = (mutated(&sent), mutated(&base));
        for field in ["labels", "annotations"] {
            assert_eq!(
                result["metadata"][field],
                merged(
                    absent["metadata"][field].clone(),
                    &json!(map.as_object().cloned().unwrap_or_default()).to_string()
                )
            );
        }
        let own = list.as_array().cloned().unwrap_or_default();
        let injected = absent["spec"]["initContainers"].as_array().unwrap();
        let containers = result["spec"]["initContainers"].as_array().unwrap();
        assert_eq!(containers.len(), own.len() + injected.len());
        assert!(own.iter().chain(injected).all(|container| containers.contains(container)));
    }
}

#[test]
fn a_pod_with_an_empty_namespace_is_in_the_requests() {
    let sent = merged(pod("p", WITH_BUCKET), "metadata: {namespace: ''}");
    assert_eq!(SERVER.review(&creation("demo", &sent))["response"]["allowed"], true);
    let elsewhere = SERVER.review(&creation("shop", &sent));
    assert!(elsewhere["response"]["status"]["message"].as_str().unwrap().contains("shop"), "{elsewhere}");
}

#[test]
fn requests_that_podsmith_does_not_handle_are_allowed_with_no_patch() {
    let asking = pod("p", ON_GPU);
    let request = |patch: &str| merged(creation("demo", &asking), &format!("request: {{{patch}}}"));
    let deleting = "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z', labels: {podsmith.dev/executor: nope}}";
    for review in [
        request(&format!("operation: UPDATE, oldObject: {asking}")),
        request(&format!("operation: DELETE, object: null, oldObject: {asking}")),
        request("operation: CONNECT, subResource: exec"),
        request("subResource: binding"),
        request("kind: {group: example.org, version: v1, kind: Pod}"),
        request("kind: {group: '', version: v1, kind: Service}"),
        merged(creation("demo", &workload("Deployment", "web", deleting, "")), "request: {operation: UPDATE}"),
        creation("kube-system", &asking),
        creation("podsmith-system", &asking),
    ] {
        assert_eq!(
            SERVER.review(&review)["response"],
            json!({"uid": review["request"]["uid"], "allowed": true}),
            "{review}"
        );
    }
}

#[test]
fn the_patch_does_not_grow_with_the_pod() {
    let small = merged(pod("p", "metadata: {labels: {podsmith.dev/executor: spin}}"), WITH_BUCKET);
    let mut large = small.clone();
    large["spec"]["containers"][0]["env"] = (0..1500).map(|n| json!({"name": format!("V{n}"), "value": "x"})).collect();
    let fields: serde_json::Map<_, _> = (0..1500).map(|n| (format!("k:{{\"name\":\"V{n}\"}}"), json!({}))).collect();
    large["metadata"]["managedFields"] = json!([{"manager": "kubectl", "fieldsV1": fields}]);
    let [small, large] = [small, large].map(|pod| patch_of(&SERVER.review(&creation("demo", &pod))));
    assert!(!small.is_empty());
    assert_eq!(large, small);
}

#[test]
fn a_dry_run_gets_the_same_patch() {
    let review = creation("demo", &merged(pod("p", ON_GPU), "spec: {schedulerName: fluence}"));
    let patch = patch_of(&SERVER.review(&review));
    assert!(!patch.is_empty());
    assert_eq!(patch_of(&SERVER.review(&merged(review, "request: {dryRun: true}"))), patch);
}

#[test]
fn a_pod_that_asks_is_found_whatever_its_escapes_and_the_order_of_its_fields() {
    let metadata = r#""metadata": {"name": "p", "labels": {"podsmith.dev/executor": "gpu"}}"#;
    let spec = r#""spec": {"schedulerName": "default-scheduler", "containers": [{"name": "app"}]}"#;
    let escaped = spec.replace("default-scheduler", "flu\\u0065nce");
    let managed = r#""metadata": {"managedFields": [{"k:{\"a\":\"]\"}": {}}], "#;
    for fields in [
        format!("{spec}, {metadata}"),
        format!(r#""metadata": {{"name": "p"}}, {escaped}"#),
        format!("{}, {spec}", metadata.replace(r#""metadata": {"#, managed)),
    ] {
        let review = creation("demo", &json!({"apiVersion": "v1", "kind": "Pod", "FIELDS": 0})).to_string();
        let answer = SERVER.post(Protocol::Http1, "/mutate", review.replace("\"FIELDS\":0", &fields));
        assert!(!patch_of(&answer.json().unwrap()).is_empty(), "{fields}");
    }
}
