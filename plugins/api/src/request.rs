//! The requests that a plugin gets.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cluster::Freshness;
use crate::cluster::sources::DAEMON_SETS;
use crate::keys::{CONTAINERS, REQUIRED};
use crate::{
    Cluster, CustomOwner, Key, Object, Owner, OwnerRef, Pod, Preview, Reach, Refusal, Result, Workload, WorkloadKind,
};

/// What all requests have in common.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct RequestContext<'a> {
    /// The object's namespace, also when the object does not state it.
    pub namespace: &'a str,
    /// Whether nothing will be stored: a dry run, or a preview. Reserve nothing then.
    pub dry_run: bool,
    /// The rest of the cluster.
    pub cluster: Cluster<'a>,
}

impl<'a> RequestContext<'a> {
    /// For the core, and for tests.
    pub fn new(namespace: &'a str, dry_run: bool, cluster: Cluster<'a>) -> Self {
        Self { namespace, dry_run, cluster }
    }
}

/// A pod that is being created, or previewed.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PodRequest<'a> {
    /// The pod, with the earlier plugins' changes.
    pub pod: Pod<'a>,
    /// Namespace, dry run and cluster.
    pub context: RequestContext<'a>,
    /// Set when the pod is not real, but what a workload's template would give.
    pub preview: Option<Preview<'a>>,
}

impl<'a> PodRequest<'a> {
    /// For the core, and for tests.
    pub fn new(pod: Pod<'a>, context: RequestContext<'a>, preview: Option<Preview<'a>>) -> Self {
        Self { pod, context, preview }
    }

    /// The value of a key for this pod: its own, else its owner's if the key is read from the owner.
    ///
    /// A pod without `podsmith.dev/required` causes no live read here unless its owner is known to concern podsmith.
    pub fn intent(&self, key: &Key) -> Result<Option<String>> {
        if let Some(value) = self.pod.get(key) {
            return Ok(Some(value.to_owned()));
        }
        if key.reach != Reach::Owner {
            return Ok(None);
        }
        if let Some(value) = self.asking_owner()?.and_then(|owner| owner.get(key).map(str::to_owned)) {
            return Ok(Some(value));
        }
        Ok(self.custom_owner()?.and_then(|owner| owner.get(key).map(str::to_owned)))
    }

    /// The JobSet, LeaderWorkerSet, Kubeflow job or other custom resource that the pod belongs to.
    pub fn custom_owner(&self) -> Result<Option<CustomOwner>> {
        self.context.cluster.custom_owner_of(self.context.namespace, self.pod)
    }

    /// The ReplicaSet, StatefulSet or Job that made the pod, read live if it is not cached. `None` for a bare pod, a
    /// pod of any other owner, and one whose owner is gone.
    pub fn owner(&self) -> Result<Option<Owner>> {
        self.read_owner(Freshness::Recent)
    }

    /// As [`owner`](Self::owner), but read live during this request. Use it when the cache is evidently stale.
    pub fn fresh_owner(&self) -> Result<Option<Owner>> {
        self.read_owner(Freshness::Live)
    }

    /// As [`owner`](Self::owner), but `None` when neither the pod nor the cache shows that the owner concerns
    /// podsmith, so that unrelated pods cost no read.
    pub fn asking_owner(&self) -> Result<Option<Owner>> {
        let asks = self.preview.is_some()
            || self.pod.get(&REQUIRED).is_some()
            || self.context.cluster.has_cached_owner(self.context.namespace, self.pod);
        if asks { self.owner() } else { Ok(None) }
    }

    fn read_owner(&self, freshness: Freshness) -> Result<Option<Owner>> {
        match self.preview {
            Some(preview) => Ok(Some(preview.owner.clone())),
            None => self.context.cluster.owner_of_pod(self.context.namespace, self.pod, freshness),
        }
    }

