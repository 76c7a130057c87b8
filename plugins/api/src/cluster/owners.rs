//! From a pod to its workloads.

use std::sync::Arc;

use super::{Cluster, Freshness, sources};
use crate::{Owner, OwnerRef, Pod, Result, Source, Workload, WorkloadKind};

impl Cluster<'_> {
    /// A stored ReplicaSet, StatefulSet or Job, with its Deployment or CronJob if it has one.
    pub fn owner(self, workload: Arc<Workload>) -> Result<Owner> {
        self.with_parent(workload, Freshness::Recent)
    }

    pub(crate) fn owner_of_pod(self, namespace: &str, pod: Pod<'_>, freshness: Freshness) -> Result<Option<Owner>> {
        let Some(reference) = pod.controller().filter(is_pod_owner_kind) else { return Ok(None) };
        let mut direct = self.resolve(namespace, reference, freshness)?;
        // An ordinal outside the cached owner's range means that the cache is stale.
        let is_out_of_range = |owner: &Workload, ordinal: u32| {
            ordinal.checked_sub(owner.first_ordinal()).is_none_or(|position| position >= owner.pod_count())
        };
        if direct.as_ref().zip(pod.ordinal()).is_some_and(|(owner, ordinal)| is_out_of_range(owner, ordinal)) {
            direct = self.resolve(namespace, reference, Freshness::Live)?;
        }
        direct.map(|direct| self.with_parent(direct, freshness)).transpose()
    }

    /// Whether the pod's owner, or that owner's Deployment or CronJob, is cached and so may ask for a plugin.
    pub fn has_cached_owner(self, namespace: &str, pod: Pod<'_>) -> bool {
        let Some((kind, name)) = pod.controller().and_then(|owner| Some((owner.workload_kind()?, owner.name))) else {
            return false;
        };
        let is_cached = |kind, name| {
            sources::workloads(kind).and_then(|source| self.peek(source, namespace, name)).is_some()
                || sources::keyed_workloads(kind).and_then(|source| self.peek(source, namespace, name)).is_some()
        };
        let deployment = || name.strip_suffix(pod.label("pod-template-hash")?)?.strip_suffix('-');
        // A Job's pod does not show which CronJob the Job is from, so any in the namespace counts.
        let has_cron_job = || {
            let source = sources::keyed_workloads(WorkloadKind::CronJob);
            source.and_then(|source| self.list(source, namespace).ok()).is_some_and(|keyed| !keyed.is_empty())
        };
        match kind {
            WorkloadKind::ReplicaSet => {
                is_cached(kind, name) || deployment().is_some_and(|name| is_cached(WorkloadKind::Deployment, name))
            }
            WorkloadKind::Job => is_cached(kind, name) || has_cron_job(),
            WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => is_cached(kind, name),
            WorkloadKind::Deployment | WorkloadKind::CronJob => false,
        }
    }

    /// The workload that owns a pod, which may be a DaemonSet. It is read live if it is not cached.
    pub fn workload_owner(self, namespace: &str, pod: Pod<'_>) -> Result<Option<Owner>> {
        match pod.controller().filter(|owner| owner.workload_kind() == Some(WorkloadKind::DaemonSet)) {
            Some(reference) => {
                let daemon_set = self.resolve_in(&sources::DAEMON_SETS, namespace, reference, Freshness::Recent)?;
                Ok(daemon_set.map(|daemon_set| Owner::new(daemon_set, None)))
            }
            None => self.owner_of_pod(namespace, pod, Freshness::Recent),
        }
    }

    fn with_parent(self, direct: Arc<Workload>, freshness: Freshness) -> Result<Owner> {
        let parent = match direct.object().controller() {
            Some(reference) if direct.has_parent() => self.resolve(direct.namespace(), reference, freshness)?,
            _ => None,
        };
        Ok(Owner::new(direct, parent))
    }

    fn resolve(self, namespace: &str, reference: OwnerRef<'_>, freshness: Freshness) -> Result<Option<Arc<Workload>>> {
        let Some(source) = reference.workload_kind().and_then(sources::workloads) else { return Ok(None) };
        self.resolve_in(source, namespace, reference, freshness)
    }

    /// The object with the reference's name and uid. One that was recreated under the same name does not match.
    fn resolve_in(
        self,
        source: &'static Source<Workload>,
        namespace: &str,
        reference: OwnerRef<'_>,
        freshness: Freshness,
    ) -> Result<Option<Arc<Workload>>> {
        let has_uid = |workload: &Arc<Workload>| [reference.uid, ""].contains(&workload.object().uid());
        match self.read(source, namespace, reference.name, freshness)?.filter(has_uid) {
            Some(workload) => Ok(Some(workload)),
            None => Ok(self.fresh(source, namespace, reference.name)?.filter(has_uid)),
        }
    }
}

fn is_pod_owner_kind(reference: &OwnerRef<'_>) -> bool {
    matches!(reference.workload_kind(), Some(WorkloadKind::ReplicaSet | WorkloadKind::StatefulSet | WorkloadKind::Job))
}
