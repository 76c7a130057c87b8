//! Runs the chain over the pod that a template would give, so that its mistakes fail at `kubectl apply`.

use podsmith_api::{Object, Path, Refusal, RequestContext, Result};
use serde_json::Value;

use super::decision::{CORE, Decision, Outcome};
use super::plugins::{ActivePlugins, Subject};
use super::state::AdmissionState;

/// Previews a pod from the template at `template`, and adds the result to the state of its workload.
pub(super) fn run(
    active: &ActivePlugins,
    pod: Value,
    subject: Subject<'_>,
    template: &Path,
    context: RequestContext<'_>,
    workload: &mut AdmissionState,
) -> Result<()> {
    let mut pod = AdmissionState::new(pod, workload.decision.explain);
    (pod.collects_all_refusals, pod.audited) = (true, Some(Vec::new()));
    pod.run(active, subject, context)?;
    // Check again, because a plugin may have added keys that the user wrote, such as an instance template's labels.
    active.keys.check(Object::new(&pod.object), &Path::default(), &mut pod.decision);
    merge_preview(pod, template, workload);
    Ok(())
}

/// Turns each refusal that the stored object gets too into a warning, so that an update can always go ahead.
pub(super) fn warn_of_existing_refusals(decision: &mut Decision, stored: &Decision) {
    let is_old =
        |new: &Refusal| stored.refusals.iter().any(|old| (&old.field, &old.problem) == (&new.field, &new.problem));
    let (existing, added): (Vec<_>, _) = std::mem::take(&mut decision.refusals).into_iter().partition(is_old);
    for refusal in existing {
        decision.warn(CORE, refusal);
    }
    decision.refusals = added;
    if decision.is_allowed() {
        decision.failed = false;
        for result in decision.results.iter_mut().filter(|result| result.outcome >= Outcome::Refused) {
            result.outcome = Outcome::Unchanged;
        }
    }
}

/// Adds a previewed pod's refusals, warnings and notes to those of its workload.
fn merge_preview(pod: AdmissionState, template: &Path, workload: &mut AdmissionState) {
    let decision = &mut workload.decision;
    decision.failed |= pod.decision.failed;
    let in_template = |refusal: Refusal| if refusal.field.is_root() { refusal } else { refusal.under(template) };
    decision.refusals.extend(pod.decision.refusals.into_iter().map(in_template));
    let audited = pod.audited.into_iter().flatten().map(|(plugin, refusal)| (plugin, in_template(refusal)));
    workload.audited.get_or_insert_default().extend(audited);
    for warning in pod.decision.warnings {
        if !decision.warnings.contains(&warning) {
            decision.warnings.push(warning);
        }
    }
    for result in pod.decision.results {
        // The plugin patched the preview, and not the workload.
        let outcome = if result.outcome == Outcome::Patched { Outcome::Unchanged } else { result.outcome };
        let notes = result.notes.into_iter().map(|note| format!("its pods: {note}")).collect();
        decision.record(result.plugin, outcome, notes, result.elapsed);
    }
}
