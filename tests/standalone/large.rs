//! Large objects get the right patch, and those whose patch or checks would be a product of their lists are refused.
//! `make bench PARTS=growth` shows how long they take.

use podsmith::offline;
use podsmith_api::json::items;
use podsmith_engine::offline::Admitted;
use podsmith_testbed::Protocol;
use podsmith_testbed::manifest::{creation, pod, workload};
use podsmith_testbed::yaml;
use serde_json::{Value, json};

use crate::support::{SERVER, patch_of, patched, read};

const CONFIG: &str = r#"
apiVersion: podsmith.dev/v1
kind: Config
plugins:
  runtime-class:
    executors:
      spin: {runtimeClassName: spin, command: ["/"], env: [{name: REGION, value: west}], caCertSecret: bundle}
  fluid: {enabled: true}
  claims: {enabled: true, namespaces: [default]}
  fuse-sidecar:
    profiles:
      s3: {namespaces: [default], inherit: {volumes: [token]}, container: {image: rclone, command: [rclone]}}
"#;
const LIST: &str = "podsmith.dev/instances";

fn admit(object: &Value) -> Admitted {
    offline(CONFIG, Vec::new()).expect("a valid config").admit(object)
}

/// The object as an independent implementation of RFC 6902 patches it.
#[track_caller]
fn admitted(object: &Value) -> Value {
    let admitted = admit(object);
    assert_eq!(admitted.refusals, []);
    assert!(patched(object, &admitted.patch) == admitted.object, "the patch gives another object");
    admitted.object
}

#[track_caller]
fn assert_refused(admitted: Admitted, expected: &str) {
    let refusals: Vec<_> = admitted.refusals.iter().map(ToString::to_string).collect();
    assert!(refusals.iter().any(|refusal| refusal.contains(expected)), "{expected:?} is not in {refusals:?}");
}

fn list(count: usize, entry: impl Fn(usize) -> Value) -> Value {
    (0..count).map(entry).collect()
}

fn names(prefix: &str, count: usize) -> String {
    Vec::from_iter((0..count).map(|number| format!("{prefix}{number}"))).join(",")
}

fn with_containers(count: usize, patch: &str) -> Value {
    let mut pod = pod("large", patch);
    pod["spec"]["containers"] = list(count, |number| json!({"name": format!("c{number}"), "image": "app"}));
    pod["metadata"]["annotations"]["podsmith.dev/containers"] = names("c", count).into();
    pod
}

fn with_fuse(volumes: usize, mounts: Value) -> Value {
    let csi = json!({"driver": "fuse.podsmith.dev", "volumeAttributes": {"profile": "s3"}});
    let mut pod = pod("large", "");
    pod["spec"]["volumes"] = list(volumes, |number| json!({"name": format!("v{number}"), "csi": csi}));
    pod["spec"]["containers"][0]["volumeMounts"] = mounts;
    pod
}

fn mount_each(count: usize) -> Value {
    list(count, |number| json!({"name": format!("v{number}"), "mountPath": format!("/{number}")}))
}

#[test]
fn each_of_a_thousand_containers_gets_its_executors_settings() {
    let mut pod = with_containers(1000, "metadata: {labels: {podsmith.dev/executor: spin}}");
    pod["spec"]["containers"][999]["env"] = json!([{"name": "URL", "value": "$(REGION)"}]);
    let spec = &admitted(&pod)["spec"];
    for container in items(&spec["containers"]) {
        assert_eq!((&container["command"], &container["env"][0]["name"]), (&json!(["/"]), &json!("REGION")));
        assert_eq!(container["volumeMounts"][0]["name"], "spin-ca");
    }
    assert_eq!((items(&spec["containers"]).len(), items(&spec["volumes"]).len()), (1000, 1));
}

#[test]
fn the_server_answers_a_large_review_and_a_costly_small_one() {
    let large = with_containers(4000, "metadata: {labels: {podsmith.dev/executor: spin}}");
    let result = patched(&large, &patch_of(&SERVER.review(&creation("demo", &large))));
    assert!(items(&result["spec"]["containers"]).iter().all(|container| container["command"] == json!(["/"])));

    let mut aliased = pod("aliased", "");
    aliased["metadata"]["annotations"][LIST] = "[{name: &name other, image: *name}]".into();
    let result = patched(&aliased, &patch_of(&SERVER.review(&creation("demo", &aliased))));
    assert_eq!(result["spec"]["containers"][0]["image"], "other");
    assert_eq!(SERVER.post(Protocol::Http2, "/mutate", vec![b'x'; 100_000]).status(), 400);
}

