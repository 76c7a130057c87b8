//! The pod templates of a custom resource, and how many pods its operator makes from each.

use std::collections::HashMap;

use serde_json::Value;

use super::CustomOwner;
use super::project::{Project, labels};
use crate::json::{count, items, pairs, text};
use crate::{Object, Path, Pod, Segment, path};

/// How many pod templates a custom resource may have at admission.
pub const MAX_ROLES: usize = 1000;
/// No field of a CRD has a longer name. Each role's path has its own copy of the names.
const MAX_FIELD_LENGTH: usize = 253;
const JOB_SET_EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const JOB_SET_NODE_SELECTOR: &str = "alpha.jobset.sigs.k8s.io/node-selector";
const EXCLUSIVE_TOPOLOGY: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

/// One pod template of a custom resource: a replicated Job, a replica type, the leader or the workers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Role {
    /// As [`role_of`] gives it for its pods.
    pub name: String,
    /// Where the template stands in the object.
    pub path: Path,
    /// Where a JobSet's Job template stands.
    job_path: Option<Path>,
    /// How many pods it has at once, if podsmith can tell.
    pub pods: Option<u32>,
    /// How many ranks it has. That is more than `pods` for Jobs that run in several waves.
    pub ranks: u32,
    /// Whether its pods are created only once another role's are running.
    pub starts_later: bool,
    /// How many of `pods` are created only once the first pod of their Job has a node.
    pub followers: u32,
    /// How many of `pods` belong to Jobs that the object's status counts as succeeded.
    pub succeeded: u32,
}

/// The name of the role that a pod's labels give.
pub fn role_of(pod: Pod<'_>) -> Option<&str> {
    if pod.label(labels::LWS_NAME).is_some() {
        // A worker gets its index from a webhook that may run after podsmith. The leader's is in its template.
        return Some(if pod.label(labels::LWS_WORKER_INDEX) == Some("0") { "leader" } else { "worker" });
    }
    [labels::JOB_SET_ROLE, labels::KUBEFLOW_REPLICA_TYPE, labels::KUBEFLOW_JOB_ROLE].iter().find_map(|it| pod.label(it))
}

pub(super) fn of(project: Project, object: Object<'_>) -> Vec<Role> {
    let mut roles = match project {
        Project::JobSet => of_job_set(object),
        Project::LeaderWorkerSet => of_leader_worker_set(object),
        Project::Kubeflow => of_kubeflow_job(object),
        Project::Other => {
            let mut found = Vec::new();
            find_templates(&object.json()["spec"], &mut vec!["spec".into()], &mut found);
            found
        }
    };
    roles.retain(|role| role.path.find(object.json()).is_some_and(|template| template["spec"].is_object()));
    roles
}

impl Role {
    fn new(name: impl Into<String>, path: Path, pods: Option<u32>) -> Self {
        let ranks = pods.unwrap_or(1);
        Self { name: name.into(), path, job_path: None, pods, ranks, starts_later: false, followers: 0, succeeded: 0 }
    }

    /// Its pod template in the owner that it is a role of.
    pub fn template<'o>(&self, owner: &'o CustomOwner) -> Pod<'o> {
        Pod::new(self.path.find(owner.object().json()).unwrap_or(&Value::Null))
    }

    /// Its Job template in a JobSet, which can hold keys too.
    pub fn job<'o>(&self, owner: &'o CustomOwner) -> Option<Object<'o>> {
        self.job_path.as_ref()?.find(owner.object().json()).map(Object::new)
    }
}

