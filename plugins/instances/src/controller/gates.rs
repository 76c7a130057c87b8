//! Decides which gated pods may start.
//!
//! Each replica's admission can only guess a counted pod's template. The leader lists the owner's pods live and removes
//! the gate of each pod whose template has room. It discards any other, which has never started, and the owner then
//! creates a new one. Nothing is remembered between two lists, so a new leader decides in the same way.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use podsmith_api::cluster::sources;
use podsmith_api::json::{items, text};
use podsmith_api::keys::MUTATED_BY;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, Definition, Owner, Pod, Workload, WorkloadKind};
use podsmith_control::eviction::Allowed;
use podsmith_control::{Action, ApiError, Backoff, Client, Context, Error, Event, ReconcileKey};
use serde_json::{Value, json};

use super::deletion_cost;
use super::desired::{Desired, list_of};
use super::live_pod::{self, LivePod};
use super::locks::Locks;
use super::replacement::{DISCARD, discard, dry_run};
use super::report::BLOCKED;
use crate::Instances;
use crate::admission::gate::requires_node;
use crate::keys::{GATE, GATED, TEMPLATE};
use crate::list::List;
use crate::pod_summary::{GATED_PODS, PodSummary, Scheduling};
use crate::setting::PodField;

const OWNER_KEYS: [(&str, WorkloadKind); 2] =
    [("gated pods of ReplicaSet", WorkloadKind::ReplicaSet), ("gated pods of Job", WorkloadKind::Job)];
const ORPHAN_KEY: &str = "gated pod";
const CONCURRENT_WRITES: usize = 16;
/// The pause between two lists, for each pod listed.
const PAUSE_PER_POD: Duration = Duration::from_micros(500);
/// Slows down an owner whose new pods are all discarded, as when another webhook removes their record.
const AFTER_DISCARDS: Backoff = Backoff { first: Duration::from_millis(20), max: Duration::from_secs(30) };
const WARN_AFTER_FAILURES: u32 = 8;
/// While an owner has more pods than replicas, and is expected to delete some.
const SCALE_DOWN_POLL: Duration = Duration::from_secs(1);
const BLOCKED_POLL: Duration = Duration::from_secs(10);

/// The key under which a gated pod is decided on: its owner's name and uid.
pub fn key(pod: &PodSummary, namespace: &str) -> ReconcileKey {
    match OWNER_KEYS.iter().find(|(_, kind)| pod.owner_kind == Some(*kind)) {
        Some((kind, _)) => ReconcileKey::new(kind, namespace, format!("{}/{}", pod.owner_name, pod.owner_uid)),
        None => ReconcileKey::new(ORPHAN_KEY, namespace, &*pod.name),
    }
}

/// For the owners that had gated pods lately: when they may be listed again, and how many lists in a row ended with
/// pods discarded and none released.
#[derive(Default)]
pub struct Gates(Mutex<HashMap<ReconcileKey, (Instant, u32)>>);

