//! Small workloads, so that a test shows only what is special about its own.

use serde_json::{Value, json};

pub const COSCHEDULING: &str = "scheduler-plugins-scheduler";
pub const FLUENCE: &str = "fluence";
pub const VOLCANO: &str = "volcano";

pub const KAI: &str = "kai-scheduler";
pub const YUNIKORN: &str = "yunikorn";
pub const GROUP_LABEL: &str = "scheduling.x-k8s.io/pod-group";
pub const GROUP_ANNOTATION: &str = "scheduling.k8s.io/group-name";
pub const SIZE_LABEL: &str = "fluence.group-size";
pub const MIN_MEMBERS: &str = "podsmith.dev/min-members";
pub const POD_GROUP: &str = "podsmith.dev/pod-group";

/// A coscheduled workload or pod whose pods have the label `app=NAME` and request one CPU.
#[derive(Clone)]
pub struct Manifest(pub Value);

pub fn deployment(name: &str, replicas: u32) -> Manifest {
    replicated("Deployment", name).spec(json!({"replicas": replicas}))
}

pub fn replica_set(name: &str, replicas: u32) -> Manifest {
    replicated("ReplicaSet", name).spec(json!({"replicas": replicas}))
}

pub fn stateful_set(name: &str, replicas: u32) -> Manifest {
    replicated("StatefulSet", name).spec(json!({"replicas": replicas, "podManagementPolicy": "Parallel"}))
}

pub fn ordered_set(name: &str, replicas: u32) -> Manifest {
    replicated("StatefulSet", name).spec(json!({"replicas": replicas}))
}

/// A custom resource, with this `spec`.
pub fn custom(api_version: &str, kind: &str, name: &str, spec: Value) -> Manifest {
    Manifest(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

pub fn daemon_set(name: &str) -> Manifest {
    replicated("DaemonSet", name)
}

pub fn job(name: &str, parallelism: u32, completions: impl Into<Option<u32>>) -> Manifest {
    let spec = json!({"parallelism": parallelism, "completions": completions.into(), "template": template(name)});
    Manifest(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}}))
        .spec(spec)
        .pod_spec(json!({"restartPolicy": "Never"}))
}

pub fn pod(name: &str) -> Manifest {
    Manifest(template(name)).with(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}))
}

fn replicated(kind: &str, name: &str) -> Manifest {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    Manifest(json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

pub fn template(name: &str) -> Value {
    let app: String = name.chars().take(40).collect();
    let spec = json!({"schedulerName": COSCHEDULING, "containers": containers("1")});
    json!({"metadata": {"labels": {"app": app}}, "spec": spec})
}

pub fn containers(cpu: &str) -> Value {
    json!([{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}])
}

impl Manifest {
    /// Applies a merge patch.
    pub fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.0, &patch);
        self
    }

    pub fn spec(self, patch: Value) -> Self {
        self.with(json!({"spec": patch}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Patches the template, or the pod itself.
    pub fn template(self, patch: Value) -> Self {
        if self.0["kind"] == "Pod" { self.with(patch) } else { self.spec(json!({"template": patch})) }
    }

    pub fn pod_spec(self, patch: Value) -> Self {
        self.template(json!({"spec": patch}))
    }

    pub fn pod_label(self, key: &str, value: &str) -> Self {
        self.template(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn pod_annotation(self, key: &str, value: &str) -> Self {
        self.template(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub fn owned_by(self, owner: &Value) -> Self {
        let reference = json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"], "controller": true,
        });
        self.with(json!({"metadata": {"ownerReferences": [reference]}}))
    }

    pub fn scheduler(self, name: &str) -> Self {
        self.pod_spec(json!({"schedulerName": name}))
    }

    /// On an opt-in scheduler, and opted in.
    pub fn all_on(self, scheduler: &str) -> Self {
        self.scheduler(scheduler).annotation(MIN_MEMBERS, "all")
    }

    pub fn recreate(self) -> Self {
        self.spec(json!({"strategy": {"type": "Recreate"}}))
    }

    pub fn rolling(self, surge: impl Into<Value>, unavailable: impl Into<Value>) -> Self {
        let rolling = json!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
        self.spec(json!({"strategy": {"rollingUpdate": rolling}}))
    }

    pub fn in_gang(self, gang: &str, members: u32) -> Self {
        self.label(POD_GROUP, gang).annotation(MIN_MEMBERS, &members.to_string())
    }
}
