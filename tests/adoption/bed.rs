//! What these tests share. podsmith acts only in namespaces that have [`LABEL`].

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use podsmith_api::json::items;
use podsmith_testbed::manifest::workload;
use podsmith_testbed::{
    Api, ControlPlane, Namespace, Options, Output, PodState, Podsmith, consistently, eventually, name, read, yaml,
};
use serde_json::{Value, json};

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const LABEL: &str = "example.com/podsmith";
pub const LIST: &str = "podsmith.dev/instances";
pub const STATUS: &str = "podsmith.dev/instances-status";
pub const CLAIM: &str = "PersistentVolumeClaim";
pub const GROUP: &str = "PodGroup.scheduling.volcano.sh";
pub const SANDBOXED: &str = "metadata: {labels: {podsmith.dev/executor: sandbox}}";
pub const ON_VOLCANO: &str = "spec: {schedulerName: volcano}";

const CONFIG: &str = r#"
namespaceSelector: {matchLabels: {example.com/podsmith: "true"}}
plugins: {runtime-class: {executors: {sandbox: {runtimeClassName: gvisor}}}}
"#;

static SHARED: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
    let cluster = new_cluster();
    let podsmith = start(&cluster);
    (cluster, podsmith)
});

/// The cluster of the tests that neither stop podsmith nor edit its config.
pub fn shared() -> &'static ControlPlane {
    &SHARED.0
}

/// A cluster with Volcano's CRDs, two RuntimeClasses, and the storage class `standard`, whose claims can grow.
pub fn new_cluster() -> ControlPlane {
    let cluster = ControlPlane::builder().crd(read("tests/pod_group/volcano-crds.yaml")).start();
    for class in ["gvisor", "kata"] {
        let metadata = json!({"name": class});
        cluster.create(
            &json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": metadata, "handler": class}),
        );
    }
    cluster.create(&yaml(
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard},
          provisioner: example.com/none, allowVolumeExpansion: true}",
    ));
    cluster
}

pub fn start(cluster: &ControlPlane) -> Podsmith {
    set_adopted(&cluster.namespace_named("default"), true);
    Podsmith::start(PODSMITH, cluster, Options::new().config(CONFIG))
}

/// Adds or removes the label.
pub fn set_adopted(namespace: &Namespace, adopted: bool) {
    namespace.patch(
        "Namespace",
        namespace.name(),
        &json!({"metadata": {"labels": {LABEL: adopted.then_some("true")}}}),
    );
}

/// Labels a namespace, and waits until the API server has seen that. podsmith itself may not have yet.
pub fn adopt(namespace: &Namespace) {
    set_adopted(namespace, true);
    let probe = podsmith_testbed::manifest::pod("probe", "metadata: {labels: {podsmith.dev/probe: x}}");
    eventually("podsmith is called there", || {
        namespace.try_dry_run(&probe).is_ok_and(|admitted| admitted.warnings.concat().contains("podsmith"))
    });
}

/// A workload with this many replicas, and an instance list unless that is empty.
pub fn replicated(kind: &str, name: &str, replicas: u32, list: &str, patch: &str, template: &str) -> Value {
    let mut workload = workload(kind, name, patch, template);
    workload["spec"]["replicas"] = replicas.into();
    if !list.is_empty() {
        workload["metadata"]["annotations"][LIST] = list.into();
    }
    workload
}

/// The StatefulSet `db`, whose claims `data-db-N` have 100Gi of the class `standard`. It makes volumes for them.
pub fn create_database(namespace: &Namespace, replicas: u32, list: &str) {
    let claim = "storageClassName: standard, accessModes: [ReadWriteOnce]";
    for ordinal in 0..replicas {
        let (volume, inside) = (format!("{}-{ordinal}", namespace.name()), namespace.name());
        namespace.create(&yaml(&format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: {volume}}},
               spec: {{{claim}, capacity: {{storage: 100Gi}}, csi: {{driver: none.example.com, volumeHandle: {volume}}},
                       claimRef: {{namespace: {inside}, name: data-db-{ordinal}}}}}}}"
        )));
    }
    let claims = format!(
        "spec: {{volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {{{claim}, resources: {{requests: {{storage: 100Gi}}}}}}}}]}}"
    );
    let container = "spec: {containers: [{name: app, image: 'app:1', resources: {limits: {cpu: 1, memory: 1Gi}}}]}";
    namespace.create(&replicated("StatefulSet", "db", replicas, list, &claims, container));
    eventually("the claims are bound", || {
        namespace.list(CLAIM, "").iter().filter(|claim| claim["status"]["phase"] == "Bound").count()
            == replicas as usize
    });
}

