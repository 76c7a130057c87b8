//! The workloads that own a pod.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::{Workload, WorkloadKind};
use crate::keys::PREVIOUS_VALUES;
use crate::{Key, Place};

/// The workload that makes a pod, with the Deployment or CronJob that made that workload.
#[derive(Debug, Clone)]
pub struct Owner {
    direct: Arc<Workload>,
    parent: Option<Arc<Workload>>,
}

impl Owner {
    /// From the pod's controller, and that controller's own Deployment or CronJob.
    pub fn new(direct: Arc<Workload>, parent: Option<Arc<Workload>>) -> Self {
        Self { direct, parent }
    }

    /// The pod's controller: a ReplicaSet, StatefulSet or Job, or in a preview a DaemonSet.
    pub fn direct(&self) -> &Arc<Workload> {
        &self.direct
    }

    /// Whether it is a ReplicaSet of an older revision than its Deployment.
    pub fn is_superseded(&self) -> bool {
        self.parent()
            .and_then(|parent| parent.revision())
            .zip(self.direct().revision())
            .is_some_and(|(now, its)| its < now)
    }

    /// The Deployment of a ReplicaSet, or the CronJob of a Job.
    pub fn parent(&self) -> Option<&Arc<Workload>> {
        self.parent.as_ref()
    }

    /// The workload that the user wrote.
    pub fn top(&self) -> &Arc<Workload> {
        self.parent.as_ref().unwrap_or(&self.direct)
    }

    /// The value of a key on the workload itself, ignoring its pod template.
    pub fn get(&self, key: &Key) -> Option<&str> {
        let inherited = || self.parent.as_ref().and_then(|parent| parent.object().get(key));
        if self.direct.kind() == WorkloadKind::ReplicaSet && self.direct.has_parent() {
            // Ignore the ReplicaSet's own value: it keeps annotations that were removed from its Deployment.
            return inherited();
        }
        self.direct.object().get(key).or_else(inherited)
    }

    /// The value of a copied key for a pod whose template has no copy of it.
    pub fn inherited(&self, key: &Key) -> Option<Cow<'_, str>> {
        // Never add a label that the selector reads: the owner could disown each new pod and replace it, in a loop.
        let stated = self.get(key).filter(|_| key.place != Place::Label || !self.direct.selects_by(key.name))?;
        let previous = self.get(&PREVIOUS_VALUES).and_then(|values| serde_json::from_str::<Value>(values).ok());
        match previous.as_ref().and_then(|values| values.get(key.name)) {
            Some(value) => value.as_str().map(|value| value.to_owned().into()),
            None => Some(stated.into()),
        }
    }

    /// A key as the owner's next pod will read it: the template's value wins over the workload's.
    pub fn intent(&self, key: &Key) -> Option<&str> {
        self.direct.template().get(key).or_else(|| self.get(key))
    }
}
