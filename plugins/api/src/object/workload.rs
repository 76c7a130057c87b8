//! A Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob.

use std::fmt;

use serde_json::Value;

use super::{Object, Pod, WorkloadKind};
use crate::json::{Lookup, count, items};
use crate::{Cached, LabelSelector, Refusal, decode};

/// A workload. A cached one has its `spec` and `status`, and its metadata without `managedFields`.
#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    kind: WorkloadKind,
    json: Value,
}

impl Workload {
    /// Wraps an object of that kind.
    pub fn new(kind: WorkloadKind, json: Value) -> Self {
        Self { kind, json }
    }

    /// Its kind.
    pub fn kind(&self) -> WorkloadKind {
        self.kind
    }

    /// Its metadata, and the raw object.
    pub fn object(&self) -> Object<'_> {
        Object::new(&self.json)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.object().name()
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        self.object().namespace()
    }

    /// The raw `spec`; for a CronJob, that of the Jobs it makes.
    pub fn spec(&self) -> &Value {
        match self.kind {
            WorkloadKind::CronJob => self.json.at("spec").at("jobTemplate").at("spec"),
            _ => self.json.at("spec"),
        }
    }

    /// The raw `status`. Only a cached workload has one.
    pub fn status(&self) -> &Value {
        self.json.at("status")
    }

    /// Its pod template.
    pub fn template(&self) -> Pod<'_> {
        Pod::new(self.spec().at("template"))
    }

    /// `replicas`, or a Job's `parallelism`, with Kubernetes' default of 1.
    pub fn replicas(&self) -> u32 {
        count(self.spec().at(if self.is_batch() { "parallelism" } else { "replicas" })).unwrap_or(1)
    }

    /// A Job's `completions`, with Kubernetes' default: 1 if `parallelism` is not stated either.
    pub fn completions(&self) -> Option<u32> {
        let defaulted = self.is_batch() && self.spec().at("parallelism").is_null();
        count(self.spec().at("completions")).or(defaulted.then_some(1))
    }

    /// How many pods it stands for: its replicas, the pods that a Job starts with, or every index of an Indexed Job.
    pub fn pod_count(&self) -> u32 {
        match self.completions() {
            Some(completions) if self.has_ordinals() => completions,
            Some(completions) => completions.min(self.replicas()),
            None => self.replicas(),
        }
    }

    /// Whether its pods are numbered: a StatefulSet's are, and an Indexed Job's.
    pub fn has_ordinals(&self) -> bool {
        self.kind == WorkloadKind::StatefulSet || (self.is_batch() && self.spec().at("completionMode") == "Indexed")
    }

    /// The ordinal of its first pod.
    pub fn first_ordinal(&self) -> u32 {
        count(self.spec().at("ordinals").at("start")).unwrap_or(0)
    }

    /// A StatefulSet's `volumeClaimTemplates`.
    pub fn claim_templates(&self) -> &[Value] {
        items(self.spec().at("volumeClaimTemplates"))
    }

    /// Whether its selector reads this label.
    pub fn selects_by(&self, label: &str) -> bool {
        let selector = self.spec().at("selector");
        !selector["matchLabels"][label].is_null()
            || items(&selector["matchExpressions"]).iter().any(|expression| expression["key"] == label)
    }

    /// Its selector, as `kubectl -l` takes it.
    pub fn selector(&self) -> Result<String, Refusal> {
        let selector: LabelSelector = decode(self.spec().at("selector"))?;
        Ok(selector.requirements().iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }

    /// The reason, if there is one, why podsmith must not restart the pod with this ordinal.
    pub fn restart_hold(&self, ordinal: Option<u32>) -> Option<&'static str> {
        if self.is_batch() {
            Some("a Job's pods are never restarted")
        } else if self.spec()["updateStrategy"]["type"] == "OnDelete" {
            Some("the update strategy is OnDelete; delete a pod to update it")
        } else if self.spec()["paused"] == true {
            Some("the Deployment is paused")
        } else if self.is_below_partition(ordinal) {
            Some("the partition holds them back; lower spec.updateStrategy.rollingUpdate.partition to update them")
        } else {
            None
        }
    }

    /// Whether a StatefulSet's `partition` keeps a rollout from the pod of this ordinal.
    pub fn is_below_partition(&self, ordinal: Option<u32>) -> bool {
        let partition = self.spec()["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
        ordinal.is_some_and(|ordinal| u64::from(ordinal.saturating_sub(self.first_ordinal())) < partition)
    }

    /// Whether it is a Deployment's ReplicaSet or a CronJob's Job.
    pub fn has_parent(&self) -> bool {
        let controller = self.object().controller().and_then(|owner| owner.workload_kind());
        controller.is_some() && controller == self.kind.parent()
    }

    /// The revision of a Deployment, or of one of its ReplicaSets.
    pub fn revision(&self) -> Option<u64> {
        self.object().annotation("deployment.kubernetes.io/revision")?.parse().ok()
    }

    fn is_batch(&self) -> bool {
        matches!(self.kind, WorkloadKind::Job | WorkloadKind::CronJob)
    }
}

/// `Deployment web`
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name())
    }
}

/// Indexed by the name of the workload that controls it, so that a Deployment's ReplicaSets can be found.
impl Cached for Workload {
    fn read(mut json: Value) -> Option<Self> {
        let kind = WorkloadKind::of(json["apiVersion"].as_str()?, json["kind"].as_str()?)?;
        let metadata = json.get_mut("metadata")?.as_object_mut()?;
        metadata.remove("managedFields");
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
        Some(Self { kind, json })
    }

    fn index(&self) -> Vec<String> {
        self.object().controller().map(|owner| owner.name.to_owned()).into_iter().collect()
    }
}