#[test]
fn claims_times_containers_has_a_limit() {
    let with_claims = |claims| {
        let mut pod = with_containers(64, "");
        pod["metadata"]["annotations"]["podsmith.dev/claims"] = names("db", claims).into();
        pod
    };
    let result = admitted(&with_claims(64));
    assert!(items(&result["spec"]["containers"]).iter().all(|it| items(&it["volumeMounts"]).len() == 64));
    assert_eq!(admit(&result).patch, [Value::Null; 0]);
    assert_refused(admit(&with_claims(65)), "a mount of each claim in each container makes over 4096");
}

#[test]
fn each_of_many_fuse_mounts_gets_the_view_of_its_own_variable() {
    let mount =
        |number| json!({"name": "v0", "mountPath": format!("/{number}"), "subPathExpr": format!("$(V{number})")});
    let mut pod = with_fuse(1, list(300, mount));
    let variable = |number| json!({"name": format!("V{}", number % 300), "value": format!("folder{number}")});
    pod["spec"]["containers"][0]["env"] = list(600, variable);
    pod["spec"]["containers"][0]["volumeMounts"][299]["mountPath"] = "/20/./inner".into();

    let spec = &admitted(&pod)["spec"];
    let views =
        items(&spec["initContainers"][0]["command"]).iter().filter_map(|it| it.as_str()?.strip_prefix("--view="));
    let views: Vec<Value> = views.map(|view| serde_json::from_str(view).unwrap()).collect();
    assert_eq!(views.len(), 300);
    for (number, (mount, view)) in items(&spec["containers"][0]["volumeMounts"]).iter().zip(views).enumerate() {
        assert_eq!(mount["name"], view["name"]);
        assert!(view.to_string().contains(&format!("\"folder{}\"", number + 300)), "{view}");
    }
    let warnings = admit(&pod).warnings;
    assert!(
        matches!(&warnings[..], [only] if only.contains("/20/./inner in container app lies inside")),
        "{warnings:?}"
    );
}

#[test]
fn fuse_volumes_and_what_their_sidecars_copy_have_limits() {
    assert_eq!(items(&admitted(&with_fuse(256, mount_each(256)))["spec"]["initContainers"]).len(), 256);
    assert_refused(admit(&with_fuse(257, mount_each(257))), "spec.volumes: has over 256 FUSE volumes");

    let mount = |number| json!({"name": if number == 0 { "v0" } else { "token" }, "mountPath": format!("/{number}")});
    admitted(&with_fuse(1, list(65, mount)));
    assert_refused(admit(&with_fuse(1, list(66, mount))), "would inherit over 64");

    let from_env = |mounts, sources| {
        let mount = |number| json!({"name": "v0", "mountPath": format!("/{number}"), "subPathExpr": "$(POD)"});
        let mut pod = with_fuse(1, list(mounts, mount));
        pod["spec"]["containers"][0]["envFrom"] = list(sources, |_| json!({"configMapRef": {"name": "settings"}}));
        pod
    };
    admitted(&from_env(4, 64));
    assert_refused(admit(&from_env(1, 65)), "envFrom has over 64 entries");
    assert_refused(admit(&from_env(257, 1)), "need over 256 variables");
}

#[test]
fn fluids_datasets_and_file_list_have_limits() {
    let example = read("manifests/examples/fluid/dataset.yaml").replace("studio", "default");
    let example: Vec<_> = example.split("\n---\n").map(|object| yaml(object).to_string()).collect();
    let dataset = |number| example.iter().map(move |it| it.replace("photos", &format!("v{number}")).parse().unwrap());
    let offline = offline(CONFIG, (0..257).flat_map(dataset).collect()).unwrap();
    let with_datasets = |label: &str, count| {
        let mut pod = pod("reader", &format!("metadata: {{labels: {{{label}: 'true'}}}}"));
        let volume = |name: String| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
        pod["spec"]["volumes"] = list(count, |number| volume(format!("v{number}")));
        pod["spec"]["containers"][0]["volumeMounts"] = mount_each(count);
        pod
    };
    let (serverless, serverful) = ("serverless.fluid.io/inject", "fuse.serverful.fluid.io/inject");
    assert_eq!(items(&offline.admit(&with_datasets(serverless, 64)).object["spec"]["containers"]).len(), 65);
    assert_refused(offline.admit(&with_datasets(serverless, 65)), "over 64 datasets");
    assert_eq!(offline.admit(&with_datasets(serverful, 256)).refusals, []);
    assert_refused(offline.admit(&with_datasets(serverful, 257)), "over 256 datasets");

    let mut prefetching = with_datasets(serverless, 1);
    prefetching["metadata"]["annotations"] = json!({
        "file-prefetcher.fluid.io/inject": "true",
        "file-prefetcher.fluid.io/file-list": "pvc://v0/file;".repeat(10_000),
    });
    assert_refused(offline.admit(&prefetching), "makes a list of over 128 KiB");

    let mut placed = with_datasets(serverful, 100);
    let terms = list(300, |_| json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]}));
    placed["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"] =
        terms;
    for number in 0..100 {
        placed["metadata"]["labels"][format!("fluid.io/dataset.v{number}.sched")] = "required".into();
    }
    assert_refused(offline.admit(&placed), "would add over 100000 values");
}