impl Gates {
    pub async fn reconcile(
        &self,
        plugin: &Instances,
        key: &ReconcileKey,
        locks: &Locks,
        context: &Context,
    ) -> Result<Action, Error> {
        let Some((_, kind)) = OWNER_KEYS.into_iter().find(|(name, _)| *name == key.kind) else {
            return release_orphan(key, context.client()).await;
        };
        let (name, uid) = key.name.split_once('/').unwrap_or_default();
        let gated = context.read(|cluster| cluster.indexed(&GATED_PODS, &key.namespace, uid)).await?;
        if !gated.iter().any(|pod| pod.is_active()) {
            return Ok(Action::AwaitChange);
        }
        let (not_before, failures) = self.0.lock().get(key).copied().unwrap_or((Instant::now(), 0));
        if let Some(pause) = not_before.checked_duration_since(Instant::now()).filter(|pause| !pause.is_zero()) {
            return Ok(Action::Requeue(pause));
        }

        // If the owner is gone, the garbage collector deletes or orphans its pods, and the watch shows either.
        let read = |is_live| context.read(move |cluster| read_owner(kind, &key.namespace, name, uid, is_live, cluster));
        let Some(owner) = read(false).await? else { return Ok(Action::AwaitChange) };
        let top = if kind == WorkloadKind::Job { owner.direct() } else { owner.top() };
        let _lock = locks.lock(top.object().uid()).await;
        let mut pods = live_pod::list(owner.direct(), context).await?;
        pods.retain(|pod| pod.summary.owner_uid == uid);
        // Read after the pods, so that its replicas and its list are at least as new as any of them.
        let Some(owner) = read(true).await? else { return Ok(Action::AwaitChange) };

        let decisions = match decide(plugin, &owner, &pods, context.client()).await {
            Err(Error::Read(refusal @ podsmith_api::Error::Refused(_))) => {
                context.record(top.as_ref(), Event::warning("InvalidInstances", refusal.to_string())).await;
                return Ok(Action::Requeue(BLOCKED_POLL));
            }
            other => other?,
        };
        let failures = match (decisions.release.is_empty(), decisions.discard.is_empty()) {
            (false, _) => 0,
            (true, is_idle) => failures + u32::from(!is_idle),
        };
        let backoff = failures.checked_sub(1).map(|earlier| AFTER_DISCARDS.delay(earlier)).unwrap_or_default();
        let pause = backoff.max(PAUSE_PER_POD * u32::try_from(pods.len()).unwrap_or(u32::MAX));
        self.0.lock().retain(|_, (not_before, _)| not_before.elapsed() < AFTER_DISCARDS.max);
        self.0.lock().insert(key.clone(), (Instant::now() + pause, failures));

        let mut refusal = decisions.carry_out(context.client()).await?.err();
        if failures >= WARN_AFTER_FAILURES {
            refusal.get_or_insert(format!(
                "the new pods of {} keep being discarded because they do not have the template that is missing; check \
                 whether another webhook changes their podsmith.dev/ labels or annotations",
                owner.direct()
            ));
        }
        match refusal {
            Some(message) => {
                context.record(top.as_ref(), Event::warning(BLOCKED, message)).await;
                Ok(Action::Requeue(BLOCKED_POLL))
            }
            None if decisions.is_scaling_down => Ok(Action::Requeue(SCALE_DOWN_POLL)),
            None => Ok(Action::AwaitChange),
        }
    }
}

fn read_owner(
    kind: WorkloadKind,
    namespace: &str,
    name: &str,
    uid: &str,
    is_live: bool,
    cluster: Cluster<'_>,
) -> podsmith_api::Result<Option<Owner>> {
    let Some(source) = sources::workloads(kind) else { return Ok(None) };
    let is_it = |owner: &Arc<Workload>| owner.object().uid() == uid && !owner.object().is_deleting();
    let direct = match cluster.peek(source, namespace, name).filter(|owner| !is_live && is_it(owner)) {
        None => cluster.fresh(source, namespace, name)?.filter(is_it),
        cached => cached,
    };
    let Some(direct) = direct else { return Ok(None) };
    let parent = direct.object().controller().filter(|_| is_live && direct.has_parent());
    if let Some((parent, source)) = parent.zip(kind.parent().and_then(sources::workloads)) {
        // The view keeps this answer, so `owner` uses it in place of the cached parent.
        cluster.fresh(source, namespace, parent.name)?;
    }
    cluster.owner(direct).map(Some)
}

struct Release<'a> {
    pod: &'a LivePod,
    /// `None` if the list has changed since the pod lost its gate.
    desired: Option<Arc<Desired>>,
    /// The annotations that give its deletion cost.
    cost: Option<Value>,
}

#[derive(Default)]
struct Decisions<'a> {
    release: Vec<Release<'a>>,
    discard: Vec<&'a LivePod>,
    /// Whether gated pods were left for their owner to delete.
    is_scaling_down: bool,
}

