//! One cluster for most tests, and ways to look at a namespace's groups.

use std::ops::Deref;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use podsmith_api::json::items;
use podsmith_testbed::manifest::any_spec_crd;
use podsmith_testbed::{
    Api, ControlPlane, ControlPlaneBuilder, Kubelet, Namespace, Options, Output, PodState, Podsmith, checkout_dir,
    consistently, eventually, name,
};
use serde_json::{Value, json};

use crate::manifest::{GROUP_ANNOTATION, GROUP_LABEL, Manifest};

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const GROUP: &str = "PodGroup.scheduling.x-k8s.io";
pub const VOLCANO_GROUP: &str = "PodGroup.scheduling.volcano.sh";

pub const KAI_GROUP: &str = "PodGroup.scheduling.run.ai";
/// How long something has to stay as it is.
pub const A_WHILE: Duration = Duration::from_secs(2);

const CONFIG: &str = "
apiVersion: podsmith.dev/v1
kind: Config
owners:
  - {apiVersion: example.com/v1, kind: Simulation, resource: simulations}
plugins:
  runtime-class:
    executors:
      sandbox: {runtimeClassName: heavy}
      either: {runtimeClasses: [{name: heavy, weight: 1}, {name: light, weight: 1}]}
  fuse-sidecar:
    profiles:
      files:
        namespaces: ['*']
        container: {image: fuse, command: [mount-it], resources: {limits: {cpu: 100m, memory: 64Mi}}}
";

const OBJECTS: &str = "
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy}, handler: heavy, overhead: {podFixed: {cpu: 250m}}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: light}, handler: light}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: patient}, value: 100, preemptionPolicy: Never}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: default}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: research}, status: {state: Open}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: retired}, status: {state: Closed}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: default-queue}}
---
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: research}}
";

static CLUSTER: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
    let owners = [
        ("jobset.x-k8s.io/v1alpha2", "JobSet"),
        ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"),
        ("kubeflow.org/v1", "PyTorchJob"),
        ("example.com/v1", "Simulation"),
    ];
    let crds = owners
        .into_iter()
        .fold(with_schedulers(), |crds, (api_version, kind)| crds.crd(any_spec_crd(api_version, kind)));
    let cluster = crds.controller("horizontal-pod-autoscaler-controller").audit().start();
    cluster.apply(&format!("---{OBJECTS}"));
    cluster.apply(include_str!("owner-rights.yaml"));
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(CONFIG));
    (cluster, podsmith)
});

/// A control plane with the CRDs of every scheduler.
pub fn with_schedulers() -> ControlPlaneBuilder {
    ControlPlane::builder().crd(group_crd()).crd(include_str!("volcano-crds.yaml")).crd(include_str!("kai-crds.yaml"))
}

pub fn is_gated(pod: &Value) -> bool {
    items(&pod["spec"]["schedulingGates"]).iter().any(|gate| gate["name"] == "podsmith.dev/pod-group")
}

pub fn minimum_of(group: &Value) -> u64 {
    let spec = &group["spec"];
    spec["minMember"].as_u64().or(spec["schedulingPolicy"]["gang"]["minCount"].as_u64()).unwrap_or(0)
}

/// The output of `podsmith status`.
pub fn status(cluster: &Api) -> String {
    Output::of(Command::new(PODSMITH).args(["status", "--kubeconfig"]).arg(cluster.kubeconfig()), "").stdout
}

pub fn example(path: &str) -> String {
    std::fs::read_to_string(checkout_dir().join("manifests/examples").join(path)).expect("an example")
}

pub fn group_crd() -> String {
    example("cluster/podgroup-crd.yaml")
}

/// The group that a pod names, in any scheduler's way.
pub fn group_of(pod: &Value) -> Option<&str> {
    let metadata = &pod["metadata"];
    let labels = [GROUP_LABEL, "yunikorn.apache.org/app-id"].map(|key| &metadata["labels"][key]);
    let annotations = [GROUP_ANNOTATION, "pod-group-name"].map(|key| &metadata["annotations"][key]);
    labels
        .into_iter()
        .chain(annotations)
        .chain([&pod["spec"]["schedulingGroup"]["podGroupName"]])
        .find_map(Value::as_str)
}

fn is_unfinished(pod: &Value) -> bool {
    !matches!(PodState::of(pod), Some(PodState::Succeeded | PodState::Failed))
}

/// A namespace.
#[derive(Clone)]
pub struct Bed {
    namespace: Namespace,
    kinds: &'static [&'static str],
}

impl Deref for Bed {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.namespace
    }
}

impl Bed {
    pub fn new(prefix: &str) -> Self {
        Self::on(&CLUSTER.0, prefix, &[GROUP, VOLCANO_GROUP, KAI_GROUP])
    }