#[test]
fn a_template_replaces_many_duplicates_and_orders_a_long_chain_of_variables() {
    let mut pod = pod("large", "");
    pod["metadata"]["annotations"][LIST] = "[{name: a, env: [{name: TWICE, value: $(V199)}]}]".into();
    let chain =
        (0..200_usize).map(|it| json!({"name": format!("V{it}"), "value": format!("$(V{})", it.wrapping_sub(1))}));
    pod["spec"]["containers"][0]["env"] =
        vec![json!({"name": "TWICE"}); 200].into_iter().chain(chain.clone()).collect();
    let expected: Value = chain.chain([json!({"name": "TWICE", "value": "$(V199)"})]).collect();
    assert_eq!(admitted(&pod)["spec"]["containers"][0]["env"], expected);
}

#[test]
fn templates_times_the_size_of_the_pod_has_a_limit_that_does_not_block_an_update() {
    let with_templates = |count| {
        let mut set = workload("StatefulSet", "large", "spec: {replicas: 30}", "");
        set["metadata"]["annotations"][LIST] = list(count, |it| json!({"name": format!("t{it}")})).to_string().into();
        set["spec"]["template"]["spec"]["containers"][0]["args"] = list(20_000, |_| json!("x"));
        set
    };
    assert_eq!(admit(&with_templates(24)).refusals, []);
    let too_many = with_templates(26);
    assert_refused(admit(&too_many), "come to over 500000, which is the limit; use at most 24 templates");
    assert_refused(admit(&too_many), "together they have over 500000 values");
    assert_eq!(offline(CONFIG, Vec::new()).unwrap().update(&too_many, &too_many).refusals, []);
}

#[test]
fn a_custom_owners_pod_templates_have_a_limit() {
    let job_set = |count| {
        let job = |it| json!({"name": format!("j{it}"), "template": {"spec": {"template": pod("p", "")}}});
        let metadata = json!({"name": "train", "labels": {"podsmith.dev/executor": "spin"}});
        let spec = json!({"replicatedJobs": list(count, job)});
        json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": spec})
    };
    let last = &admitted(&job_set(1000))["spec"]["replicatedJobs"][999]["template"]["spec"]["template"];
    assert_eq!(last["metadata"]["labels"]["podsmith.dev/required"], "true");
    assert_refused(admit(&job_set(1001)), "spec: has over 1000 pod templates");
}

#[test]
fn an_answer_has_a_hundred_messages_of_limited_length() {
    let mut pod = with_fuse(150, json!([]));
    for number in 0..150 {
        pod["metadata"]["labels"][format!("podsmith.dev/typo{number}")] = "x".into();
        pod["spec"]["volumes"][number]["csi"]["readOnly"] = "yes".into();
    }
    let Admitted { refusals, warnings, .. } = admit(&pod);
    assert_eq!((refusals.len(), &*refusals[100].problem), (101, "more mistakes are left out"));
    assert_eq!((warnings.len(), &*warnings[100]), (101, "podsmith: more warnings are left out"));

    let mut pod = with_containers(2000, "metadata: {labels: {podsmith.dev/executor: spin}}");
    pod["metadata"]["annotations"]["podsmith.dev/containers"] = "absent".into();
    let fix = &admit(&pod).refusals[0].fix;
    assert!(fix.starts_with("list some of: c0, c1") && fix.ends_with('…') && fix.len() == 2051, "{fix}");
}

#[test]
fn a_new_mistake_is_refused_behind_a_hundred_old_ones() {
    let mut old = workload("Deployment", "web", "", "");
    let volume = |it| json!({"name": format!("v{it}"), "csi": {"driver": "fuse.podsmith.dev"}});
    let mut new = old.clone();
    old["spec"]["template"]["spec"]["volumes"] = list(150, volume);
    new["spec"]["template"]["spec"]["volumes"] = list(151, volume);
    let refusals = offline(CONFIG, Vec::new()).unwrap().update(&old, &new).refusals;
    assert!(matches!(&refusals[..], [only] if only.to_string().contains("[v150]")), "{refusals:?}");
}

#[test]
fn a_name_that_kubernetes_would_refuse_is_not_copied() {
    let long = "a".repeat(513);
    let container = format!("spec: {{containers: [{{name: {long}}}]}}");
    assert_refused(admit(&pod("p", &container)), "spec.containers[0].name: is longer than Kubernetes allows");
    assert_refused(admit(&workload("Job", "j", "", &container)), "spec.template.spec.containers[0].name: is longer");
    assert_refused(admit(&workload("StatefulSet", &long, "", "")), "metadata.name: is longer");
}
