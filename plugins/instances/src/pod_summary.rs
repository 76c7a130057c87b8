//! The few facts about a pod that are kept in memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;

use internment::ArcIntern;
use jiff::Timestamp;
use podsmith_api::json::{items, text};
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Pod, SharedName, Source, WorkloadKind};
use serde_json::Value;

use crate::keys::{GATE, GATED, RECORD, REVISION, TEMPLATE};
use crate::record::Record;

/// Only pods that have a template are watched, so base pods cost no memory.
pub static PODS: Source<PodSummary> = Source::labelled(POD, TEMPLATE.name);
/// New pods, base pods too, whose template the leader has yet to confirm.
pub static GATED_PODS: Source<PodSummary> = Source::labelled(POD, GATED.name);

/// A workload's pod, indexed by its owner's uid. It has the fields of [`Common`] too.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PodSummary {
    pub name: SharedName,
    /// The [`fingerprint`] of its uid.
    pub id: u64,
    pub created: Timestamp,
    common: ArcIntern<Common>,
    pub ordinal: Option<u32>,
    pub deleting: bool,
    pub finished: bool,
    /// Whether it has this plugin's scheduling gate.
    pub gated: bool,
    pub scheduling: Scheduling,
    pub resize: Option<Resize>,
}

/// What many pods have in common, and so is stored once.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Common {
    pub owner_kind: Option<WorkloadKind>,
    pub owner_name: String,
    pub owner_uid: String,
    /// Its StatefulSet's revision, or empty.
    pub revision: String,
    /// The name of its template, or empty.
    pub template: String,
    /// The [`fingerprint`] of its record.
    pub record: u64,
}

impl Deref for PodSummary {
    type Target = Common;

    fn deref(&self) -> &Common {
        &self.common
    }
}

/// How far the scheduler has come with a pod.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scheduling {
    /// It has a scheduling gate, whoever put it there.
    Gated,
    #[default]
    Pending,
    /// No node has taken it since this time.
    Unschedulable(Timestamp),
    Bound,
}

/// Why a pod does not have the size that it was resized to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resize {
    InProgress,
    /// Its node has no room now, and the kubelet tries again.
    Deferred,
    /// Its node can never hold it.
    Infeasible,
    /// The container runtime could not apply it.
    Failed,
}

impl PodSummary {
    pub fn new(pod: Pod<'_>) -> Self {
        let owner = pod.controller();
        let created = text(&pod.json()["metadata"]["creationTimestamp"]).parse().unwrap_or_default();
        let common = Common {
            owner_kind: owner.and_then(|owner| owner.workload_kind()),
            owner_name: owner.map_or("", |owner| owner.name).into(),
            owner_uid: owner.map_or("", |owner| owner.uid).into(),
            revision: pod.label(REVISION).unwrap_or_default().into(),
            template: pod.get(&TEMPLATE).unwrap_or_default().into(),
            record: fingerprint(&Record::parse(pod.get(&RECORD).unwrap_or_default()).to_string()),
        };
        Self {
            name: pod.name().into(),
            id: fingerprint(pod.uid()),
            created,
            common: ArcIntern::new(common),
            ordinal: pod.ordinal(),
            deleting: pod.is_deleting(),
            finished: matches!(text(&pod.json()["status"]["phase"]), "Succeeded" | "Failed"),
            gated: pod.has_gate(GATE),
            scheduling: scheduling(pod, created),
            resize: resize(pod),
        }
    }

    /// A pod of the workload with the uid `owner`.
    #[cfg(test)]
    pub fn of_template(id: u64, template: &str) -> Self {
        let common = Common { owner_uid: "owner".into(), template: template.into(), ..Common::default() };
        Self { id, common: ArcIntern::new(common), ..Self::default() }
    }

    /// Whether its owner counts it.
    pub fn is_active(&self) -> bool {
        !self.deleting && !self.finished
    }
}

impl Cached for PodSummary {
    fn read(json: Value) -> Option<Self> {
        Some(Self::new(Pod::new(&json)))
    }

    fn index(&self) -> Vec<String> {
        self.owner_kind.map(|_| self.owner_uid.clone()).into_iter().collect()
    }
}

fn scheduling(pod: Pod<'_>, created: Timestamp) -> Scheduling {
    let scheduled = condition(pod, "PodScheduled");
    if !text(&pod.spec()["nodeName"]).is_empty() {
        Scheduling::Bound
    } else if !items(&pod.spec()["schedulingGates"]).is_empty() {
        Scheduling::Gated
    } else if scheduled["status"] == "False" && scheduled["reason"] == "Unschedulable" {
        Scheduling::Unschedulable(text(&scheduled["lastTransitionTime"]).parse().unwrap_or(created))
    } else {
        Scheduling::Pending
    }
}

fn resize(pod: Pod<'_>) -> Option<Resize> {
    let [pending, in_progress] = ["PodResizePending", "PodResizeInProgress"].map(|kind| condition(pod, kind));
    if pending["status"] == "True" {
        Some(if pending["reason"] == "Infeasible" { Resize::Infeasible } else { Resize::Deferred })
    } else if in_progress["status"] == "True" {
        Some(if in_progress["reason"] == "Error" { Resize::Failed } else { Resize::InProgress })
    } else {
        None
    }
}

/// One of the pod's status conditions, or `null`.
pub fn condition<'a>(pod: Pod<'a>, kind: &str) -> &'a Value {
    let conditions = items(&pod.json()["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// A hash of a text, valid only within this process.
pub fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
