//! Runs the chain over the pod that a template would give, so that its mistakes fail at `kubectl apply`.

use std::collections::HashSet;

use podsmith_api::{Object, Path, Preview, Refusal, RequestContext, Result, json};
use serde_json::Value;

use super::decision::{CORE, Decision, Outcome};
use super::plugins::{ActivePlugins, Subject};
use super::state::AdmissionState;

/// Previews one object's pods, each of which comes with the path of its template, and adds the results to `state`.
pub(super) fn run<'a>(
    active: &ActivePlugins,
    object: Object<'_>,
    pods: impl Iterator<Item = (Value, Subject<'a>, &'a Path)>,
    context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    // Plugins read these parts of the owner again for each pod.
    let shared_size = json::size(&object.json()["metadata"]) + json::size(&object.json()["spec"]["selector"]);
    let mut total_size = 0;
    for (pod, subject, template) in pods {
        if total_size > Preview::MAX_TOTAL_SIZE {
            let problem = format!(
                "podsmith checks one pod of each kind that this object has, and together they have over {} values",
                Preview::MAX_TOTAL_SIZE
            );
            let fix = "use fewer instance templates or pod templates, or make the pods smaller";
            state.decision.deny(Refusal::new(Path::default(), problem, fix).into());
            break;
        }
        let mut pod = AdmissionState::new(pod, state.decision.explain);
        (pod.collects_all_refusals, pod.audited) = (true, Some(Vec::new()));
        pod.run(active, subject, context)?;
        // Check again, because a plugin may have added keys that the user wrote, such as an instance template's labels.
        active.keys.check(Object::new(&pod.object), &Path::default(), &mut pod.decision);
        total_size += shared_size + json::size(&pod.object) + pod.decision.refusals.len();
        merge_preview(pod, template, state);
    }
    Ok(())
}

/// Turns each refusal that the stored object gets too into a warning, so that an update can always go ahead.
pub(super) fn warn_of_existing_refusals(decision: &mut Decision, stored: &Decision) {
    let old: HashSet<_> = stored.refusals.iter().map(|old| (&old.field, &old.problem)).collect();
    let is_old = |new: &Refusal| old.contains(&(&new.field, &new.problem));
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
    decision.warnings.extend(pod.decision.warnings);
    for result in pod.decision.results {
        // The plugin patched the preview, and not the workload.
        let outcome = if result.outcome == Outcome::Patched { Outcome::Unchanged } else { result.outcome };
        let notes = result.notes.into_iter().map(|note| format!("(for its pods) {note}")).collect();
        decision.record(result.plugin, outcome, notes, result.elapsed);
    }
}