    /// A name that the pod shares with the others of its gang, if an enabled plugin puts it in one.
    pub fn gang(&self) -> Result<Option<String>> {
        self.context.cluster.chain().gang(self.context.namespace, self.pod, self.preview, self.context.cluster)
    }

    /// The name of the first container in the owner's template, since a mesh may have put its proxy ahead of it.
    pub fn first_container(&self) -> Result<Option<&'a str>> {
        let names = || self.pod.containers().map(|container| container.name());
        if self.pod.containers().len() > 1
            && let Some(template_owner) = self.template_owner()?
            && let Some(first) = template_owner.template().containers().next()
            && let Some(name) = names().find(|name| *name == first.name())
        {
            return Ok(Some(name));
        }
        Ok(names().next())
    }

    /// The workload whose template the pod was made from.
    fn template_owner(&self) -> Result<Option<Arc<Workload>>> {
        let is_daemon_set = |owner: &OwnerRef<'_>| owner.workload_kind() == Some(WorkloadKind::DaemonSet);
        match self.pod.controller().filter(|owner| self.preview.is_none() && is_daemon_set(owner)) {
            Some(owner) => self.context.cluster.get(&DAEMON_SETS, self.context.namespace, owner.name),
            None => Ok(self.owner()?.map(|owner| owner.direct().clone())),
        }
    }

    /// The containers that `podsmith.dev/containers` names, init containers too, or else the first.
    pub fn chosen_containers(&self) -> Result<Vec<&'a str>> {
        let Some(list) = self.pod.get(&CONTAINERS) else {
            return Ok(self.first_container()?.into_iter().collect());
        };
        let refuse = |problem: String| {
            let known: Vec<_> = self.pod.all_containers().map(|container| container.name()).collect();
            Refusal::new(CONTAINERS.field(), problem, format!("list some of: {}", known.join(", ")))
        };
        let mut is_chosen: HashMap<_, _> = self.pod.all_containers().map(|it| (it.name(), false)).collect();
        let mut chosen = Vec::new();
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match is_chosen.insert(name, true) {
                None => return Err(refuse(format!("there is no container {name:?}")).into()),
                Some(false) => chosen.push(name),
                Some(true) => {}
            }
        }
        if chosen.is_empty() { Err(refuse("names no container".into()).into()) } else { Ok(chosen) }
    }
}

/// A workload that is being created or updated.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct WorkloadRequest<'a> {
    /// The workload, with the copied keys in its template. A refusal names fields from its root.
    pub workload: &'a Workload,
    /// The workload as the owner of its future pods. See [`Owner::previewing`].
    pub owner: &'a Owner,
    /// What is stored now, on an update.
    pub old: Option<&'a Workload>,
    /// Namespace, dry run and cluster.
    pub context: RequestContext<'a>,
}

impl<'a> WorkloadRequest<'a> {
    /// For the core, and for tests.
    pub fn new(owner: &'a Owner, old: Option<&'a Workload>, context: RequestContext<'a>) -> Self {
        Self { workload: owner.top(), owner, old, context }
    }

    /// The value of a key for the workload's pods: the template's, else the workload's.
    pub fn intent(&self, key: &Key) -> Option<&'a str> {
        self.owner.intent(key)
    }

    /// Shorthand for the workload's kind.
    pub fn kind(&self) -> WorkloadKind {
        self.workload.kind()
    }
}

/// An object of another kind that is being created.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ObjectRequest<'a> {
    /// Its kind, such as `PersistentVolumeClaim`.
    pub kind: &'a str,
    /// The object, with the earlier plugins' changes.
    pub object: Object<'a>,
    /// Namespace, dry run and cluster.
    pub context: RequestContext<'a>,
}

impl<'a> ObjectRequest<'a> {
    /// For the core, and for tests.
    pub fn new(kind: &'a str, object: Object<'a>, context: RequestContext<'a>) -> Self {
        Self { kind, object, context }
    }
}
