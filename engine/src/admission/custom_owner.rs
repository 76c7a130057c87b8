//! Admits a JobSet, a PyTorchJob or another custom resource that owns pods.

use std::sync::Arc;

use podsmith_api::custom_owner::{CustomObject, MAX_ROLES};
use podsmith_api::keys::REQUIRED;
use podsmith_api::{
    Cached, CustomOwner, OwnerKind, Patch, Path, Pod, Reach, Refusal, RequestContext, Result, Segment, path,
};
use serde_json::Value;

use super::decision::CORE;
use super::plugins::{ActivePlugins, Subject};
use super::preview::{self, warn_of_existing_refusals};
use super::request::Request;
use super::state::AdmissionState;

/// After a miss it starts again, which is safe because every preview is a dry run.
pub(super) fn admit(
    active: &ActivePlugins,
    kind: &OwnerKind,
    request: &Request<'_>,
    context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    let Some(owner) = previewed(kind, &state.object, context.namespace) else { return Ok(()) };
    let mut checked = AdmissionState::new(state.object.clone(), request.explain);
    require_podsmith(active, &owner, request.old.as_ref(), &mut checked)?;
    validate(active, &owner, context, &mut checked)?;
    if let Some(old) = request.old.as_ref().filter(|_| !checked.decision.is_allowed())
        && let Some(old) = previewed(kind, old, context.namespace)
    {
        let mut stored = AdmissionState::new(Value::Null, false);
        validate(active, &old, context, &mut stored)?;
        warn_of_existing_refusals(&mut checked.decision, &stored.decision);
    }
    *state = checked;
    Ok(())
}

/// An object that may not be stored yet, as its pods will see it.
fn previewed(kind: &OwnerKind, object: &Value, namespace: &str) -> Option<CustomOwner> {
    let mut object = object.clone();
    object.get_mut("metadata")?.as_object_mut()?.insert("namespace".into(), namespace.into());
    Some(CustomOwner::new(kind.clone(), Arc::new(CustomObject::read(object)?), None))
}

/// Labels the pod templates so that their pods fail closed. An update only gets back the labels that it dropped, since
/// a change to a template restarts the pods or is refused.
fn require_podsmith(
    active: &ActivePlugins,
    owner: &CustomOwner,
    old: Option<&Value>,
    state: &mut AdmissionState,
) -> Result<()> {
    let mut enforced = active.keys.iter().filter(|known| known.enforced && known.key.reach != Reach::Mark);
    let asked_with = enforced.find(|known| owner.get(&known.key).is_some()).map(|known| known.key.name);
    let mut patch = Patch::default();
    for role in owner.roles().iter().filter(|role| role.template(owner).get(&REQUIRED).is_none()) {
        let had_label = old.and_then(|old| role.path.find(old)).is_some_and(|it| Pod::new(it).get(&REQUIRED).is_some());
        match asked_with {
            _ if had_label => patch.set(role.path.join(&REQUIRED.field()), "true"),
            Some(_) if old.is_none() => patch.set(role.path.join(&REQUIRED.field()), "true"),
            Some(key) => state.decision.warn(
                CORE,
                format_args!(
                    "a pod that is created while podsmith is down misses {key}; to prevent that, label the pod \
                     templates {}: \"true\"",
                    REQUIRED.name
                ),
            ),
            None => {}
        }
    }
    state.apply(CORE, patch).map(drop)
}

fn validate(
    active: &ActivePlugins,
    owner: &CustomOwner,
    context: RequestContext<'_>,
    state: &mut AdmissionState,
) -> Result<()> {
    if owner.roles().len() > MAX_ROLES {
        let problem = format!("has over {MAX_ROLES} pod templates, which is the limit");
        state.decision.deny(Refusal::new(path!["spec"], problem, "let pods that are alike share one").into());
        return Ok(());
    }
    let context = RequestContext::new(context.namespace, true, context.cluster.previewing(owner));
    state.audited = Some(Vec::new());
    let roles = owner.roles().iter().filter(|role| role.pods != Some(0));
    let pods = roles.map(|role| (owner.unmutated_pod(role, 0), Subject::Pod(None), &role.path));
    preview::run(active, owner.object(), pods, context, state)?;

    let refusals = std::mem::take(&mut state.decision.refusals);
    state.decision.refusals = refusals.into_iter().map(|refusal| point_at_user_field(owner, refusal)).collect();
    for (plugin, refusal) in state.audited.take().unwrap_or_default() {
        state.decision.warn(plugin, format_args!("audit: would refuse: {}", point_at_user_field(owner, refusal)));
    }
    active.keys.check(owner.object(), &Path::default(), &mut state.decision);
    Ok(())
}

/// A refusal of a label or an annotation names a pod template. If the user wrote the key on the object, name that.
fn point_at_user_field(owner: &CustomOwner, refusal: Refusal) -> Refusal {
    let json = owner.object().json();
    match refusal.field.segments().last_chunk::<3>() {
        Some(key @ [Segment::Key(metadata), ..]) if metadata == "metadata" && refusal.field.find(json).is_none() => {
            let field = Path::from(key.to_vec());
            if field.find(json).is_some() { Refusal { field, ..refusal } } else { refusal }
        }
        _ => refusal,
    }
}
