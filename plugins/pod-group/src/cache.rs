//! What is kept of pods and groups.

use podsmith_api::resources::POD;
use podsmith_api::{Cached, Object, Pod, Requests, Resource, Source, WorkloadKind};
use serde_json::Value;

use crate::backend::{self, Passed, Settings};
use crate::config::Schedulers;
use crate::gang::{id_of_chosen, is_id_of_maker, keeps_a_gang};
use crate::intent::{Intent, Marks};
use crate::keys::{GANG, MANAGED_BY, POD_GROUP, PODSMITH, REQUESTED_QUEUE, STATED_MEMBERS, SUCCEEDED_MEMBERS};

/// Selects the groups that are watched.
pub const MADE_BY_PODSMITH: &str = "app.kubernetes.io/managed-by=podsmith";

/// The pods whose groups podsmith keeps.
pub static MEMBERS: Source<Member> = Source::labelled(POD, GANG.name);

/// How far a pod has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It needs the scheduler.
    Waiting,
    /// It has a node.
    Placed,
    /// It is being deleted, and still holds its resources.
    Leaving,
    Succeeded,
    Failed,
}

impl Stage {
    pub fn of(pod: Pod<'_>) -> Self {
        match pod.json()["status"]["phase"].as_str() {
            Some("Succeeded") => Self::Succeeded,
            Some("Failed") => Self::Failed,
            _ if pod.is_deleting() => Self::Leaving,
            None | Some("Pending") if pod.spec()["nodeName"].as_str().is_none_or(str::is_empty) => Self::Waiting,
            _ => Self::Placed,
        }
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Waiting | Self::Placed)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// An owner reference.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference<Kind> {
    pub kind: Kind,
    pub name: Box<str>,
    pub uid: Box<str>,
}

/// A pod in a gang.
#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub scheduler: Box<str>,
    pub group: Box<str>,
    /// The API group of its group.
    pub api: &'static str,
    /// Whether its gang is open to other workloads and pods.
    pub is_shared: bool,
    /// Whether it is a gang of one. An orphan is not: its owner's successor may take it back.
    pub is_alone: bool,
    /// Its ReplicaSet, StatefulSet or Job.
    pub maker: Option<Reference<WorkloadKind>>,
    /// The kind and name of its controller, if that is of any other kind.
    pub keeper: Option<Box<str>>,
    pub stage: Stage,
    /// Whether the scheduler last rejected it because its gang had too few pods.
    pub lacked_siblings: bool,
    pub created: Box<str>,
    /// When its last container exited, if it has succeeded.
    pub ended: Option<Box<str>>,
    pub requests: Requests,
    /// One for each backend that its mark fits. Empty for a pod with a maker, which leaves this to that workload.
    stated: Box<[Stated]>,
}

/// What a bare pod asks of its group, as one backend reads it.
#[derive(Debug, PartialEq)]
pub struct Stated {
    backend: &'static str,
    pub number: Option<u32>,
    pub settings: Settings,
}

impl Member {
    /// What it asks of its group, as the backend of its own scheduler reads it.
    pub fn stated(&self, schedulers: &Schedulers) -> Option<&Stated> {
        let backend = schedulers.get(&self.scheduler)?.backend.name();
        self.stated.iter().find(|stated| stated.backend == backend)
    }

    /// The index key of a group's succeeded pods.
    pub fn succeeded_in(group: &str) -> String {
        format!("{group}/succeeded")
    }

    /// The index key of a group's active pods that have no maker.
    pub fn bare_in(group: &str) -> String {
        format!("{group}/bare")
    }

    pub fn is_made_by(&self, uid: &str) -> bool {
        self.maker.as_ref().is_some_and(|maker| *maker.uid == *uid)
    }
}

/// The kind and name of a pod's controller.
pub fn keeper_of(pod: Pod<'_>) -> Option<Box<str>> {
    pod.controller().map(|owner| format!("{} {}", owner.kind, owner.name).into())
}

fn lacked_siblings(pod: Pod<'_>) -> bool {
    let mut conditions = pod.json()["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| {
        condition["type"] == "PodScheduled"
            && condition["message"].as_str().is_some_and(|message| message.contains("cannot find enough sibling pods"))
    })
}

