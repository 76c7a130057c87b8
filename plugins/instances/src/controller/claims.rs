//! Keeps an instance's claims in line with its template, as far as a claim can change. No volume is shrunk or deleted.

use podsmith_api::json::{pairs, text};
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::CLAIM;
use podsmith_api::{Cluster, Object, Workload};
use podsmith_control::{Context, Error, Event, InvolvedObject, PodUpdate, UpdateKind};
use serde_json::{Value, json};

use super::desired::Desired;
use super::report::Report;
use crate::base::{claim_name, has_claim};
use crate::claim::{CLAIMS, ClaimDiff, diff, size};
use crate::keys::REQUESTED;
use crate::pod_summary::PodSummary;
use crate::setting::PodField;
use crate::update_request::has_current_digest;

/// Whether the cache shows that each of the pod's claims is as its template has it.
pub fn are_up_to_date(desired: &Desired, pod: &PodSummary, cluster: Cluster<'_>) -> bool {
    overrides(desired, pod).all(|(name, wanted)| {
        let diff = cached(desired.owner.direct(), &name, cluster).map(|claim| diff(&claim, wanted, false));
        diff.is_some_and(|diff| diff.patch.is_null() && diff.blocker.is_none())
    })
}

/// Creates, labels and grows a pod's claims. Returns whether all of them follow the template.
pub async fn follow(
    desired: &Desired,
    pod: &PodSummary,
    report: &mut Report,
    context: &Context,
) -> Result<bool, Error> {
    let (set, mut follows) = (desired.owner.direct(), true);
    let may_lower = has_current_digest(set, &REQUESTED);
    for (name, wanted) in overrides(desired, pod) {
        let known = context.read(|cluster| Ok(cached(set, &name, cluster))).await?;
        let claim = match known.filter(|claim| diff(claim, wanted, may_lower).patch.is_null()) {
            None => context.client().at(CLAIM, set.namespace()).get(&name).await?,
            known => known,
        };
        let outcome = match &claim {
            Some(claim) => change(set, &name, claim, wanted, context).await,
            // The StatefulSet recreates the claims of its own claim templates.
            None if has_claim(set, text(&wanted["metadata"]["name"])) => continue,
            None => create(set, &name, wanted, context).await,
        };
        let blocker = match outcome {
            Err(Error::Api(error)) if error.is_refusal() => Some(error.message),
            other => other?,
        };
        let Some(blocker) = blocker else { continue };
        let message = format!("claim {name} cannot follow template {:?}: {blocker}", desired.name());
        if let Some(claim) = &claim {
            let subject =
                InvolvedObject { resource: CLAIM, name, uid: Object::new(claim).uid().into(), ..set.as_ref().into() };
            report.warn_about(subject, "ClaimCannotFollow", &message);
        }
        report.block("ClaimCannotFollow", message);
        follows = false;
    }
    Ok(follows)
}

/// What [`follow`] would do.
pub async fn plan(desired: &Desired, pod: &PodSummary, context: &Context) -> Result<Vec<PodUpdate>, Error> {
    let (set, mut updates) = (desired.owner.direct(), Vec::new());
    let claims = context.client().at(CLAIM, set.namespace());
    let update = |description| PodUpdate::new(&pod.name, UpdateKind::Claim, description);
    for (name, wanted) in overrides(desired, pod) {
        let Some(claim) = claims.get(&name).await? else {
            let is_added = !has_claim(set, text(&wanted["metadata"]["name"]));
            updates.extend(is_added.then(|| update(format!("create claim {name}"))));
            continue;
        };
        let ClaimDiff { patch, mut blocker } = diff(&claim, wanted, true);
        if let Some(spec) = patch.get("spec") {
            match (claims.dry_run().merge(&name, &json!({"spec": spec})).await, size(&claim).zip(size(&patch))) {
                (Err(error), _) if error.is_refusal() => blocker = Some(error.message),
                (Err(error), _) => return Err(error.into()),
                (Ok(_), Some((from, to))) => {
                    let verb = if to > from { "grow" } else { "lower the request of" };
                    updates.push(update(format!("{verb} claim {name} from {from} to {to}")));
                }
                (Ok(_), None) => updates.push(update(format!("change volumeAttributesClassName of claim {name}"))),
            }
        }
        let hold = |blocker| format!("claim {name} cannot follow template {:?}: {blocker}", desired.name());
        updates.extend(blocker.map(|blocker| PodUpdate::hold(&pod.name, hold(blocker))));
    }
    Ok(updates)
}

