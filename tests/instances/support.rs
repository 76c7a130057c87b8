//! One cluster for all tests, and one workload, `web`, that each test varies.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use podsmith_api::json::items;
use podsmith_api::json::text;
use podsmith_testbed::{
    ControlPlane, Namespace, Options, Output, PodState, Podsmith, consistently, eventually, name, yaml,
};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_podsmith");
pub const LIST: &str = "podsmith.dev/instances";
pub const STATUS: &str = "podsmith.dev/instances-status";
pub const FALLBACK: &str = "podsmith.dev/instances-fallback";
pub const GATED: &str = "podsmith.dev/awaits-instance";
pub const PROBE: &str = "podsmith.dev/instance-probe";
pub const MANUAL: &str = "metadata: {annotations: {podsmith.dev/instances-update: manual}}";
pub const TEMPLATE: &str = "podsmith.dev/instance-template";
pub const CONFIG: &str = r#"
apiVersion: podsmith.dev/v1
kind: Config
owners:
  - {apiVersion: example.com/v1, kind: Shardset, ordinalLabel: example.com/shard}
plugins:
  runtime-class:
    executors:
      sandbox: {runtimeClassName: instances-sandbox}
  fuse-sidecar:
    profiles:
      files:
        namespaces: ["*"]
        parameters: {folder: {default: ""}}
        container: {image: "fuse:1", command: [mount, "$(MOUNT_PATH)"]}
"#;

static SHARED: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
    let cluster = ControlPlane::builder().audit().start();
    let podsmith = Podsmith::start(BINARY, &cluster, Options::new().config(CONFIG));
    (cluster, podsmith)
});

pub fn cluster() -> &'static ControlPlane {
    &SHARED.0
}

pub fn podsmith() -> &'static Podsmith {
    &SHARED.1
}

/// `web`, with this list unless it is empty. Its first container states only limits.
pub fn web(kind: &str, replicas: u32, list: &str) -> Value {
    let mut web = yaml(
        r#"
        apiVersion: apps/v1
        metadata: {name: web}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web, tier: base}}
            spec:
              containers:
                - {name: app, image: "app:1", resources: {limits: {cpu: "1", memory: 1Gi}}}
                - {name: helper, image: "helper:1", resources: {limits: {cpu: 100m, memory: 64Mi}}}
        "#,
    );
    web["kind"] = kind.into();
    if !list.is_empty() {
        web["metadata"]["annotations"][LIST] = list.into();
    }
    let spec = match kind {
        "Job" => json!({
            "selector": null,
            "parallelism": replicas,
            "completions": replicas,
            "template": {"spec": {"restartPolicy": "Never"}},
        }),
        "StatefulSet" => json!({"replicas": replicas, "podManagementPolicy": "Parallel"}),
        "DaemonSet" => json!({}),
        _ => json!({"replicas": replicas}),
    };
    json_patch::merge(&mut web, &json!({"spec": spec}));
    if kind == "Job" {
        web["apiVersion"] = "batch/v1".into();
    }
    web
}

/// Lays YAML over an object, as a merge patch.
pub fn with(mut object: Value, patch: &str) -> Value {
    json_patch::merge(&mut object, &yaml(patch));
    object
}

/// `web`, created in a namespace of its own.
pub struct Web {
    pub namespace: Namespace,
    kind: String,
}

impl std::ops::Deref for Web {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Web {
    pub fn create(workload: &Value) -> Self {
        Self::create_in(cluster().namespace("instances"), workload)
    }

    pub fn create_in(namespace: Namespace, workload: &Value) -> Self {
        namespace.create(workload);
        Self { namespace, kind: text(&workload["kind"]).into() }
    }

    /// Creates it, and makes each pod ready. Pods that come later stay pending until the test marks them.
    pub fn running(workload: &Value) -> Self {
        let web = Self::create(workload);
        web.all_ready();
        web
    }

    /// Plays the kubelet until the workload has all its pods and knows that they are ready.
    pub fn all_ready(&self) -> Vec<Value> {
        let _kubelet = self.kubelet_with(|_| Some(PodState::Ready));
        eventually("every pod is ready", || {
            let Value::Object(web) = self.stored() else { return false };
            let (spec, status) = (&web["spec"], &web["status"]);
            let wanted = spec["replicas"].as_u64().or(spec["parallelism"].as_u64());
            let ready = self.all().iter().map(|pod| PodState::of(pod) == Some(PodState::Ready)).collect::<Vec<_>>();
            Some(ready.len() as u64) == wanted
                && ready.iter().all(|ready| *ready)
                && status["readyReplicas"].as_u64().or(status["ready"].as_u64()) == wanted
        });
        self.all()
    }

    pub fn stored(&self) -> Value {
        self.get(&self.kind, "web")
    }

    pub fn change(&self, patch: &Value) {
        self.patch(&self.kind, "web", patch);
    }

