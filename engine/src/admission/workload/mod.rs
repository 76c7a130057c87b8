//! Admits workloads. They are checked and get podsmith's labels and annotations, but podsmith never starts a rollout.

mod check;
mod copies;
mod previous;
mod template;

use podsmith_api::keys::{ADOPTED, MANAGED};
use podsmith_api::{Patch, Path, RequestContext, Result, Workload, WorkloadKind, path};
use serde_json::Value;

use super::decision::{CORE, Outcome};
use super::plugins::ActivePlugins;
use super::request::Request;
use super::state::AdmissionState;

pub use template::stale_copies;

/// Admits a workload. After a miss it starts again, which is safe because everything before the end is a dry run.
pub(super) fn admit(
    active: &ActivePlugins,
    kind: WorkloadKind,
    request: &Request<'_>,
    context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let sent = in_namespace(kind, &state.object, context.namespace);
    let old = request.old.as_ref().map(|old| in_namespace(kind, old, context.namespace));
    let mut patched = AdmissionState::new(state.object.clone(), request.explain);

    let mut patch = template::plan(active, &sent, old.as_ref(), request.field_manager, &mut patched.decision);
    let is_new_job = kind == WorkloadKind::Job && old.is_none();
    // Any label on a new Job stops the API server from defaulting its labels, so the labeller adds this one later.
    if !is_new_job && (active.concerns(&sent) || old.as_ref().is_some_and(|old| old.object().get(&MANAGED).is_some())) {
        patch.set_key(&MANAGED, "true");
    }
    if let Some(old) = old.as_ref().filter(|_| !sent.has_parent()) {
        previous::record(active, &sent, old, &mut patch);
    }
    if patched.apply(CORE, patch)? == Outcome::Patched {
        patched.decision.record(CORE, Outcome::Patched, Vec::new(), Default::default());
    }
    if old.as_ref().is_some_and(|old| !sent.has_parent() && template::is_adopted(&patched.object, old)) {
        let mut patch = Patch::default();
        patch.set_key(&ADOPTED, "true");
        patched.apply(CORE, patch)?;
    }
    let (has_parent, template_labels) = (sent.has_parent(), labels().find(sent.template().json()).cloned());
    // Free the memory first: the check clones the workload again, and a workload can be large.
    drop(sent);
    // Refusing a Deployment's ReplicaSet or a CronJob's Job would block its owner, even the rollout that fixes the
    // mistake.
    if !has_parent {
        check::check(active, kind, old.as_ref(), context, &mut patched)?;
    }
    if is_new_job && request.defaulted {
        keep_default_labels(template_labels.as_ref(), &mut patched)?;
    }
    *state = patched;
    Ok(())
}

fn in_namespace(kind: WorkloadKind, object: &Value, namespace: &str) -> Workload {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.insert("namespace".into(), namespace.into());
    }
    Workload::new(kind, object)
}

/// The API server gives a Job without labels the same map as its template, and so later `job-name` and
/// `controller-uid`. Any patch separates the two maps, unless it removes the Job's labels so that they are defaulted
/// again.
fn keep_default_labels(shared: Option<&Value>, patched: &mut AdmissionState) -> Result<()> {
    if !patched.decision.operations.is_empty() && shared.is_some() && shared == labels().find(&patched.object) {
        let mut patch = Patch::default();
        patch.remove(labels());
        patched.apply(CORE, patch)?;
    }
    Ok(())
}

fn labels() -> Path {
    path!["metadata", "labels"]
}