/// Takes podsmith's label off every claim, and returns a line for each.
pub async fn unlabel(context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
    let identity =
        |claim: Value| Some([Object::namespace, Object::name].map(|part| part(Object::new(&claim)).to_owned()));
    let mut lines = Vec::new();
    for [namespace, name] in context.client().at(CLAIM, "").list(CLAIMS.erased().selector, identity).await? {
        if !dry_run {
            let patch = json!({"metadata": {"labels": {MANAGED.name: null}}});
            context.client().at(CLAIM, &namespace).merge(&name, &patch).await?;
        }
        lines.push(format!("remove {} of the {} {namespace}/{name}", MANAGED.name, CLAIM.kind));
    }
    Ok(lines)
}

async fn change(
    set: &Workload,
    name: &str,
    claim: &Value,
    wanted: &Value,
    context: &Context,
) -> Result<Option<String>, Error> {
    let ClaimDiff { mut patch, blocker } = diff(claim, wanted, has_current_digest(set, &REQUESTED));
    if patch.is_null() {
        return Ok(blocker);
    }
    let claims = context.client().at(CLAIM, set.namespace());
    // The resourceVersion precondition keeps a size that someone has just raised from being lowered again.
    let mut version = claim["metadata"]["resourceVersion"].clone();
    // Two patches, so that a claim that may not grow is still labelled, and so watched.
    if let Some(metadata) = patch.get_mut("metadata") {
        metadata["resourceVersion"] = version;
        version = claims.merge(name, &json!({"metadata": metadata})).await?["metadata"]["resourceVersion"].take();
    }
    if let Some(spec) = patch.get("spec") {
        claims.merge(name, &json!({"metadata": {"resourceVersion": version}, "spec": spec})).await?;
        let message = match size(&patch) {
            Some(size) => format!("claim {name} now asks for {size}"),
            None => format!("claim {name} has a new volumeAttributesClassName"),
        };
        context.record(set, Event::normal("ClaimUpdated", message)).await;
    }
    Ok(blocker)
}

/// It gets the labels that the StatefulSet gives its own claims, and no owner: podsmith never deletes data.
async fn create(set: &Workload, name: &str, wanted: &Value, context: &Context) -> Result<Option<String>, Error> {
    let mut claim = wanted.clone();
    claim["metadata"]["name"] = name.into();
    claim["metadata"]["labels"][MANAGED.name] = "true".into();
    for (key, value) in pairs(&set.spec()["selector"]["matchLabels"]) {
        claim["metadata"]["labels"][key] = value.clone();
    }
    // The selector may have the label by which Argo CD tracks its objects. It would prune a claim that is not in Git.
    for (key, value) in [("compare-options", "IgnoreExtraneous"), ("sync-options", "Prune=false,Delete=false")] {
        claim["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")] = value.into();
    }
    // The template's own annotations win.
    for (key, value) in pairs(&wanted["metadata"]["annotations"]) {
        claim["metadata"]["annotations"][key] = value.clone();
    }
    context.client().at(CLAIM, set.namespace()).create(&claim).await?;
    context.record(set, Event::normal("ClaimCreated", format!("created claim {name}"))).await;
    Ok(None)
}

/// The name of each claim that the pod's template overrides, with the override.
fn overrides<'g>(desired: &'g Desired, pod: &PodSummary) -> impl Iterator<Item = (String, &'g Value)> + use<'g> {
    desired.template().zip(pod.ordinal).into_iter().flat_map(move |(template, ordinal)| {
        let claims = template.entries(PodField::Claims).iter();
        claims.map(move |claim| (claim_name(text(&claim["metadata"]["name"]), desired.owner.direct(), ordinal), claim))
    })
}

fn cached(set: &Workload, name: &str, cluster: Cluster<'_>) -> Option<Value> {
    Some(cluster.peek(&CLAIMS, set.namespace(), name)?.json())
}
