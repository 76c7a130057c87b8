//! Creates, resizes and removes groups, and removes the gates of their pods. A key is one gang: its backend's family,
//! its namespace, and the name of its group.

mod custom_owner;
mod gates;
mod members;
mod outsiders;
mod plan;
mod reconcile;
mod render;
mod resources;
mod single_group;
mod state;
mod status;
mod uninstall;
mod waves;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use podsmith_api::cluster::sources::{self, WORKLOADS};
use podsmith_api::{Cluster, Owner, Workload, WorkloadKind};
use podsmith_control::{Action, Change, Context, Controller, Error, Finding, ReconcileKey, async_trait};

use crate::gang::{Gang, Scope, is_gang_kind};
use crate::member::MEMBERS;
use crate::metadata::custom_owner_of;
use crate::size::PodCounts;
use crate::{PodGroups, backend};
use state::GangState;

/// The plugin's controller.
pub struct Reconciler {
    plugin: Arc<PodGroups>,
    states: Mutex<HashMap<ReconcileKey, GangState>>,
}

impl Reconciler {
    /// For the list of plugins.
    pub fn new(plugin: Arc<PodGroups>) -> Self {
        Self { plugin, states: Mutex::default() }
    }

    /// The gang of a workload. A workload that is scaled to zero is skipped, unless its gang has other members.
    fn key_of(&self, owner: &Owner, cluster: Cluster<'_>) -> Option<ReconcileKey> {
        // If a custom owner is not in memory, the workload's pods lead to the gang.
        let custom_owner = custom_owner_of(owner, cluster).ok()?;
        let (scheduler, gang) = Gang::of_template(&self.plugin.schedulers, owner, custom_owner.as_ref())?;
        let is_relevant = match gang.scope {
            Scope::External => false,
            Scope::Workload => PodCounts::of(owner, 0).current > 0,
            _ => true,
        };
        is_relevant.then(|| ReconcileKey::new(scheduler.backend.family(), owner.direct().namespace(), gang.group()))
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        let (schedulers, mut keys) = (&self.plugin.schedulers, Vec::new());
        let key = |family, group: &str| ReconcileKey::new(family, &change.namespace, group);
        let [old, new] = change.of(&MEMBERS);
        for pod in [&old, &new].into_iter().flatten().filter(|_| old != new) {
            match schedulers.get(&pod.scheduler) {
                Some(scheduler) => keys.push(key(scheduler.backend.family(), &pod.group)),
                // The config no longer has its scheduler, so its group may be of any kind.
                None => keys.extend(backend::ALL.iter().map(|backend| key(backend.family(), &pod.group))),
            }
        }
        for scheduler in schedulers.iter() {
            for [old, new] in scheduler.backend.group_apis().iter().map(|api| change.of(api.source())) {
                let group = new.as_ref().or(old.as_ref()).filter(|_| old != new);
                keys.extend(group.map(|group| key(scheduler.backend.family(), group.gang())));
            }
        }
        for workload in WORKLOADS.into_iter().flat_map(|source| change.of(source)).flatten() {
            keys.extend(pod_owners(workload, cluster).iter().filter_map(|owner| self.key_of(owner, cluster)));
        }
        keys.dedup();
        keys
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let mut state = self.states.lock().remove(key).unwrap_or_default();
        let result = reconcile::run(&self.plugin.schedulers, key, context, &mut state).await;
        if state != GangState::default() {
            self.states.lock().insert(key.clone(), state);
        }
        result
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        status::inspect(&self.plugin.schedulers, context).await
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        Ok(uninstall::remove_groups(context.client(), dry_run).await?)
    }
}

/// The workload itself if it owns pods, or else its ReplicaSets or Jobs.
fn pod_owners(workload: Arc<Workload>, cluster: Cluster<'_>) -> Vec<Owner> {
    let namespace = workload.namespace();
    if is_gang_kind(workload.kind()) {
        let parent = workload.object().controller().filter(|_| workload.has_parent());
        let parent = parent.and_then(|it| cluster.peek(sources::workloads(it.workload_kind()?)?, namespace, it.name));
        return vec![Owner::new(workload, parent)];
    }
    let child = WorkloadKind::ALL.into_iter().find(|kind| kind.parent() == Some(workload.kind()));
    let children = child.and_then(sources::workloads).map(|it| cluster.indexed(it, namespace, workload.name()));
    let children = children.and_then(Result::ok).unwrap_or_default();
    children.into_iter().map(|child| Owner::new(child, Some(workload.clone()))).collect()
}