    /// On a cluster that serves these kinds of group.
    pub fn on(cluster: &ControlPlane, prefix: &str, kinds: &'static [&'static str]) -> Self {
        Self { namespace: cluster.namespace(prefix), kinds }
    }

    /// Creates it, and returns the warnings.
    #[track_caller]
    pub fn add(&self, manifest: Manifest) -> Vec<String> {
        self.try_create(&manifest.0).unwrap_or_else(|refusal| panic!("{refusal}")).warnings
    }

    #[track_caller]
    pub fn refusal(&self, manifest: Manifest) -> String {
        self.try_dry_run(&manifest.0).expect_err("a refusal").message
    }

    pub fn scale(&self, kind: &str, name: &str, replicas: u32) {
        self.patch(kind, &format!("{name}/scale"), &json!({"spec": {"replicas": replicas}}));
    }

    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: impl Into<Value>) {
        self.patch(kind, name, &json!({"metadata": {"annotations": {key: value.into()}}}));
    }

    /// Starts a rollout.
    pub fn revise(&self, kind: &str, name: &str, revision: &str) {
        self.patch(kind, name, &json!({"spec": {"template": {"metadata": {"labels": {"revision": revision}}}}}));
    }

    pub fn groups(&self) -> Vec<Value> {
        self.kinds.iter().flat_map(|kind| self.list(kind, "")).collect()
    }

    /// Waits until the groups have these minimums, smallest first, and returns them in that order.
    #[track_caller]
    pub fn wait_for_minimums(&self, minimums: &[u64]) -> Vec<Value> {
        eventually(&format!("the minimums are {minimums:?}"), || self.having(minimums))
    }

    #[track_caller]
    pub fn keeps_minimums(&self, minimums: &[u64]) {
        consistently(A_WHILE, &format!("the minimums are {minimums:?}"), || self.having(minimums));
    }

    /// Waits until there is one group, with exactly this spec.
    #[track_caller]
    pub fn wait_for_spec(&self, spec: Value) -> Value {
        eventually(&format!("the group's spec is {spec}"), || match self.groups().as_slice() {
            [group] if group["spec"] == spec => Ok(group.clone()),
            groups => Err(json!(groups.iter().map(|group| &group["spec"]).collect::<Vec<_>>())),
        })
    }

    /// Waits for an event on an object of this kind, and returns its message.
    #[track_caller]
    pub fn wait_for_event(&self, kind: &str, reason: &str) -> String {
        eventually(&format!("a {kind} has the event {reason}"), || {
            let is_it = |event: &Value| event["reason"] == reason && event["involvedObject"]["kind"] == kind;
            self.events().into_iter().find(is_it)?["message"].as_str().map(String::from)
        })
    }

    /// Waits until an app has this many unfinished pods, and returns their names.
    #[track_caller]
    pub fn wait_for_unfinished(&self, app: &str, count: usize) -> Vec<String> {
        eventually(&format!("{app} has {count} unfinished pods"), || {
            let pods = self.pods(&format!("app={app}"));
            let names: Vec<_> = pods.iter().filter(|pod| is_unfinished(pod)).map(|pod| name(pod).to_owned()).collect();
            if names.len() == count { Ok(names) } else { Err(format!("{names:?}")) }
        })
    }

    /// Waits until there are so many pods with and without podsmith's gate, and returns those without.
    #[track_caller]
    pub fn wait_for_gates(&self, gated: usize, released: usize) -> Vec<Value> {
        eventually(&format!("{gated} pods are gated and {released} are released"), || {
            let (with, without): (Vec<_>, Vec<_>) = self.pods("").into_iter().filter(is_unfinished).partition(is_gated);
            let found = (with.len(), without.len());
            if found == (gated, released) {
                Ok(without)
            } else {
                Err(format!("{found:?}; {:?}", self.warning_events()))
            }
        })
    }

    #[track_caller]
    pub fn wait_for_rollout(&self, workload: &str) {
        self.kubectl(&["rollout", "status", workload, "--timeout=120s"], "").success();
    }

    /// Starts a pod only when its group exists and has its minimum of unfinished pods, as coscheduling does. A wrong
    /// minimum thus hangs the workload.
    pub fn gang_scheduler(&self) -> Kubelet {
        let bed = self.clone();
        self.kubelet(move |pod| {
            let has_gang = |group: &str| {
                let minimum = bed.try_get(GROUP, group).and_then(|group| group["spec"]["minMember"].as_u64());
                let members = bed.pods(&format!("{GROUP_LABEL}={group}"));
                minimum.is_some_and(|minimum| members.iter().filter(|it| is_unfinished(it)).count() as u64 >= minimum)
            };
            PodState::of(pod).is_some() || group_of(pod).is_none_or(has_gang)
        })
    }

    /// How many requests podsmith has made in this namespace with one of these verbs, apart from events and patches of
    /// pods.
    pub fn requests(&self, verbs: &[&str]) -> usize {
        let requests = CLUSTER.0.podsmith_requests().into_iter().filter(|request| request.namespace == self.name());
        let requests = requests.filter(|request| (&*request.verb, &*request.resource) != ("patch", "pods"));
        requests.filter(|request| request.resource != "events" && verbs.contains(&request.verb.as_str())).count()
    }

    fn having(&self, minimums: &[u64]) -> Result<Vec<Value>, String> {
        let mut groups = self.groups();
        groups.sort_by_key(minimum_of);
        let found: Vec<_> = groups.iter().map(minimum_of).collect();
        if found == minimums { Ok(groups) } else { Err(format!("{found:?}; {:?}", self.warning_events())) }
    }
}
