//! Workloads carry intent: they are checked and marked, and never changed in a way that would roll them.

mod check;
mod copies;
mod marks;
mod previous;

use podsmith_api::keys::{ADOPTED, MANAGED};
use podsmith_api::{Patch, Path, RequestContext, Result, Workload, WorkloadKind, path};
use serde_json::Value;

pub(super) use marks::is_copied;
pub use marks::stale_copies;

use super::decision::CORE;
use super::state::AdmissionState;
use super::{Chain, Outcome, Request};

/// Admits a workload. After a miss it starts again, which is safe because everything before the end is a dry run.
pub(super) fn admit(
    chain: &Chain,
    kind: WorkloadKind,
    request: &Request<'_>,
    context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let sent = in_namespace(kind, &state.object, context.namespace);
    let old = request.old.as_ref().map(|old| in_namespace(kind, old, context.namespace));
    let mut marked = AdmissionState::new(state.object.clone(), request.explain);

    let mut patch = marks::plan(chain, &sent, old.as_ref(), request.field_manager, &mut marked.decision);
    let is_new_job = kind == WorkloadKind::Job && old.is_none();
    // A label of ours would keep a new Job from getting its default ones, so the labeller adds it afterwards.
    if !is_new_job && (chain.concerns(&sent) || old.as_ref().is_some_and(|old| old.object().get(&MANAGED).is_some())) {
        patch.set_key(&MANAGED, "true");
    }
    if let Some(old) = old.as_ref().filter(|_| !sent.has_parent()) {
        previous::record(chain, &sent, old, &mut patch);
    }
    if marked.apply(CORE, patch)? == Outcome::Patched {
        marked.decision.record(CORE, Outcome::Patched, Vec::new(), Default::default());
    }
    if old.as_ref().is_some_and(|old| !sent.has_parent() && marks::is_adopted(&marked.object, old)) {
        let mut patch = Patch::default();
        patch.set_key(&ADOPTED, "true");
        marked.apply(CORE, patch)?;
    }
    let (has_parent, template_labels) = (sent.has_parent(), labels().find(sent.template().json()).cloned());
    // The check makes copies of its own, and a workload can be large.
    drop(sent);
    // Refusing what a Deployment or CronJob makes would wedge it, even the rollout that mends the mistake.
    if !has_parent {
        check::check(chain, kind, old.as_ref(), context, &mut marked)?;
    }
    if is_new_job && request.defaulted {
        keep_default_labels(template_labels.as_ref(), &mut marked)?;
    }
    *state = marked;
    Ok(())
}

fn in_namespace(kind: WorkloadKind, object: &Value, namespace: &str) -> Workload {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.insert("namespace".into(), namespace.into());
    }
    Workload::new(kind, object)
}

/// A Job without labels shares its template's, and through that gets `job-name` and `controller-uid`. Any patch ends
/// the sharing, unless it takes the labels away so that the API server defaults them again.
fn keep_default_labels(shared: Option<&Value>, marked: &mut AdmissionState) -> Result<()> {
    if !marked.decision.operations.is_empty() && shared.is_some() && shared == labels().find(&marked.object) {
        let mut patch = Patch::default();
        patch.remove(labels());
        marked.apply(CORE, patch)?;
    }
    Ok(())
}

fn labels() -> Path {
    path!["metadata", "labels"]
}
