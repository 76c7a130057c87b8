//! What is cached of each pod in a gang.

use std::num::NonZeroU32;
use std::ops::Deref;

use internment::ArcIntern;
use jiff::Timestamp;
use podsmith_api::custom_owner::{labels, role_of};
use podsmith_api::json::{items, text};
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Pod, Requests, SharedName, Source, WorkloadKind};
use serde_json::Value;

use crate::backend::{self, Backend, PodShape, Version};
use crate::gang::{Scope, id_of_controller, id_of_named, is_gang_kind, is_id_of_workload};
use crate::intent::Intent;
use crate::keys::{GANG, GANG_OWNER, GATE, POD_GROUP, WAVE, WAVE_SIZE};
use crate::metadata::Metadata;

const LWS_SIZE: &str = "leaderworkerset.sigs.k8s.io/size";

/// The pods whose groups podsmith manages.
pub static MEMBERS: Source<Member> = Source::labelled(POD, GANG.name);

/// How far a pod has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It has no node yet.
    Waiting,
    /// It has a node.
    Placed,
    /// It is being deleted, and still holds its resources.
    Terminating,
    Succeeded,
    Failed,
}

impl Stage {
    pub fn of(pod: Pod<'_>) -> Self {
        match pod.json()["status"]["phase"].as_str() {
            Some("Succeeded") => Self::Succeeded,
            Some("Failed") => Self::Failed,
            _ if pod.is_deleting() => Self::Terminating,
            None | Some("Pending") if text(&pod.spec()["nodeName"]).is_empty() => Self::Waiting,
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

/// A pod in a gang. It has the fields of [`Common`] too.
#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: SharedName,
    pub uid: Box<str>,
    common: ArcIntern<Common>,
    /// Set while it has podsmith's scheduling gate.
    pub gate: Option<Box<Gate>>,
    pub stage: Stage,
    /// Whether it was ever scheduled. A pod can be deleted, or fail, before that.
    pub was_placed: bool,
    /// Whether the scheduler has set it aside, and will try it again only when its group changes.
    pub awaits_group_change: bool,
    pub created: Option<Seconds>,
    /// When its last container exited, if it has succeeded.
    pub ended: Option<Seconds>,
    /// What it asks of its group, by backend, since the config is not known here. Empty for a workload's pod.
    intents: Box<[(&'static str, Intent)]>,
}

/// What the pods of one workload usually have in common, and so is stored once.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Common {
    pub scheduler: Box<str>,
    /// The name of its gang's group, or of the gang's first wave.
    pub group: Box<str>,
    /// An orphan keeps [`Scope::Workload`], since its owner's successor may adopt it.
    pub scope: Scope,
    /// Its ReplicaSet, StatefulSet or Job.
    pub workload: Option<WorkloadRef>,
    /// Its controller, if that is of any other kind.
    pub other_owner: Option<Box<OtherOwner>>,
    /// Set for [`Scope::CustomOwner`].
    pub custom_owner: Option<Box<CustomOwnerRef>>,
    pub wave: Option<Box<WaveRef>>,
    pub requests: Requests,
}

impl Deref for Member {
    type Target = Common;

    fn deref(&self) -> &Common {
        &self.common
    }
}

/// A time, in seconds since 1970.
pub type Seconds = NonZeroU32;

/// From one of Kubernetes' timestamps.
pub fn seconds(timestamp: &Value) -> Option<Seconds> {
    Seconds::new(timestamp.as_str()?.parse::<Timestamp>().ok()?.as_second().try_into().ok()?)
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WorkloadRef {
    pub kind: WorkloadKind,
    pub name: Box<str>,
    pub uid: Box<str>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct OtherOwner {
    pub kind: Box<str>,
    pub name: Box<str>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CustomOwnerRef {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    /// The role that the pod was made from.
    pub role: Box<str>,
    /// The size of the pod's LeaderWorkerSet replica, which the object no longer has if it is being resized.
    pub replica_size: Option<u32>,
    /// The operator's labels that select the gang's pods, including those that missed podsmith. May be empty.
    pub selector: Box<str>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WaveRef {
    pub name: Box<str>,
    pub size: Option<u32>,
}

/// What the controller needs in order to release a pod.
#[derive(Debug, PartialEq, Eq)]
pub struct Gate {
    pub version: Version,
    pub shape: PodShape,
}

/// The subsets of a group's pods that have an index of their own.
#[derive(Debug, Clone, Copy)]
pub enum Subset {
    Succeeded,
    /// Active pods that have no ReplicaSet, StatefulSet or Job.
    Standalone,
    Gated,
}

impl Subset {
    /// The index key.
    pub fn of(self, group: &str) -> String {
        format!("{group}/{self:?}")
    }
}

impl Member {
    /// What a pod without a workload asks of its group.
    pub fn intent(&self, backend: &dyn Backend) -> Option<&Intent> {
        self.intents.iter().find(|(name, _)| *name == backend.name()).map(|(_, intent)| intent)
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.workload.as_ref().is_some_and(|workload| *workload.uid == *uid)
    }
}

impl OtherOwner {
    pub fn of(pod: Pod<'_>) -> Option<Self> {
        pod.controller().map(|owner| Self { kind: owner.kind.into(), name: owner.name.into() })
    }
}

impl CustomOwnerRef {
    fn of(pod: Pod<'_>) -> Option<Self> {
        use labels::{JOB_SET_NAME, JOB_SET_RESTARTS, KUBEFLOW_JOB_NAME, LWS_GROUP_INDEX, LWS_NAME, LWS_REVISION};
        let (rest, name) = pod.get(&GANG_OWNER)?.rsplit_once('/')?;
        let (api_version, kind) = rest.rsplit_once('/')?;
        let labels = [JOB_SET_NAME, JOB_SET_RESTARTS, LWS_NAME, LWS_GROUP_INDEX, LWS_REVISION, KUBEFLOW_JOB_NAME];
        let terms: Vec<_> = labels.iter().filter_map(|label| Some(format!("{label}={}", pod.label(label)?))).collect();
        // Without the group index, the labels would select a LeaderWorkerSet's other replicas too.
        let is_exact = pod.label(LWS_NAME).is_none() || pod.label(LWS_GROUP_INDEX).is_some();
        Some(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            role: role_of(pod).unwrap_or_default().into(),
            replica_size: pod.annotation(LWS_SIZE).and_then(|size| size.parse().ok()),
            selector: if is_exact { terms.join(",").into() } else { Box::default() },
        })
    }
}

/// Whether a pod has podsmith's scheduling gate.
pub fn is_gated(pod: Pod<'_>) -> bool {
    pod.has_gate(GATE)
}

impl Cached for Member {
    fn read(json: Value) -> Option<Self> {
        let pod = Pod::new(&json);
        let (id, namespace, stage) = (pod.get(&GANG)?, pod.namespace(), Stage::of(pod));
        let mut groups = backend::ALL.iter().filter_map(|backend| backend.group_of(pod));
        let chosen_name = groups.find(|group| *group != id && id_of_named(namespace, group) == id);
        let workload = pod.controller().and_then(|owner| {
            let kind = owner.workload_kind().filter(|kind| is_gang_kind(*kind))?;
            Some(WorkloadRef { kind, name: owner.name.into(), uid: owner.uid.into() })
        });
        let custom_owner = CustomOwnerRef::of(pod);
        let scope = match pod.controller() {
            _ if chosen_name.is_some() => Scope::Named,
            _ if pod.get(&POD_GROUP).is_some() => Scope::Joined,
            _ if custom_owner.is_some() => Scope::CustomOwner,
            _ if workload.is_some() || is_id_of_workload(id, pod) => Scope::Workload,
            Some(controller) if id_of_controller(namespace, controller) == id => Scope::Controller,
            _ => Scope::Pod,
        };
        let may_be_its_backend = |backend: &&&dyn Backend| {
            workload.is_none() && backend.group_key().is_none_or(|key| pod.get(&key).is_some())
        };
        let intents = backend::ALL.iter().filter(may_be_its_backend);
        let intents = intents.map(|backend| (backend.name(), Intent::read(*backend, Metadata::of_pod(pod)))).collect();
        let statuses = items(&json["status"]["containerStatuses"]).iter();
        let ended = statuses.filter_map(|status| seconds(&status["state"]["terminated"]["finishedAt"])).max();
        let requests = Requests::of_pod(pod);
        let size = pod.get(&WAVE_SIZE).and_then(|size| size.parse().ok());
        let gate = (stage == Stage::Waiting && is_gated(pod))
            .then(|| Box::new(Gate { version: Version::of(*pod), shape: PodShape::new(pod, requests.clone()) }));
        let common = Common {
            scheduler: pod.scheduler_name().into(),
            group: chosen_name.unwrap_or(id).into(),
            scope,
            other_owner: OtherOwner::of(pod).filter(|_| workload.is_none()).map(Box::new),
            workload,
            custom_owner: custom_owner.filter(|_| scope == Scope::CustomOwner).map(Box::new),
            wave: pod.get(&WAVE).map(|name| Box::new(WaveRef { name: name.into(), size })),
            requests,
        };
        Some(Self {
            name: pod.name().into(),
            uid: pod.uid().into(),
            common: ArcIntern::new(common),
            gate,
            stage,
            was_placed: matches!(stage, Stage::Placed | Stage::Succeeded) || !text(&pod.spec()["nodeName"]).is_empty(),
            awaits_group_change: stage == Stage::Waiting && awaits_group_change(pod),
            created: seconds(&json["metadata"]["creationTimestamp"]),
            ended: ended.filter(|_| stage == Stage::Succeeded),
            intents,
        })
    }

    fn index(&self) -> Vec<String> {
        let subsets = [
            (Subset::Succeeded, self.stage == Stage::Succeeded),
            (Subset::Standalone, self.workload.is_none() && self.stage.is_active()),
            (Subset::Gated, self.gate.is_some()),
        ];
        let subsets = subsets.into_iter().filter(|(_, is_in)| *is_in).map(|(subset, _)| subset.of(&self.group));
        subsets.chain([self.group.to_string()]).collect()
    }
}

fn awaits_group_change(pod: Pod<'_>) -> bool {
    let scheduled = items(&pod.json()["status"]["conditions"]).iter().find(|it| it["type"] == "PodScheduled");
    scheduled.is_some_and(|it| backend::ALL.iter().any(|backend| backend.awaits_group_change(text(&it["message"]))))
}