/// The field of a template that overrides the `spec` of the claim `data`.
pub fn data_claim(spec: &str) -> String {
    format!("volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {spec}}}]")
}

pub fn size_of(namespace: &Namespace, claim: &str) -> Value {
    namespace.get(CLAIM, claim)["spec"]["resources"]["requests"]["storage"].take()
}

pub fn budget(app: &str, max_unavailable: u32) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": app}}, "maxUnavailable": max_unavailable});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec})
}

#[track_caller]
pub fn wait_until_ready(namespace: &Namespace, count: usize) {
    eventually(&format!("{count} pods are ready"), || {
        let states: Vec<_> = namespace.pods("").iter().map(PodState::of).collect();
        if states == vec![Some(PodState::Ready); count] {
            Ok(())
        } else {
            Err(format!("{:?}", namespace.warning_events()))
        }
    });
}

/// Waits for a workload's `instances-status`, or if that is empty for the annotation to go.
#[track_caller]
pub fn wait_for_status(namespace: &Namespace, kind: &str, name: &str, expected: &str) {
    eventually(&format!("{name} is {expected:?}"), || {
        match namespace.get(kind, name)["metadata"]["annotations"][STATUS].as_str().unwrap_or_default() {
            status if status == expected => Ok(()),
            status => Err(format!("{status:?}, warnings {:#?}", namespace.warning_events())),
        }
    });
}

/// Everything about a namespace's pods and claims that an eviction, a restart, a resize or a growth would change.
pub struct Snapshot<'a> {
    namespace: &'a Namespace,
    state: BTreeMap<String, Value>,
}

impl<'a> Snapshot<'a> {
    pub fn of(namespace: &'a Namespace) -> Self {
        let state = |object: &Value| {
            let metadata = ["uid", "labels", "annotations", "deletionTimestamp"].map(|it| &object["metadata"][it]);
            (format!("{} {}", object["kind"], name(object)), json!([metadata, object["spec"]]))
        };
        Self {
            namespace,
            state: ["Pod", CLAIM].iter().flat_map(|kind| namespace.list(kind, "")).map(|it| state(&it)).collect(),
        }
    }

    #[track_caller]
    pub fn assert_holds(&self, when: &str) {
        consistently(Duration::from_millis(500), &format!("no pod or claim changes {when}"), || {
            let now = Self::of(self.namespace).state;
            let keys = self.state.keys().chain(now.keys());
            match keys.filter(|key| self.state.get(*key) != now.get(*key)).collect::<Vec<_>>() {
                changed if changed.is_empty() => Ok(()),
                changed => Err(format!("{changed:?}")),
            }
        });
    }
}

/// Runs a podsmith command as the cluster's administrator.
pub fn command(api: &Api, args: &[&str]) -> Output {
    Output::of(Command::new(PODSMITH).args(args).arg("--kubeconfig").arg(api.kubeconfig()), "")
}

/// The `problems` or the `notes` of `podsmith status -o json`, whose exit status has to agree with them.
#[track_caller]
pub fn findings(api: &Api, category: &str) -> Vec<String> {
    let output = command(api, &["status", "-o", "json"]);
    let report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{}", output.stderr));
    let all = |category: &str| -> Vec<String> {
        let texts = items(&report["sections"]).iter().flat_map(|section| items(&section[category]));
        texts.map(|text| text.as_str().expect("text").to_owned()).collect()
    };
    let is_ok = all("problems").is_empty();
    assert_eq!((output.status.code(), &report["ok"]), (Some(i32::from(!is_ok)), &json!(is_ok)), "{report:#}");
    all(category)
}

#[track_caller]
pub fn wait_until_all_is_well(api: &Api) {
    eventually("status finds no problem", || match findings(api, "problems") {
        problems if problems.is_empty() => Ok(()),
        problems => Err(format!("{problems:#?}")),
    });
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub fn classes(namespace: &Namespace, app: &str) -> Vec<String> {
    let class = |pod: &Value| pod["spec"]["runtimeClassName"].as_str().unwrap_or("none").to_owned();
    let mut classes: Vec<_> = namespace.pods(&format!("app={app}")).iter().map(class).collect();
    classes.sort();
    classes
}

/// Deletes an app's first pod, and returns the one that comes in its place.
#[track_caller]
pub fn replace_a_pod(namespace: &Namespace, app: &str) -> Value {
    let selector = format!("app={app}");
    let before = namespace.pods(&selector);
    namespace.delete("Pod", name(&before[0]));
    let is_new = |pod: &Value| before.iter().all(|old| old["metadata"]["uid"] != pod["metadata"]["uid"]);
    eventually("a replacement is there", || namespace.pods(&selector).into_iter().find(is_new))
}