async fn decide<'a>(
    plugin: &Instances,
    owner: &Owner,
    pods: &'a [LivePod],
    client: &Client,
) -> Result<Decisions<'a>, Error> {
    let (list, replicas) = (list_of(plugin, owner)?, owner.direct().pod_count());
    let (discard, kept): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| pod.gate_label.as_deref() == Some(DISCARD));
    let (mut gated, mut counted): (Vec<_>, Vec<_>) = kept.into_iter().partition(|pod| pod.summary.gated);
    gated.sort_by_key(|pod| (pod.summary.created, &pod.summary.name));

    let mut by_template = HashMap::new();
    let mut current_state = |pod: &LivePod| -> podsmith_api::Result<_> {
        let index = list.position(&pod.summary.template);
        let desired = match by_template.get(&index) {
            Some(known) => Arc::clone(known),
            None => Arc::new(Desired::new(owner.clone(), list.clone(), index, owner.is_superseded())?),
        };
        by_template.insert(index, desired.clone());
        Ok(Some(desired).filter(|desired| desired.is_met_by(&pod.summary)))
    };
    let mut decisions = Decisions { discard, ..Decisions::default() };
    // These lost their gate earlier, and have yet to be bound to their nodeName.
    for pod in counted.iter().filter(|pod| pod.gate_label.is_some()) {
        decisions.release.push(Release { pod, desired: current_state(pod)?, cost: None });
    }

    let mut room = room(&list, owner, &counted, client).await?;
    let (mut surplus, mut released) = (pods.len().saturating_sub(replicas as usize), Vec::new());
    for pod in gated {
        let desired = current_state(pod)?;
        match desired.as_ref().and_then(|desired| room.get_mut(&desired.index)).filter(|room| **room > 0) {
            Some(room) => {
                *room -= 1;
                counted.push(pod);
                released.push((pod, desired));
            }
            // The owner is scaling down and will delete this pod. If podsmith evicted it first, the owner might
            // delete a running one.
            None if surplus > 0 => (surplus, decisions.is_scaling_down) = (surplus - 1, true),
            None => decisions.discard.push(pod),
        }
    }
    let costs = deletion_cost::changes(&list, owner, &counted).split_off(counted.len() - released.len());
    decisions.release.extend(released.into_iter().zip(costs).map(|((pod, desired), cost)| Release {
        pod,
        desired,
        cost,
    }));
    Ok(decisions)
}

/// How many more pods each template may have. The base is under `None`.
async fn room(
    list: &List,
    owner: &Owner,
    counted: &[&LivePod],
    client: &Client,
) -> Result<HashMap<Option<usize>, u32>, ApiError> {
    let replicas = owner.direct().pod_count();
    let mut counts = list.for_owner(owner).counts(replicas);
    for (template, count) in list.templates.iter().zip(&mut counts).filter(|(_, count)| **count > 0) {
        // Admission skips a template whose instanceName is taken by an uncounted pod, so a base pod stands in for it.
        if let Some(name) = template.instance_name()
            && !counted.iter().any(|pod| pod.summary.template == template.name)
            && let Some(holder) = client.at(POD, owner.direct().namespace()).get(name).await?
            && let holder = PodSummary::new(Pod::new(&holder))
            && !(holder.deleting
                || !holder.finished && holder.gated && holder.owner_uid == owner.direct().object().uid())
        {
            *count = 0;
        }
    }
    let base = (None, replicas - counts.iter().sum::<u32>());
    let mut room: HashMap<_, _> = (0..).map(Some).zip(counts).chain([base]).collect();
    for name in counted.iter().map(|pod| &pod.summary.template) {
        // A pod of a template that has left the list is about to change, and takes no room.
        let index = list.position(name);
        room.entry(index).and_modify(|room| *room = room.saturating_sub((index.is_some() || name.is_empty()).into()));
    }
    Ok(room)
}

impl Decisions<'_> {
    /// A failed write does not stop the others, so that one pod cannot hold up its siblings.
    async fn carry_out(&self, client: &Client) -> Result<Allowed, ApiError> {
        let releases: Vec<_> = self.release.iter().map(|it| release(client, it)).collect();
        let discards: Vec<_> = self.discard.iter().map(|pod| discard(client, pod)).collect();
        let mut results: Vec<_> = stream::iter(releases).buffer_unordered(CONCURRENT_WRITES).collect().await;
        results.extend(stream::iter(discards).buffer_unordered(CONCURRENT_WRITES).collect::<Vec<_>>().await);
        results.retain(|result| !result.as_ref().is_err_and(ApiError::is_not_found));
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().collect())
    }
}