fn of_job_set(object: Object<'_>) -> Vec<Role> {
    let (spec, statuses) = (&object.json()["spec"], items(&object.json()["status"]["replicatedJobsStatus"]));
    let is_in_order = spec["startupPolicy"]["startupPolicyOrder"] == "InOrder";
    let statuses: HashMap<_, _> = statuses.iter().map(|status| (text(&status["name"]), status)).collect();
    let mut roles = Vec::new();
    for (index, entry) in items(&spec["replicatedJobs"]).iter().enumerate() {
        let (job, jobs) = (&entry["template"]["spec"], count(&entry["replicas"]).unwrap_or(1));
        let parallelism = count(&job["parallelism"]).unwrap_or(1);
        let completions = count(&job["completions"]).unwrap_or(parallelism);
        let pods_per_job = completions.min(parallelism);
        let status = statuses.get(text(&entry["name"])).copied().unwrap_or(&Value::Null);
        let job_path = path!["spec", "replicatedJobs", index, "template"];
        let path = job_path.join(&path!["spec", "template"]);
        let has = |key| [object, Object::new(&entry["template"])].iter().any(|it| it.annotation(key).is_some());
        let places_leaders_first = has(JOB_SET_EXCLUSIVE) && !has(JOB_SET_NODE_SELECTOR);
        roles.push(Role {
            followers: if places_leaders_first { jobs.saturating_mul(pods_per_job.saturating_sub(1)) } else { 0 },
            job_path: Some(job_path),
            ranks: jobs.saturating_mul(completions),
            starts_later: (is_in_order && index > 0) || !items(&entry["dependsOn"]).is_empty(),
            succeeded: count(&status["succeeded"]).unwrap_or(0).saturating_mul(pods_per_job),
            ..Role::new(text(&entry["name"]), path, Some(jobs.saturating_mul(pods_per_job)))
        });
    }
    roles
}

fn of_leader_worker_set(object: Object<'_>) -> Vec<Role> {
    let (spec, at) = (&object.json()["spec"], path!["spec", "leaderWorkerTemplate"]);
    let replica = &spec["leaderWorkerTemplate"];
    let leader = if replica["leaderTemplate"].is_object() { "leaderTemplate" } else { "workerTemplate" };
    let workers = count(&replica["size"]).unwrap_or(1).saturating_sub(1);
    let starts_later = spec["startupPolicy"] == "LeaderReady" || object.annotation(EXCLUSIVE_TOPOLOGY).is_some();
    vec![
        Role::new("leader", at.child(leader), Some(1)),
        Role { starts_later, ..Role::new("worker", at.child("workerTemplate"), Some(workers)) },
    ]
}

fn of_kubeflow_job(object: Object<'_>) -> Vec<Role> {
    let (spec, mut roles) = (&object.json()["spec"], Vec::new());
    for (field, replica_specs) in
        pairs(spec).filter(|(field, _)| field.ends_with("ReplicaSpecs") && field.len() <= MAX_FIELD_LENGTH)
    {
        for (name, replica) in pairs(replica_specs) {
            let (path, pods) = (path!["spec", field, name, "template"], count(&replica["replicas"]).unwrap_or(1));
            let starts_later = name == "Launcher" && spec["launcherCreationPolicy"] == "WaitForWorkersReady";
            roles.push(Role { starts_later, ..Role::new(name.to_lowercase(), path, Some(pods)) });
        }
    }
    roles.sort_by_key(|role| match &*role.name {
        "master" | "chief" | "launcher" => 0,
        "worker" => 1,
        _ => 2,
    });
    roles
}

/// Operators put pod templates under keys such as `template` and `podTemplate`, at any depth.
fn find_templates(value: &Value, at: &mut Vec<Segment>, found: &mut Vec<Role>) {
    if found.len() > MAX_ROLES {
        return;
    }
    for (index, item) in items(value).iter().enumerate().filter(|(_, item)| item.is_object()) {
        at.push(index.into());
        find_templates(item, at, found);
        at.pop();
    }
    for (key, child) in pairs(value) {
        if key.len() > MAX_FIELD_LENGTH || !(child.is_object() || child.is_array()) {
            continue;
        }
        at.push(key.into());
        if key.contains("emplate") && Pod::new(child).containers().len() > 0 && found.len() <= MAX_ROLES {
            found.push(Role::new("", at.clone().into(), None));
        } else {
            find_templates(child, at, found);
        }
        at.pop();
    }
}