impl Cached for Member {
    fn read(json: Value) -> Option<Self> {
        let pod = Pod::new(&json);
        let id = pod.get(&GANG)?;
        // The config is not known here, so the backends are those whose mark agrees with the gang's id.
        let marked = backend::ALL.into_iter().filter_map(|backend| {
            let group = pod.get(&backend.group_key())?;
            (group == id || id_of_chosen(pod.namespace(), group) == id).then_some((backend, group))
        });
        let (backend, group) = marked.clone().next_back()?;
        let maker = pod.controller().and_then(|owner| {
            let kind = owner.workload_kind().filter(|kind| keeps_a_gang(*kind))?;
            Some(Reference { kind, name: owner.name.into(), uid: owner.uid.into() })
        });
        let stated = marked.filter(|_| maker.is_none()).map(|(backend, _)| {
            let intent = Intent::read(backend, Marks { pod, owner: None });
            Stated { backend: backend.name(), number: intent.number(), settings: intent.settings }
        });
        let stated = stated.collect();
        let is_shared = group != id || pod.get(&POD_GROUP).is_some();
        let stage = Stage::of(pod);
        let statuses = json["status"]["containerStatuses"].as_array().into_iter().flatten();
        let ended = statuses.filter_map(|status| status["state"]["terminated"]["finishedAt"].as_str()).max();
        Some(Self {
            name: pod.name().into(),
            uid: pod.uid().into(),
            scheduler: pod.scheduler_name().into(),
            group: group.into(),
            api: backend.groups().erased().resource.group,
            is_shared,
            is_alone: !is_shared && maker.is_none() && !is_id_of_maker(id, pod),
            keeper: keeper_of(pod).filter(|_| maker.is_none()),
            maker,
            stage,
            lacked_siblings: stage == Stage::Waiting && lacked_siblings(pod),
            created: json["metadata"]["creationTimestamp"].as_str().unwrap_or_default().into(),
            ended: ended.filter(|_| stage == Stage::Succeeded).map(Into::into),
            requests: Requests::of_pod(pod),
            stated,
        })
    }

    fn index(&self) -> Vec<String> {
        let mut keys = vec![self.group.to_string()];
        if self.stage == Stage::Succeeded {
            keys.push(Self::succeeded_in(&self.group));
        } else if self.maker.is_none() && self.stage.is_active() {
            keys.push(Self::bare_in(&self.group));
        }
        keys
    }
}

/// A scheduler's group object, without its status.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Version,
    /// Whether podsmith made it, and nobody has applied a manifest of their own over it.
    pub is_ours: bool,
    pub is_deleting: bool,
    pub owner: Option<Reference<Box<str>>>,
    pub minimum: u32,
    pub stated_members: Option<u32>,
    pub succeeded_members: Option<u32>,
    pub requested_queue: Option<Box<str>>,
    pub passed: Passed,
    /// As text, which takes a tenth of the memory.
    spec: Box<str>,
}

/// A `resourceVersion`. All are equal, so that a write to the status alone is no change.
#[derive(Debug, Eq)]
pub struct Version(pub Box<str>);

impl PartialEq for Version {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Group {
    pub fn spec(&self) -> Value {
        serde_json::from_str(&self.spec).unwrap_or_default()
    }

    pub fn is_owned_by(&self, resource: Resource, name: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| *owner.kind == *resource.kind && *owner.name == *name)
    }
}

impl Cached for Group {
    fn read(json: Value) -> Option<Self> {
        let object = Object::new(&json);
        let passed = backend::ALL.into_iter().flat_map(|backend| backend.passed_annotations());
        let number = |key| object.annotation(key)?.parse().ok();
        Some(Self {
            name: object.name().into(),
            uid: object.uid().into(),
            version: Version(json["metadata"]["resourceVersion"].as_str().unwrap_or_default().into()),
            is_ours: object.label(MANAGED_BY) == Some(PODSMITH) && !was_applied(object),
            is_deleting: object.is_deleting(),
            owner: object.controller().map(|it| Reference {
                kind: it.kind.into(),
                name: it.name.into(),
                uid: it.uid.into(),
            }),
            minimum: json["spec"]["minMember"].as_u64().and_then(|number| number.try_into().ok()).unwrap_or(0),
            stated_members: number(STATED_MEMBERS),
            succeeded_members: number(SUCCEEDED_MEMBERS),
            passed: passed.filter_map(|name| Some((*name, object.annotation(name)?.to_owned()))).collect(),
            requested_queue: object.annotation(REQUESTED_QUEUE).map(Into::into),
            spec: json["spec"].to_string().into(),
        })
    }

    fn index(&self) -> Vec<String> {
        vec![self.name.to_string()]
    }
}

/// Whether someone has applied a spec to it, client-side or server-side. podsmith itself only creates and patches.
fn was_applied(group: Object<'_>) -> bool {
    let mut managers = group.json()["metadata"]["managedFields"].as_array().into_iter().flatten();
    group.annotation("kubectl.kubernetes.io/last-applied-configuration").is_some()
        || managers.any(|manager| manager["operation"] == "Apply" && !manager["fieldsV1"]["f:spec"].is_null())
}
