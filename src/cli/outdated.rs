//! Finds running pods that would differ if they were created now, because podsmith did not see them or its config
//! changed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use podsmith_api::{Object, Owner, Pod, Refusal, Workload, WorkloadKind};
use podsmith_control::{Context, Controller, SyncPlan};
use podsmith_engine::admission::{Admission, Outcome, Request};
use serde_json::Value;

use super::live::LiveCluster;

/// What is out of date in one workload, or in one pod that has none.
#[derive(Default)]
pub struct Outdated {
    /// `None` for a bare pod, or one of an operator.
    pub workload: Option<Arc<Workload>>,
    /// The pods that have to be replaced to be up to date.
    pub pods: Vec<OutdatedPod>,
    /// The plans of the plugins that update this workload's pods themselves.
    pub plans: Vec<PluginPlan>,
}

pub struct OutdatedPod {
    pub json: Value,
    pub owner: Option<Owner>,
    pub differences: Differences,
}

/// What the chain would do to a running pod if it were created now.
#[derive(Default)]
pub struct Differences {
    /// The enforcing plugins that would change it.
    pub enforced: Vec<&'static str>,
    /// The plugins in audit mode that would change or refuse it.
    pub audited: Vec<&'static str>,
    pub refusal: Option<Refusal>,
}

pub struct PluginPlan {
    pub plugin: &'static str,
    pub enforces: bool,
    pub controller: Arc<dyn Controller>,
    pub plan: SyncPlan,
}

impl Differences {
    /// Whether a plugin that enforces would change or refuse the pod now.
    pub fn is_outdated(&self) -> bool {
        !self.enforced.is_empty() || self.refusal.is_some()
    }
}

impl Outdated {
    /// The plugins that update this workload's pods themselves, and so are skipped when a pod is checked.
    pub fn planners(&self) -> Vec<&'static str> {
        self.plans.iter().map(|plan| plan.plugin).collect()
    }
}

/// Finds the outdated pods of a cluster.
pub struct Inspector<'a> {
    pub live: &'a LiveCluster,
    pub context: &'a Context,
    /// For previews of what plugins in audit mode would do.
    as_enforced: Context,
}

impl<'a> Inspector<'a> {
    pub fn new(live: &'a LiveCluster, context: &'a Context) -> Self {
        Self { live, context, as_enforced: context.clone().with_chain(Arc::new(live.chain.enforcing_all())) }
    }

    /// What is out of date in a namespace, and how many pods it has.
    pub async fn namespace(&self, namespace: &str) -> anyhow::Result<(Vec<Outdated>, usize)> {
        let mut pods = self.live.pods(namespace).await?;
        pods.retain(|pod| !Object::new(pod).is_deleting());
        let (count, mut found) = (pods.len(), BTreeMap::new());
        for json in pods {
            let pod = Pod::new(&json);
            let read_owner = || self.context.read(|cluster| cluster.workload_owner(namespace, pod));
            // An unrelated pod costs no read of its owner.
            let may_ask = self.context.read(|cluster| Ok(cluster.has_cached_owner(namespace, pod))).await?;
            let mut differences = None;
            if !may_ask {
                let first_check = self.differences(&json, Vec::new()).await?;
                if !first_check.is_outdated() && first_check.audited.is_empty() {
                    continue;
                }
                differences = Some(first_check);
            }
            let owner = read_owner().await?;
            let workload = owner.as_ref().map(updated_workload);
            let key = workload.map_or((None, pod.name()), |it| (Some(it.kind()), it.name()));
            let outdated: &mut Outdated = match found.entry((key.0, key.1.to_owned())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Outdated {
                    workload: workload.cloned(),
                    pods: Vec::new(),
                    plans: self.plans(workload).await?,
                }),
            };
            let differences = match differences.filter(|_| outdated.plans.is_empty()) {
                Some(differences) => differences,
                None => self.differences(&json, outdated.planners()).await?,
            };
            if differences.is_outdated() || !differences.audited.is_empty() {
                outdated.pods.push(OutdatedPod { json, owner, differences });
            }
        }
        let has_any = |it: &Outdated| !it.pods.is_empty() || it.plans.iter().any(|it| !it.plan.updates.is_empty());
        Ok((found.into_values().filter(has_any).collect(), count))
    }

    /// Runs the chain over a pod again, without the `skipped` plugins.
    pub async fn differences(&self, pod: &Value, skipped: Vec<&'static str>) -> anyhow::Result<Differences> {
        let chain = &self.live.chain;
        let mut request = Request::new("v1", "Pod", Object::new(pod).namespace());
        request.dry_run = true;
        let mut admission = Admission::new(chain, request, pod.clone()).skipping(skipped);
        let end = self.context.read(|cluster| admission.advance(cluster)).await;
        let (_, decision) = admission.finish(end);
        let outdating = self.context.read(|cluster| chain.outdating(Pod::new(pod), cluster)).await?;

        let mut differences = Differences { refusal: decision.refusals.first().cloned(), ..Differences::default() };
        for plugin in chain.plugins() {
            let outcome =
                decision.results.iter().find(|result| result.plugin == plugin.name).map(|result| result.outcome);
            if matches!(outcome, Some(Outcome::Patched | Outcome::Audited))
                || outdating.iter().any(|other| other.name == plugin.name)
            {
                if plugin.enforces() { &mut differences.enforced } else { &mut differences.audited }.push(plugin.name);
            }
        }
        Ok(differences)
    }

    async fn plans(&self, workload: Option<&Arc<Workload>>) -> anyhow::Result<Vec<PluginPlan>> {
        let mut plans = Vec::new();
        for plugin in self.live.chain.plugins() {
            let Some((workload, controller)) = workload.zip(self.live.controllers.create(plugin)) else { continue };
            let enforces = plugin.enforces();
            let plan = controller.plan_sync(workload, if enforces { self.context } else { &self.as_enforced }).await?;
            plans.extend(plan.map(|plan| PluginPlan { plugin: plugin.name, enforces, controller, plan }));
        }
        Ok(plans)
    }
}

/// The workload under which a pod is listed and updated. Each Job of a CronJob counts as a workload of its own.
fn updated_workload(owner: &Owner) -> &Arc<Workload> {
    if owner.direct().kind() == WorkloadKind::Job { owner.direct() } else { owner.top() }
}