    /// Sets the list, or removes it if it is empty.
    pub fn edit(&self, list: &str) {
        self.change(&json!({"metadata": {"annotations": {LIST: (!list.is_empty()).then_some(list)}}}));
    }

    pub fn scale(&self, replicas: u32) {
        self.patch(&self.kind, "web/scale", &json!({"spec": {"replicas": replicas}}));
    }

    pub fn all(&self) -> Vec<Value> {
        self.pods("app=web")
    }

    /// The pods that podsmith has allowed to start.
    pub fn released(&self) -> Vec<Value> {
        self.pods(&format!("app=web,!{GATED}"))
    }

    #[track_caller]
    pub fn wait_for_released(&self, count: usize) -> Vec<Value> {
        self.wait_for_pods(&format!("app=web,!{GATED}"), count)
    }

    /// The messages of its events that have this reason.
    pub fn messages(&self, reason: &str) -> Vec<String> {
        let events = self.events().into_iter().filter(|event| event["reason"] == reason);
        events.map(|event| text(&event["message"]).to_owned()).collect()
    }

    /// Waits until the pod of an ordinal exists and passes a check.
    #[track_caller]
    pub fn pod_where(&self, ordinal: u32, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("web-{ordinal} is as expected"), || match self.try_get("Pod", &format!("web-{ordinal}")) {
            Some(pod) if check(&pod) => Ok(pod),
            other => Err(format!("{other:?}, warnings {:#?}", self.warning_events())),
        })
    }

    #[track_caller]
    pub fn pod(&self, ordinal: u32) -> Value {
        self.pod_where(ordinal, |_| true)
    }

    pub fn mark(&self, ordinal: u32, state: PodState) {
        self.mark_pod(&format!("web-{ordinal}"), state);
    }

    /// Waits for a status, or if it is empty for the annotation to go.
    #[track_caller]
    pub fn wait_for_status(&self, expected: &str) {
        eventually(&format!("the status is {expected:?}"), || {
            match text(&self.stored()["metadata"]["annotations"][STATUS]) {
                status if status == expected => Ok(()),
                status => Err(format!("{status:?}, warnings {:#?}", self.warning_events())),
            }
        });
    }

    /// Waits until the pods that may start have these templates, as in `a=2 base=1`.
    #[track_caller]
    pub fn wait_for_split(&self, expected: &str) -> Vec<Value> {
        eventually(&format!("the split is {expected}"), || match self.released() {
            pods if split(&pods) == expected => Ok(pods),
            pods => Err(format!("{}, events {:#?}", split(&pods), self.podsmiths_events())),
        })
    }

    fn podsmiths_events(&self) -> Vec<String> {
        let events = self.events().into_iter().filter(|event| text(&event["reason"]).contains("Instance"));
        events.map(|event| format!("{}: {}", event["reason"], event["message"])).collect()
    }

    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, part: &str) -> Value {
        eventually(&format!("an event {reason} says {part:?}"), || {
            let found =
                self.events().into_iter().find(|it| it["reason"] == reason && text(&it["message"]).contains(part));
            found.ok_or_else(|| format!("{:#?}", self.warning_events()))
        })
    }

    /// Checks that no pod is made, removed or changed for a while, which is longer than the controller's pause.
    #[track_caller]
    pub fn assert_still(&self) {
        let state = || self.all().iter().map(|pod| (uid(pod).to_owned(), pod["spec"].clone())).collect::<Vec<_>>();
        let before = state();
        consistently(Duration::from_millis(2500), "no pod changes", || state() == before);
    }
}

/// What `podsmith status` prints about a cluster.
pub fn status_of(cluster: &ControlPlane) -> String {
    Output::of(Command::new(BINARY).args(["status", "--all", "--kubeconfig"]).arg(cluster.kubeconfig()), "").stdout
}

pub fn split(pods: &[Value]) -> String {
    let mut counts = BTreeMap::<_, u32>::new();
    pods.iter().for_each(|pod| *counts.entry(template(pod)).or_default() += 1);
    counts.iter().map(|(name, count)| format!("{name}={count}")).collect::<Vec<_>>().join(" ")
}

pub fn template(pod: &Value) -> &str {
    pod["metadata"]["labels"][TEMPLATE].as_str().unwrap_or("base")
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn uids(pods: &[Value]) -> Vec<&str> {
    pods.iter().map(uid).collect()
}

pub fn image(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["image"])
}

pub fn images(pods: &[Value]) -> Vec<&str> {
    pods.iter().map(image).collect()
}

/// The entry of a list that has this name.
#[track_caller]
pub fn named<'a>(list: &'a Value, wanted: &str) -> &'a Value {
    items(list).iter().find(|entry| entry["name"] == wanted).unwrap_or_else(|| panic!("no {wanted} in {list}"))
}

pub fn names(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(name).collect()
}
