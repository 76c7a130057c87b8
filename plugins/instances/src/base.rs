//! The pod template that an instance template is merged over.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use podsmith_api::{Cached, Cluster, Container, Owner, Pod, Resource, Result, Source, Workload, WorkloadKind};
use serde_json::Value;

pub const CONTROLLER_REVISION: Resource =
    Resource::namespaced("apps", "v1", "ControllerRevision", "controllerrevisions");
/// Not watched: one is read only while a StatefulSet has pods of two revisions, or has just got a new one.
static REVISIONS: Source<Revision> = Source::all(CONTROLLER_REVISION);

/// The pod template of one revision of a StatefulSet.
struct Revision(Value);

impl Cached for Revision {
    fn read(mut json: Value) -> Option<Self> {
        let mut template = json.pointer_mut("/data/spec/template")?.take();
        template.as_object_mut()?.remove("$patch");
        Some(Self(template))
    }
}

/// A pod as it would be with no instance template.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub template: Pod<'a>,
    /// `None` for a pod with no built-in workload behind it, which is its own base.
    pub owner: Option<&'a Owner>,
}

impl<'a> Base<'a> {
    pub fn of(owner: &'a Owner) -> Self {
        Self { template: owner.direct().template(), owner: Some(owner) }
    }

    pub fn alone(pod: Pod<'a>) -> Self {
        Self { template: pod, owner: None }
    }

    /// The kind that makes the pod.
    pub fn kind(self) -> Option<WorkloadKind> {
        self.owner.map(|owner| owner.direct().kind())
    }
}

/// Finds a pod's containers by name, with an index if there are many.
pub struct ContainersByName<'a> {
    pod: Pod<'a>,
    index: OnceCell<HashMap<&'a str, Container<'a>>>,
}

impl<'a> ContainersByName<'a> {
    pub fn of(pod: Pod<'a>) -> Self {
        Self { pod, index: OnceCell::new() }
    }

    pub fn get(&self, name: &str) -> Option<Container<'a>> {
        const MAX_SCANNED: usize = 16;
        let index = || self.pod.all_containers().map(|container| (container.name(), container)).collect();
        let scanned = self.pod.all_containers().take(MAX_SCANNED).find(|container| container.name() == name);
        scanned.or_else(|| self.index.get_or_init(index).get(name).copied())
    }
}

/// The names of a StatefulSet's own claim templates.
pub fn claim_names(workload: &Workload) -> HashSet<&str> {
    workload.claim_templates().iter().filter_map(|claim| claim["metadata"]["name"].as_str()).collect()
}

pub fn has_claim(workload: &Workload, name: &str) -> bool {
    workload.claim_templates().iter().any(|claim| claim["metadata"]["name"] == name)
}

/// The name that a StatefulSet gives a claim.
pub fn claim_name(template: &str, workload: &Workload, ordinal: u32) -> String {
    format!("{template}-{}-{ordinal}", workload.name())
}

/// Whether a workload's controller has seen its current spec.
pub fn is_observed(workload: &Workload) -> bool {
    workload.status()["observedGeneration"].as_i64() >= workload.object().json()["metadata"]["generation"].as_i64()
}

/// A StatefulSet with the pod template of one of its revisions; `None` if that is the one that it has now.
pub fn at_revision(owner: &Owner, revision: &str, cluster: Cluster<'_>) -> Result<Option<Owner>> {
    let set = owner.direct();
    let is_newest = is_observed(set) && set.status()["updateRevision"] == revision;
    if set.kind() != WorkloadKind::StatefulSet || revision.is_empty() || is_newest {
        return Ok(None);
    }
    let Some(stored) = cluster.get(&REVISIONS, set.namespace(), revision)? else { return Ok(None) };
    let (then, now) = (Pod::new(&stored.0), set.template());
    let same_metadata = |map: &str| then.json()["metadata"][map] == now.json()["metadata"][map];
    if then.spec() == now.spec() && same_metadata("labels") && same_metadata("annotations") {
        return Ok(None);
    }
    let mut json = set.object().json().clone();
    let Some(template) = json.pointer_mut("/spec/template") else { return Ok(None) };
    *template = stored.0.clone();
    Ok(Some(Owner::new(Arc::new(Workload::new(set.kind(), json)), None)))
}
