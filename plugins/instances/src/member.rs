//! The little that is kept of a pod.

use std::hash::{DefaultHasher, Hash, Hasher};

use podsmith_api::json::{items, text};
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Pod, Source, WorkloadKind};
use serde_json::Value;

use crate::keys::{RECORD, REVISION, TEMPLATE};
use crate::record::Record;

/// Only pods that have a template are watched, so base pods cost no memory.
pub static PODS: Source<Member> = Source::labelled(POD, TEMPLATE.name);

/// A workload's pod. Indexed by its owner's uid.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Member {
    pub name: String,
    /// The [`fingerprint`] of its uid.
    pub id: u64,
    pub owner_kind: Option<WorkloadKind>,
    pub owner_name: String,
    pub owner_uid: String,
    /// Its StatefulSet's revision, or empty.
    pub revision: String,
    pub ordinal: Option<u32>,
    /// The name of its template, or empty.
    pub template: String,
    /// The [`fingerprint`] of its record.
    pub record: u64,
    pub deleting: bool,
    pub finished: bool,
    /// Whether its node can never give it the size that it was resized to.
    pub outgrown: bool,
}

impl Member {
    pub fn new(pod: Pod<'_>) -> Self {
        let (owner, status) = (pod.controller(), &pod.json()["status"]);
        let is_infeasible =
            |condition: &Value| condition["type"] == "PodResizePending" && condition["reason"] == "Infeasible";
        Self {
            name: pod.name().into(),
            id: fingerprint(pod.uid()),
            owner_kind: owner.and_then(|owner| owner.workload_kind()),
            owner_name: owner.map_or("", |owner| owner.name).into(),
            owner_uid: owner.map_or("", |owner| owner.uid).into(),
            revision: pod.label(REVISION).unwrap_or_default().into(),
            ordinal: pod.ordinal(),
            template: pod.get(&TEMPLATE).unwrap_or_default().into(),
            record: fingerprint(&Record::parse(pod.get(&RECORD).unwrap_or_default()).to_string()),
            deleting: pod.is_deleting(),
            finished: matches!(text(&status["phase"]), "Succeeded" | "Failed"),
            outgrown: items(&status["conditions"]).iter().any(is_infeasible),
        }
    }

    /// Whether its owner counts it.
    pub fn is_active(&self) -> bool {
        !self.deleting && !self.finished
    }
}

impl Cached for Member {
    fn read(json: Value) -> Option<Self> {
        Some(Self::new(Pod::new(&json)))
    }

    fn index(&self) -> Vec<String> {
        self.owner_kind.map(|_| self.owner_uid.clone()).into_iter().collect()
    }
}

/// Stands for a text within this process.
pub fn fingerprint(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
