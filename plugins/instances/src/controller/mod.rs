//! Confirms the templates of new pods, and brings running pods and their claims into line with the list.
//!
//! A workload whose cached pods all match its list costs no API call. For any other, the pods are listed live, so that
//! no decision is made on a cache that has not yet seen the one before.

mod assignment;
mod cached;
mod change;
mod claims;
mod deletion_cost;
mod desired;
mod fallback;
mod gates;
mod inspect;
mod live_pod;
mod locks;
mod owners;
mod plan;
mod probe;
mod replacement;
mod report;
mod rollout;
mod update;
mod workload;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use podsmith_api::cluster::sources::{self, DEPLOYMENTS, STATEFUL_SETS};
use podsmith_api::resources::{CLAIM, DEPLOYMENT, EVENT, JOB, POD, REPLICA_SET, STATEFUL_SET};
use podsmith_api::{Cluster, Interest, Workload, WorkloadKind};
use podsmith_control::{Action, Change, Context, Controller, Error, Finding, ReconcileKey, SyncPlan, async_trait};
use serde_json::json;

use crate::Instances;
use crate::admission::claim::parse_claim_name;
use crate::base::is_observed;
use crate::claim::CLAIMS;
use crate::keys::{REQUESTED, STATUS};
use crate::pod_summary::{GATED_PODS, PODS};
use crate::update_request::{KINDS, has_current_digest, list_digest};
use fallback::GateRemovals;
use gates::Gates;
use locks::Locks;
use owners::{has_list, has_list_or_status, is_updated, top_of};
use probe::PROBES;
use report::{RecordedWarnings, Status};

/// The pause between two reconciliations of a workload, for each pod listed. It bounds the load on the API server.
const PAUSE_PER_POD: Duration = Duration::from_millis(2);

/// Adds what the controller watches and writes.
pub(crate) fn interest(interest: Interest) -> Interest {
    let workloads = [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB];
    workloads
        .into_iter()
        .fold(interest, |interest, workload| interest.rbac_rule(workload, &["patch"]))
        .watch(&CLAIMS)
        .watch(&GATED_PODS)
        .watch(&PROBES)
        .rbac_rule(CLAIM, &["create", "patch"])
        // The only pods that it creates are probes and dry runs.
        .rbac_rule(POD, &["create", "patch"])
        .subresource_rbac_rule(POD, "binding", &["create"])
        .subresource_rbac_rule(POD, "eviction", &["create"])
        .subresource_rbac_rule(POD, "resize", &["patch"])
        .rbac_rule(EVENT, &["create", "get", "patch"])
}

/// The plugin's controller. Losing what it keeps in memory costs only an extra list of pods and a repeated event.
pub struct Reconciler {
    plugin: Arc<Instances>,
    gates: Gates,
    gate_removals: GateRemovals,
    locks: Locks,
    /// Only for workloads that are not up to date.
    last_runs: Mutex<HashMap<ReconcileKey, LastRun>>,
    /// For each workload with percentages, its [`cached::size_fingerprint`] when its deletion costs were last right.
    checked_sizes: Mutex<HashMap<ReconcileKey, u64>>,
}

struct LastRun {
    next_not_before: Instant,
    recorded: RecordedWarnings,
}

impl Reconciler {
    /// The controller of this plugin.
    pub fn new(plugin: Arc<Instances>) -> Self {
        Self {
            plugin,
            gates: Gates::default(),
            gate_removals: GateRemovals::default(),
            locks: Locks::default(),
            last_runs: Mutex::default(),
            checked_sizes: Mutex::default(),
        }
    }

    async fn reconcile_workload(
        &self,
        kind: WorkloadKind,
        key: &ReconcileKey,
        context: &Context,
    ) -> Result<Action, Error> {
        let Some(source) = sources::workloads(kind) else { return Ok(Action::AwaitChange) };
        let from_cache = |cluster: Cluster<'_>| match cluster.peek(source, &key.namespace, &key.name) {
            Some(top) if !top.object().is_deleting() => Ok((
                cached::needs_nothing(&self.plugin, &top, cluster)?,
                cached::size_fingerprint(&self.plugin, &top, cluster)?,
            )),
            _ => Ok((true, None)),
        };
        let (needs_nothing, size) = context.read(from_cache).await?;
        if size.is_none() {
            self.checked_sizes.lock().remove(key);
        }
        if needs_nothing && self.checked_sizes.lock().get(key) == size.as_ref() {
            self.last_runs.lock().remove(key);
            return Ok(Action::AwaitChange);
        }
        let not_before = self.last_runs.lock().get(key).map(|run| run.next_not_before);
        if let Some(pause) = not_before.and_then(|time| time.checked_duration_since(Instant::now())) {
            return Ok(Action::Requeue(pause));
        }

