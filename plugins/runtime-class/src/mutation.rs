//! Applies an executor to a pod.

use podsmith_api::{PodRequest, Refusal, Reply, Result, names, path};

use crate::executor::Executor;
use crate::{CLASS, EXECUTOR, scheduling};

pub(crate) fn apply(executor: &Executor, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let pod = request.pod;
    let name = &executor.name;
    // Keep an existing class, whether the author wrote it or an earlier invocation picked it.
    let own = pod.spec()["runtimeClassName"].as_str().filter(|class| !class.is_empty());
    let Some(class) = own.map_or_else(|| executor.classes.pick(request), |own| Ok(Some(own)))? else {
        return executor.container_settings.apply(executor.enforce, request, reply);
    };
    let is_other_class = executor.classes.listed().next().is_some() && executor.classes.listed().all(|it| it != class);
    if is_other_class && executor.enforce && !executor.allow.iter().any(|allowed| allowed == class) {
        return Err(not_allowed(executor, class).into());
    }

    // A preview represents all of a workload's pods, so check every class that they could get.
    let possible =
        if own.is_none() && request.preview.is_some() { executor.classes.candidates().collect() } else { vec![class] };
    scheduling::check(&possible, request, reply)?;
    check_owner_selector(&possible, request)?;

    if own.is_some() {
        reply.explain(format_args!("kept the pod's own runtimeClassName {class:?}"));
    } else {
        reply.explain(format_args!("set runtimeClassName to {class:?}"));
        reply.patch.set(path!["spec", "runtimeClassName"], class);
        if !pod.spec()["overhead"].is_null() {
            // The API server fills it in from the class, and refuses any other value.
            reply.patch.remove(path!["spec", "overhead"]);
        }
    }
    reply.patch.set_key(&CLASS, label_value(class));

    if !is_other_class {
        return executor.container_settings.apply(executor.enforce, request, reply);
    }
    // Skip the container settings: a shim's command, for example, would break the container under another runtime.
    if !executor.enforce && pod.get(&EXECUTOR).is_some() {
        reply.warn(format!("executor {name:?} is not applied: the pod has its own runtimeClassName {class:?}"));
    }
    Ok(())
}

/// A class's name may be longer than a label's value.
fn label_value(class: &str) -> String {
    if names::is_label_value(class) { class.to_owned() } else { names::fitted(class) }
}

fn not_allowed(executor: &Executor, class: &str) -> Refusal {
    let allowed: Vec<_> = executor.classes.candidates().chain(executor.allow.iter().map(String::as_str)).collect();
    Refusal::new(
        path!["spec", "runtimeClassName"],
        format!("executor {:?} is enforced and does not allow the class {class:?}", executor.name),
        format!("remove the field, or use one of: {}", allowed.join(", ")),
    )
}

/// Refuses to change the class label if the owner selects by it. The owner would not recognise its pods, and would keep
/// creating more.
fn check_owner_selector(possible: &[&str], request: &PodRequest<'_>) -> Result<()> {
    let written = request.pod.get(&CLASS);
    // A real pod without the label cannot be selected by it, so skip reading its owner.
    if written.is_none() && request.preview.is_none() {
        return Ok(());
    }
    let changes = possible.iter().any(|class| written != Some(&label_value(class)));
    if changes && request.owner()?.is_some_and(|owner| owner.direct().selects_by(CLASS.name)) {
        let problem = "podsmith sets this label on each pod, so the workload's selector cannot use it";
        return Err(Refusal::new(CLASS.field(), problem, "select by other labels").into());
    }
    Ok(())
}
