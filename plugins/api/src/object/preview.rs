//! What Kubernetes' controllers and API server would make of a template, before any webhook sees it.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::pod::{COMPLETION_INDEX, POD_INDEX};
use super::{Owner, Workload, WorkloadKind};
use crate::names;

/// Where a previewed pod comes from.
#[derive(Clone, Copy)]
pub struct Preview<'a> {
    /// Its owner, which may not be stored yet.
    pub owner: &'a Owner,
    /// Which of the owner's pods it stands for, from 0.
    pub position: u32,
}

/// A set of an owner's pods that are identical after admission.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PodSet {
    /// The position of one of them among the owner's pods, from 0.
    pub position: u32,
    /// How many of them the owner has. A set with 0 is still checked, because scaling up would create its pods.
    pub count: u32,
}

impl Preview<'_> {
    /// The most that the previews of one object may cost together, as [`json::size`](crate::json::size) counts. Each
    /// kind of pod is previewed, so the work is their number times their size.
    pub const MAX_TOTAL_SIZE: usize = 500_000;
}

impl Owner {
    /// The owner that a workload's pods would have. A Deployment gets a stand-in ReplicaSet, and a CronJob a stand-in
    /// Job, with a made-up name and no uid.
    pub fn previewing(workload: Arc<Workload>) -> Self {
        let (kind, mut child) = match workload.kind() {
            WorkloadKind::Deployment => (WorkloadKind::ReplicaSet, json!({"spec": workload.spec()})),
            WorkloadKind::CronJob => (WorkloadKind::Job, workload.object().json()["spec"]["jobTemplate"].clone()),
            _ => return Self::new(workload, None),
        };
        let revision = names::digest(&[&workload.template().json().to_string()]);
        if kind == WorkloadKind::ReplicaSet {
            *ensure_path(&mut child, &["spec", "template", "metadata", "labels", "pod-template-hash"]) =
                json!(revision);
        }
        *ensure_path(&mut child, &["apiVersion"]) = json!(kind.resource().api_version());
        *ensure_path(&mut child, &["kind"]) = json!(kind.resource().kind);
        *ensure_path(&mut child, &["metadata", "name"]) = json!(format!("{}-{revision}", name_or_prefix(&workload)));
        set_owner(&mut child, &workload);
        Self::new(Arc::new(Workload::new(kind, child)), Some(workload))
    }

    /// The owner's pod at `position`, as admission would first see it. [`Cluster::preview`](crate::Cluster::preview)
    /// gives the same pod after the chain.
    pub fn unmutated_pod(&self, position: u32) -> Value {
        let owner = self.direct();
        let name = name_or_prefix(owner);
        let template = owner.template();
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": template.spec()});
        for field in ["labels", "annotations", "finalizers"] {
            if let Some(value) = template.json()["metadata"].get(field).filter(|value| !value.is_null()) {
                *ensure_path(&mut pod, &["metadata", field]) = value.clone();
            }
        }
        *ensure_path(&mut pod, &["metadata", "generateName"]) = json!(format!("{name}-"));
        set_owner(&mut pod, owner);

        let ordinal = owner.first_ordinal().saturating_add(position);
        match owner.kind() {
            WorkloadKind::StatefulSet => set_stateful_identity(&mut pod, owner, ordinal),
            WorkloadKind::Job if owner.has_ordinals() => {
                *ensure_path(&mut pod, &["metadata", "generateName"]) = json!(format!("{name}-{ordinal}-"));
                for map in ["labels", "annotations"] {
                    *ensure_path(&mut pod, &["metadata", map, COMPLETION_INDEX]) = json!(ordinal.to_string());
                }
            }
            _ => {}
        }
        default_requests(&mut pod);
        pod
    }
}

fn name_or_prefix(workload: &Workload) -> &str {
    match workload.name() {
        "" => workload.object().generate_name().trim_end_matches(['-', '.']),
        name => name,
    }
}

fn set_owner(child: &mut Value, owner: &Workload) {
    let resource = owner.kind().resource();
    *ensure_path(child, &["metadata", "namespace"]) = json!(owner.namespace());
    *ensure_path(child, &["metadata", "ownerReferences"]) = json!([{
        "apiVersion": resource.api_version(),
        "kind": resource.kind,
        "name": name_or_prefix(owner),
        "uid": owner.object().uid(),
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
}

/// A StatefulSet's pod has a name, and a volume for each claim template, ahead of the template's own.
fn set_stateful_identity(pod: &mut Value, owner: &Workload, ordinal: u32) {
    let name = format!("{}-{ordinal}", name_or_prefix(owner));
    *ensure_path(pod, &["metadata", "name"]) = json!(name);
    *ensure_path(pod, &["metadata", "labels", "statefulset.kubernetes.io/pod-name"]) = json!(name);
    *ensure_path(pod, &["metadata", "labels", POD_INDEX]) = json!(ordinal.to_string());

    let claims: Vec<_> =
        owner.claim_templates().iter().filter_map(|claim| claim["metadata"]["name"].as_str()).collect();
    if claims.is_empty() {
        return;
    }
    let claimed = claims
        .iter()
        .map(|claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}")}}));
    let names: HashSet<_> = claims.iter().copied().map(Some).collect();
    let others = owner.template().volumes().iter().filter(|volume| !names.contains(&volume["name"].as_str()));
    *ensure_path(pod, &["spec", "volumes"]) = claimed.chain(others.cloned()).collect();
}

/// On a pod, though not on a template, the API server fills in each missing request from its limit.
pub(crate) fn default_requests(pod: &mut Value) {
    for field in ["/spec/initContainers", "/spec/containers"] {
        for container in pod.pointer_mut(field).and_then(Value::as_array_mut).into_iter().flatten() {
            for (resource, limit) in container["resources"]["limits"].as_object().cloned().unwrap_or_default() {
                let request = ensure_path(container, &["resources", "requests", &resource]);
                if request.is_null() {
                    *request = limit;
                }
            }
        }
    }
}

/// The value at a path, making a map of each parent that is not one.
fn ensure_path<'v>(root: &'v mut Value, keys: &[&str]) -> &'v mut Value {
    keys.iter().fold(root, |node, key| {
        if !node.is_object() {
            *node = Value::Object(Map::new());
        }
        &mut node[*key]
    })
}
