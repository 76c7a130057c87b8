//! Brings running pods and their claims into line with an edited list.
//!
//! A workload whose cached pods all match its list costs no API call. Any other gets a `pass`, which reads its pods
//! live, so that no restart is decided on a cache that has not yet seen the one before.

mod change;
mod claims;
mod goal;
mod pass;
mod plan;
mod report;
mod restart;
mod running;
mod survey;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use podsmith_api::cluster::sources::{self, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS};
use podsmith_api::resources::{CLAIM, DEPLOYMENT, EVENT, JOB, POD, REPLICA_SET, STATEFUL_SET};
use podsmith_api::{Cluster, Interest, Owner, Result, Workload, WorkloadKind};
use podsmith_control::{Action, Change, Context, Controller, Error, Finding, ReconcileKey, SyncPlan, async_trait};
use serde_json::json;

use crate::Instances;
use crate::admission::claim::readings;
use crate::base::is_observed;
use crate::claim::CLAIMS;
use crate::keys::{REQUESTED, STATUS, WORKLOAD_MARKS};
use crate::member::{Member, PODS};
use crate::request::{KINDS, has_mark, list_digest, list_text, marks_when_current};
use report::{Said, Status};

/// The pause between two passes, for each pod listed. It bounds what a large workload costs the API server.
const PAUSE_PER_POD: Duration = Duration::from_millis(2);

/// Adds what the controller watches and writes.
pub(crate) fn interest(interest: Interest) -> Interest {
    let workloads = [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB];
    workloads
        .into_iter()
        .fold(interest, |interest, workload| interest.rbac_rule(workload, &["patch"]))
        .watch(&CLAIMS)
        .rbac_rule(CLAIM, &["create", "patch"])
        // Pods are created only as dry runs.
        .rbac_rule(POD, &["create", "patch"])
        .subresource_rbac_rule(POD, "eviction", &["create"])
        .subresource_rbac_rule(POD, "resize", &["patch"])
        .rbac_rule(EVENT, &["create", "get", "patch"])
}

/// The plugin's controller.
pub struct Reconciler {
    plugin: Arc<Instances>,
    /// Only for workloads that are not up to date. Losing it costs an early pass and a repeated event.
    recent: Mutex<HashMap<ReconcileKey, Recent>>,
}

struct Recent {
    not_before: Instant,
    said: Said,
}

impl Reconciler {
    /// The controller of this plugin.
    pub fn new(plugin: Arc<Instances>) -> Self {
        Self { plugin, recent: Mutex::default() }
    }

