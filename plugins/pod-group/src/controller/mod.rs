//! Makes, resizes and removes groups. An item is one group: its API group, namespace and name.

mod demand;
mod memory;
mod plan;
mod render;
mod roster;
mod strays;
mod uninstall;
mod wake;
mod write;

use std::sync::Arc;
use std::time::Duration;

use podsmith_api::cluster::sources::{self, WORKLOADS};
use podsmith_api::{Cluster, Owner, Source, Workload, WorkloadKind};
use podsmith_control::{Action, Change, Context, Controller, Error, ReconcileKey, async_trait};

use crate::PodGroups;
use crate::cache::{Group, MEMBERS};
use crate::gang::{Gang, Scope, keeps_a_gang};
use crate::size::Width;
use memory::Memory;
use plan::Plan;
use roster::Roster;
use write::Writer;

/// How often to look at what no watch shows: someone else's group, and pods outside their owner's group.
const UNWATCHED: Duration = Duration::from_secs(15);
/// How long a watch may take to show a write.
const CATCH_UP: Duration = Duration::from_secs(1);

/// The plugin's controller.
pub struct Reconciler {
    plugin: Arc<PodGroups>,
    memory: Memory,
}

impl Reconciler {
    /// For the list of plugins.
    pub fn new(plugin: Arc<PodGroups>) -> Self {
        Self { plugin, memory: Memory::default() }
    }

    fn group_sources(&self) -> impl Iterator<Item = &'static Source<Group>> {
        self.plugin.schedulers.iter().map(|scheduler| scheduler.backend.groups())
    }

    /// The owners that a workload stands for: itself, or those that it made.
    fn owners(workload: Arc<Workload>, cluster: Cluster<'_>) -> Vec<Owner> {
        let namespace = workload.namespace();
        if keeps_a_gang(workload.kind()) {
            let parent =
                workload.object().controller().filter(|_| workload.has_parent()).and_then(|parent| {
                    cluster.peek(sources::workloads(parent.workload_kind()?)?, namespace, parent.name)
                });
            return vec![Owner::new(workload, parent)];
        }
        let child = WorkloadKind::ALL.into_iter().find(|kind| kind.parent() == Some(workload.kind()));
        let children = child.and_then(sources::workloads).map(|it| cluster.indexed(it, namespace, workload.name()));
        let children = children.and_then(Result::ok).unwrap_or_default();
        children.into_iter().map(|child| Owner::new(child, Some(workload.clone()))).collect()
    }

    /// The group of an owner. One that wants no pods has nothing to say to a group of its own: what is left of that
    /// shows as a change to the owner's earlier version, to its pods, or to the group.
    fn item_of(&self, namespace: &str, owner: &Owner) -> Option<ReconcileKey> {
        let (scheduler, gang) = Gang::of_template(&self.plugin.schedulers, namespace, owner)?;
        let matters = gang.is_shared() || (gang.scope == Scope::Owner && Width::of(owner, 0).now > 0);
        matters.then(|| ReconcileKey::new(api_of(scheduler.backend.groups()), namespace, gang.group()))
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        let namespace = &change.namespace;
        let mut items = Vec::new();
        let [old, new] = change.of(&MEMBERS);
        if old != new {
            items
                .extend([old, new].into_iter().flatten().map(|pod| ReconcileKey::new(pod.api, namespace, &*pod.group)));
        }
        for source in self.group_sources() {
            let [old, new] = change.of(source);
            if old != new {
                items.push(ReconcileKey::new(api_of(source), namespace, &change.name));
            }
        }
        for workload in WORKLOADS.into_iter().flat_map(|source| change.of(source)).flatten() {
            items.extend(Self::owners(workload, cluster).iter().filter_map(|owner| self.item_of(namespace, owner)));
        }
        items.dedup();
        items
    }

    async fn reconcile(&self, item: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let Some(source) = self.group_sources().find(|source| api_of(source) == item.kind) else {
            return Ok(Action::AwaitChange);
        };
        let (mut roster, watched) = context
            .read(|cluster| {
                let watched = cluster.indexed(source, &item.namespace, &item.name)?.pop();
                Ok((Roster::gather(&self.plugin.schedulers, item, cluster)?, watched))
            })
            .await?;
        let mut writer = Writer::new(context, source, item, &roster, &self.memory);

        let Some(scheduler) = roster.scheduler.filter(|_| roster.wants_a_group()) else {
            self.memory.forget(item);
            if let Some(group) = watched.filter(|group| group.is_ours && !roster.holds_resources()) {
                writer.remove(&group).await?;
            }
            return Ok(Action::AwaitChange);
        };

        let has_strays = strays::count(&mut roster, scheduler, item, context, &self.memory).await?;
        let mut next =
            if has_strays || roster.has_unwatched { Action::Requeue(UNWATCHED) } else { Action::AwaitChange };
        let stored = match watched {
            Some(group) => Some(group),
            None => {
                let found = context.read(|cluster| cluster.get(source, &item.namespace, &item.name)).await?;
                if let Some(group) = &found {
                    next = Action::Requeue(if group.is_ours { CATCH_UP } else { UNWATCHED });
                }
                found
            }
        };
        let plan = context.read(|cluster| Plan::new(&roster, scheduler, stored.as_deref(), cluster)).await?;

        writer.note(&plan.doubts);
        let needs_waking = stored.as_ref().is_some_and(|group| wake::is_needed(&roster, group));
        let written = match stored {
            Some(group) if !group.is_ours => {
                writer.leave_alone(&group, &plan);
                Ok(())
            }
            Some(group) if group.is_deleting => Ok(()),
            Some(group) => writer.update(&group, &plan).await,
            None if self.memory.was_ended_by_scheduler(item, scheduler, &roster) => Ok(()),
            None => writer.create(&plan).await.inspect(|()| self.memory.made(item, scheduler, &roster)),
        };
        writer.report().await;
        written?;
        if needs_waking {
            wake::touch(source.erased().resource, item, context, &self.memory).await?;
            next = Action::Requeue(wake::EVERY);
        } else {
            self.memory.note_awake(item);
        }
        Ok(next)
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        Ok(uninstall::remove_groups(context.client(), dry_run).await?)
    }
}

fn api_of(source: &Source<Group>) -> &'static str {
    source.erased().resource.group
}