        let top = context.read(|cluster| cluster.fresh(source, &key.namespace, &key.name)).await?;
        // Until its own controller has seen the workload, nothing shows whether a rollout is about to start.
        let is_known = |top: &Arc<Workload>| top.kind() == WorkloadKind::Job || is_observed(top);
        let Some(top) = top.filter(|top| is_known(top) && !top.object().is_deleting()) else {
            return Ok(Action::AwaitChange);
        };
        let lock = self.locks.lock(top.object().uid()).await;
        let (report, listed) = workload::reconcile(&self.plugin, &top, &self.gate_removals, context).await?;
        drop(lock);
        if let Some(size) = size.filter(|_| report.has_right_deletion_costs) {
            self.checked_sizes.lock().insert(key.clone(), size);
        }

        let mut recorded = self.last_runs.lock().remove(key).map(|run| run.recorded).unwrap_or_default();
        let action = report.publish(&top, &mut recorded, context).await;
        let next_not_before = Instant::now() + PAUSE_PER_POD * u32::try_from(listed).unwrap_or(u32::MAX);
        self.last_runs.lock().insert(key.clone(), LastRun { next_not_before, recorded });
        action
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        let namespace = change.namespace.as_str();
        let mut tops = Vec::new();
        for workload in sources::WORKLOADS.iter().flat_map(|source| change.of(source)).flatten() {
            let top = match workload.object().controller().filter(|_| workload.kind() == WorkloadKind::ReplicaSet) {
                Some(parent) if workload.has_parent() => cluster.peek(&DEPLOYMENTS, namespace, parent.name),
                _ => Some(workload),
            };
            tops.extend(top.filter(|top| has_list_or_status(top)));
        }
        let [old, new] = change.of(&PODS);
        self.gate_removals.observe(old.as_deref(), new.as_deref());
        for pod in [old, new].into_iter().flatten() {
            self.plugin.expectations.observe(&pod);
            tops.extend(top_of(&pod, namespace, cluster));
        }
        let [was_gated, gated] = change.of(&GATED_PODS);
        // A base pod is in no other watch, so this is the only sign that it now counts.
        tops.extend(was_gated.filter(|_| gated.is_none()).and_then(|pod| top_of(&pod, namespace, cluster)));
        for probe in change.of(&PROBES).into_iter().flatten() {
            tops.extend(
                sources::workloads(probe.workload_kind).and_then(|it| cluster.peek(it, namespace, &probe.workload)),
            );
        }
        if change.source == CLAIMS.erased() {
            let names = parse_claim_name(&change.name);
            tops.extend(names.filter_map(|name| cluster.peek(&STATEFUL_SETS, namespace, name.set)));
        }
        let tops = tops.iter().filter(|top| is_updated(top));
        let keys = tops.map(|top| ReconcileKey::new(top.kind().resource().kind, namespace, top.name()));
        gated.filter(|pod| pod.is_active()).map(|pod| gates::key(&pod, namespace)).into_iter().chain(keys).collect()
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        match KINDS.into_iter().find(|kind| kind.resource().kind == key.kind) {
            Some(kind) => self.reconcile_workload(kind, key, context).await,
            None => self.gates.reconcile(&self.plugin, key, &self.locks, context).await,
        }
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        inspect::findings(&self.plugin, context).await
    }

    async fn plan_sync(&self, top: &Arc<Workload>, context: &Context) -> Result<Option<SyncPlan>, Error> {
        if !is_updated(top) {
            return Ok(None);
        }
        let is_underway =
            has_current_digest(top, &REQUESTED) && top.object().get(&STATUS) == Some(Status::Updating.name());
        // Only labelled ReplicaSets are cached, so the caches prove nothing about a workload that was never reconciled.
        let is_cached = top.object().get(&STATUS).is_some() || !has_list(top);
        let is_current = is_cached && context.read(|cluster| cached::is_current(&self.plugin, top, cluster)).await?;
        let updates = if is_current { Vec::new() } else { plan::plan(&self.plugin, top, context).await? };
        Ok(Some(SyncPlan { updates, is_underway }))
    }

    async fn request_sync(&self, top: &Workload, context: &Context) -> Result<(), Error> {
        let marks = json!({REQUESTED.name: list_digest(top), STATUS.name: Status::Updating.name()});
        let patch = json!({"metadata": {"uid": top.object().uid(), "annotations": marks}});
        Ok(context.client().at(top.kind().resource(), top.namespace()).merge(top.name(), &patch).await.map(drop)?)
    }

    async fn release(&self, context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
        Ok([claims::unlabel(context, dry_run).await?, probe::remove_all(context, dry_run).await?].concat())
    }
}