    /// Whether the caches show that nothing is to be done.
    fn is_settled(&self, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<bool> {
        let expected = has_list(top).then_some(Status::Current.name());
        let is_marked = marks_when_current(top).iter().all(|(key, value)| top.object().get(key) == value.as_deref());
        Ok(top.object().get(&STATUS) == expected && is_marked && self.is_current(top, cluster)?)
    }

    /// Whether the caches show that every pod and claim is as the list has it.
    fn is_current(&self, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<bool> {
        let owners = match top.kind() {
            WorkloadKind::Deployment => {
                let sets = cluster.indexed(&REPLICA_SETS, top.namespace(), top.name())?;
                sets.into_iter().filter_map(|set| owner_under(top, set)).collect()
            }
            _ => vec![Owner::new(top.clone(), None)],
        };
        let replicas: u64 = owners.iter().map(|owner| u64::from(owner.direct().replicas())).sum();
        if has_list(top) && replicas < top.replicas().into() {
            return Ok(false);
        }
        for owner in &owners {
            let cached = cluster.indexed(&PODS, top.namespace(), owner.direct().object().uid())?;
            let pods: Vec<&Member> = cached.iter().map(Arc::as_ref).filter(|pod| goal::counts(owner, pod)).collect();
            match goal::are_met(&self.plugin, owner, &pods, cluster) {
                Ok(true) => {}
                Ok(false) | Err(podsmith_api::Error::Refused(_)) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        let namespace = change.namespace.as_str();
        let mut tops = Vec::new();
        for workload in sources::WORKLOADS.iter().flat_map(|source| change.of(source)).flatten() {
            match workload.object().controller().filter(|_| workload.kind() == WorkloadKind::ReplicaSet) {
                Some(parent) if workload.has_parent() => {
                    tops.extend(cluster.peek(&DEPLOYMENTS, namespace, parent.name).filter(|top| is_concerned(top)));
                }
                _ if is_concerned(&workload) => tops.push(workload),
                _ => {}
            }
        }
        for pod in change.of(&PODS).into_iter().flatten() {
            self.plugin.ledger.observe(&pod);
            tops.extend(top_of(&pod, namespace, cluster));
        }
        if change.source == CLAIMS.erased() {
            tops.extend(readings(&change.name).filter_map(|name| cluster.peek(&STATEFUL_SETS, namespace, name.set)));
        }
        let tops = tops.iter().filter(|top| is_updated(top));
        tops.map(|top| ReconcileKey::new(top.kind().resource().kind, namespace, top.name())).collect()
    }

    async fn reconcile(&self, item: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let kind = KINDS.into_iter().find(|kind| kind.resource().kind == item.kind);
        let Some(source) = kind.and_then(sources::workloads) else { return Ok(Action::AwaitChange) };
        let is_settled = |cluster: Cluster<'_>| match cluster.peek(source, &item.namespace, &item.name) {
            Some(top) if !top.object().is_deleting() => self.is_settled(&top, cluster),
            _ => Ok(true),
        };
        if context.read(is_settled).await? {
            self.recent.lock().remove(item);
            return Ok(Action::AwaitChange);
        }
        let not_before = self.recent.lock().get(item).map(|recent| recent.not_before);
        if let Some(pause) = not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
            return Ok(Action::Requeue(pause));
        }

        let top = context.read(|cluster| cluster.fresh(source, &item.namespace, &item.name)).await?;
        // Until its own controller has seen the workload, nothing shows whether a rollout is about to start.
        let is_known = |top: &Arc<Workload>| top.kind() == WorkloadKind::Job || is_observed(top);
        let Some(top) = top.filter(|top| is_known(top) && !top.object().is_deleting()) else {
            return Ok(Action::AwaitChange);
        };
        let (report, listed) = pass::run(&self.plugin, &top, context).await?;
        let mut said = self.recent.lock().remove(item).map(|recent| recent.said).unwrap_or_default();
        let next = report.publish(&top, &mut said, context).await;
        let not_before = Instant::now() + PAUSE_PER_POD * u32::try_from(listed).unwrap_or(u32::MAX);
        self.recent.lock().insert(item.clone(), Recent { not_before, said });
        next
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        let finding = |change: &Change| {
            let workload = sources::WORKLOADS.iter().flat_map(|source| change.of(source)).flatten().next()?;
            // A Deployment's ReplicaSet has only a copy of the status.
            let is_copy = workload.kind() == WorkloadKind::ReplicaSet && workload.has_parent();
            let status = workload.object().get(&STATUS).filter(|_| !is_copy && report::was_underway(&workload))?;
            let line = format!("{workload} in {}: its instances are {status}", change.namespace);
            Some(match status == Status::Blocked.name() {
                true => Finding::Problem(format!("{line}; its events say why")),
                false => Finding::Note(line),
            })
        };
        Ok(context.cached().iter().filter_map(finding).collect())
    }

    async fn plan_sync(&self, top: &Arc<Workload>, context: &Context) -> Result<Option<SyncPlan>, Error> {
        if !is_updated(top) {
            return Ok(None);
        }
        let is_underway = has_mark(top, &REQUESTED) && top.object().get(&STATUS) == Some(Status::Updating.name());
        // Only labelled ReplicaSets are cached, so the caches prove nothing about a workload that podsmith has not met.
        let is_current = top.object().get(&STATUS).is_some() || !has_list(top);
        let is_current = is_current && context.read(|cluster| self.is_current(top, cluster)).await?;
        let updates = if is_current { Vec::new() } else { plan::plan(&self.plugin, top, context).await? };
        Ok(Some(SyncPlan { updates, is_underway }))
    }

    async fn request_sync(&self, top: &Workload, context: &Context) -> Result<(), Error> {
        let marks = json!({REQUESTED.name: list_digest(top), STATUS.name: Status::Updating.name()});
        let patch = json!({"metadata": {"uid": top.object().uid(), "annotations": marks}});
        Ok(context.client().at(top.kind().resource(), top.namespace()).merge(top.name(), &patch).await.map(drop)?)
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        claims::unlabel(context, dry_run).await
    }
}

fn has_list(workload: &Workload) -> bool {
    list_text(workload).is_some()
}

/// As with any change to a CronJob, an edit of its list is for the pods that are still to come.
fn is_updated(workload: &Workload) -> bool {
    KINDS.contains(&workload.kind())
        && (!workload.has_parent() || workload.kind() == WorkloadKind::Job && has_list(workload))
}

fn is_concerned(workload: &Workload) -> bool {
    has_list(workload) || WORKLOAD_MARKS.iter().any(|mark| workload.object().get(mark).is_some())
}

/// A ReplicaSet as an owner of pods, if it is this Deployment's.
fn owner_under(deployment: &Arc<Workload>, set: Arc<Workload>) -> Option<Owner> {
    let is_its = set.object().controller().is_some_and(|parent| parent.uid == deployment.object().uid());
    is_its.then(|| Owner::new(set, Some(deployment.clone())))
}

/// The workload whose status speaks for a pod.
fn top_of(pod: &Member, namespace: &str, cluster: Cluster<'_>) -> Option<Arc<Workload>> {
    let owner = cluster.peek(sources::workloads(pod.owner_kind?)?, namespace, &pod.owner_name)?;
    if owner.kind() == WorkloadKind::ReplicaSet && owner.has_parent() {
        return cluster.peek(&DEPLOYMENTS, namespace, owner.object().controller()?.name);
    }
    Some(owner)
}