/// Removes the gate. A pod that had a `nodeName` keeps its label until it is bound, so that a new leader finishes that.
async fn release(client: &Client, Release { pod, desired, cost }: &Release<'_>) -> Result<Allowed, ApiError> {
    let desired = desired.as_deref();
    let mut json = pod.json();
    let namespace = Pod::new(&json).namespace().to_owned();
    let (pods, name) = (client.at(POD, &namespace), &pod.summary.name);
    let node = desired.zip(desired.and_then(node_name)).filter(|(_, node)| requires_node(Pod::new(&json), node));
    let mut patch = removal(Pod::new(&json), cost.clone());
    let Some((desired, node)) = node.filter(|_| pod.summary.scheduling != Scheduling::Bound) else {
        return pods.strategic_merge(name, &patch).await.map(|_| Ok(()));
    };

    let labels = patch["metadata"]["labels"].take();
    // The cluster's policies have not seen the nodeName, and binding must not get around them.
    if let Err(reason) = dry_run(client, desired, pod, Pod::new(&json)).await? {
        let reason = reason.split_once(": ").map_or(&*reason, |(_, cause)| cause);
        return Ok(Err(format!("pod {name} is not bound to node {node}, because that nodeName is refused: {reason}")));
    }
    if pod.summary.gated {
        patch["metadata"]["labels"] = json!({});
        json = pods.strategic_merge(name, &patch).await?;
    }
    if !items(&json["spec"]["schedulingGates"]).is_empty() {
        return Ok(Ok(()));
    }
    let metadata = json!({"name": **name, "uid": json["metadata"]["uid"]});
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": node}});
    match pods.subresource("binding").post_to(name, &binding).await {
        // A conflict means that the scheduler was faster, and the pod's affinity allows only that node.
        Err(error) if !error.is_conflict() => Err(error),
        _ => pods.merge(name, &json!({"metadata": {"uid": metadata["uid"], "labels": labels}})).await.map(|_| Ok(())),
    }
}

fn node_name(desired: &Desired) -> Option<&str> {
    let of_template = desired.template().and_then(|template| template.get(PodField::NodeName));
    let node = text(of_template.map_or(&desired.owner.direct().template().spec()["nodeName"], |it| &it.value));
    Some(node).filter(|node| !node.is_empty())
}

/// A strategic merge patch that removes the gate and its label, and sets these annotations.
fn removal(pod: Pod<'_>, annotations: Option<Value>) -> Value {
    let mut annotations = annotations.unwrap_or_else(|| json!({}));
    if let Some(plugins) = pod.get(&MUTATED_BY).filter(|_| pod.get(&TEMPLATE).is_none()) {
        // The gate was all that this plugin gave a base pod.
        let others: Vec<_> = plugins.split(',').filter(|plugin| *plugin != Instances::NAME).collect();
        annotations[MUTATED_BY.name] = (!others.is_empty()).then(|| others.join(",")).into();
    }
    let mut patch = json!({"metadata": {"uid": pod.uid(), "labels": {GATED.name: null}, "annotations": annotations}});
    if pod.has_gate(GATE) {
        patch["spec"]["schedulingGates"] = json!([{"name": GATE, "$patch": "delete"}]);
    }
    patch
}

/// A pod that has lost its owner is counted nowhere, so it may start as it is.
async fn release_orphan(orphan: &ReconcileKey, client: &Client) -> Result<Action, Error> {
    let pods = client.at(POD, &orphan.namespace);
    if let Some(json) = pods.get(&orphan.name).await?
        && let pod = Pod::new(&json)
        && pod.get(&GATED).is_some()
        && key(&PodSummary::new(pod), &orphan.namespace) == *orphan
    {
        pods.strategic_merge(&orphan.name, &removal(pod, None)).await?;
    }
    Ok(Action::AwaitChange)
}
