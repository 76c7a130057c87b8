//! The pod templates of a custom resource, and how many pods its operator makes from each.

use std::borrow::Cow;

use serde_json::Value;

use super::kinds::{Project, labels};
use crate::json::{items, pairs, text};
use crate::{Object, Path, Pod, Workload, WorkloadKind, path};

const EXCLUSIVE_TOPOLOGY: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

/// One pod template of a custom resource: a replicated Job, a replica type, the leader or the workers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Role<'a> {
    /// As [`role_of`] gives it for its pods.
    pub name: Cow<'a, str>,
    /// Where the template stands in the object.
    pub path: Path,
    /// The template.
    pub template: Pod<'a>,
    /// A JobSet's Job template, which can hold keys too.
    pub job: Option<Object<'a>>,
    /// How many pods it has at once, if podsmith can tell.
    pub pods: Option<u32>,
    /// How many ranks it has. That is more than `pods` for Jobs that run in several waves.
    pub ranks: u32,
    /// Whether its pods are created only once another role's are running.
    pub starts_later: bool,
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

pub(super) fn of(project: Project, object: Object<'_>) -> Vec<Role<'_>> {
    let mut roles = match project {
        Project::JobSet => of_job_set(object),
        Project::LeaderWorkerSet => of_leader_worker_set(object),
        Project::Kubeflow => of_kubeflow_job(object),
        Project::Other => {
            let mut found = Vec::new();
            find_templates(object, &object.json()["spec"], &path!["spec"], &mut found);
            found
        }
    };
    roles.retain(|role| role.template.spec().is_object());
    roles
}

impl<'a> Role<'a> {
    fn new(object: Object<'a>, name: impl Into<Cow<'a, str>>, path: Path, pods: Option<u32>) -> Self {
        let template = Pod::new(path.find(object.json()).unwrap_or(&Value::Null));
        let ranks = pods.unwrap_or(1);
        Self { name: name.into(), path, template, job: None, pods, ranks, starts_later: false, succeeded: 0 }
    }
}

fn of_job_set(object: Object<'_>) -> Vec<Role<'_>> {
    let (spec, statuses) = (&object.json()["spec"], items(&object.json()["status"]["replicatedJobsStatus"]));
    let is_in_order = spec["startupPolicy"]["startupPolicyOrder"] == "InOrder";
    let mut roles = Vec::new();
    for (index, entry) in items(&spec["replicatedJobs"]).iter().enumerate() {
        let (job, jobs) = (Workload::new(WorkloadKind::Job, entry["template"].clone()), count(&entry["replicas"], 1));
        let completions = job.completions().unwrap_or(job.replicas());
        let pods_per_job = completions.min(job.replicas());
        let status = statuses.iter().find(|status| status["name"] == entry["name"]).unwrap_or(&Value::Null);
        let path = path!["spec", "replicatedJobs", index, "template", "spec", "template"];
        roles.push(Role {
            job: Some(Object::new(&entry["template"])),
            ranks: jobs.saturating_mul(completions),
            starts_later: (is_in_order && index > 0) || !items(&entry["dependsOn"]).is_empty(),
            succeeded: count(&status["succeeded"], 0).saturating_mul(pods_per_job),
            ..Role::new(object, text(&entry["name"]), path, Some(jobs.saturating_mul(pods_per_job)))
        });
    }
    roles
}

fn of_leader_worker_set(object: Object<'_>) -> Vec<Role<'_>> {
    let (spec, at) = (&object.json()["spec"], path!["spec", "leaderWorkerTemplate"]);
    let replica = &spec["leaderWorkerTemplate"];
    let leader = if replica["leaderTemplate"].is_object() { "leaderTemplate" } else { "workerTemplate" };
    let workers = count(&replica["size"], 1).saturating_sub(1);
    let starts_later = spec["startupPolicy"] == "LeaderReady" || object.annotation(EXCLUSIVE_TOPOLOGY).is_some();
    vec![
        Role::new(object, "leader", at.child(leader), Some(1)),
        Role { starts_later, ..Role::new(object, "worker", at.child("workerTemplate"), Some(workers)) },
    ]
}

fn of_kubeflow_job(object: Object<'_>) -> Vec<Role<'_>> {
    let (spec, mut roles) = (&object.json()["spec"], Vec::new());
    for (field, replica_specs) in pairs(spec).filter(|(field, _)| field.ends_with("ReplicaSpecs")) {
        for (name, replica) in pairs(replica_specs) {
            let (path, pods) = (path!["spec", field, name, "template"], count(&replica["replicas"], 1));
            let starts_later = name == "Launcher" && spec["launcherCreationPolicy"] == "WaitForWorkersReady";
            roles.push(Role { starts_later, ..Role::new(object, name.to_lowercase(), path, Some(pods)) });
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
fn find_templates<'a>(object: Object<'a>, value: &Value, at: &Path, found: &mut Vec<Role<'a>>) {
    for (index, item) in items(value).iter().enumerate().filter(|(_, item)| item.is_object()) {
        find_templates(object, item, &at.child(index), found);
    }
    for (key, child) in pairs(value).filter(|(_, child)| child.is_object() || child.is_array()) {
        if key.contains("emplate") && Pod::new(child).containers().len() > 0 {
            found.push(Role::new(object, "", at.child(key), None));
        } else {
            find_templates(object, child, &at.child(key), found);
        }
    }
}

fn count(value: &Value, default: u32) -> u32 {
    value.as_u64().and_then(|number| number.try_into().ok()).unwrap_or(default)
}
