//! Keeps an instance's claims in line with its template, as far as a claim can change. None is shrunk or deleted.

use podsmith_api::json::{pairs, text};
use podsmith_api::keys::MANAGED;
use podsmith_api::resources::CLAIM;
use podsmith_api::{Cluster, Object, Workload};
use podsmith_control::{Context, Error, Event, InvolvedObject, PodUpdate, UpdateKind};
use serde_json::{Value, json};

use super::goal::Goal;
use super::report::Report;
use crate::base::{claim_name, has_claim};
use crate::claim::{CLAIMS, Gap, gap, size};
use crate::member::Member;
use crate::setting::PodField;

/// Whether the cache shows that each of the pod's claims is as its template has it.
pub fn are_in_line(goal: &Goal, pod: &Member, cluster: Cluster<'_>) -> bool {
    overrides(goal, pod).all(|(name, wanted)| {
        let gap = cached(goal.owner.direct(), &name, cluster).map(|claim| gap(&claim, wanted));
        gap.is_some_and(|gap| gap.patch.is_null() && gap.obstacle.is_none())
    })
}

/// Creates, labels and grows a pod's claims. Returns whether all of them follow the template.
pub async fn follow(goal: &Goal, pod: &Member, report: &mut Report, context: &Context) -> Result<bool, Error> {
    let (set, mut follows) = (goal.owner.direct(), true);
    for (name, wanted) in overrides(goal, pod) {
        let known = context.read(|cluster| Ok(cached(set, &name, cluster))).await?;
        let claim = match known.filter(|claim| gap(claim, wanted).patch.is_null()) {
            None => context.client().at(CLAIM, set.namespace()).get(&name).await?,
            known => known,
        };
        let outcome = match &claim {
            Some(claim) => change(set, &name, claim, wanted, context).await,
            // The StatefulSet makes its own again.
            None if has_claim(set, text(&wanted["metadata"]["name"])) => continue,
            None => create(set, &name, wanted, context).await,
        };
        let obstacle = match outcome {
            Err(Error::Api(error)) if error.is_refusal() => Some(error.message),
            other => other?,
        };
        let Some(obstacle) = obstacle else { continue };
        let message = format!("claim {name} cannot follow template {:?}: {obstacle}", goal.name());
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
pub async fn plan(goal: &Goal, pod: &Member, context: &Context) -> Result<Vec<PodUpdate>, Error> {
    let (set, mut updates) = (goal.owner.direct(), Vec::new());
    let claims = context.client().at(CLAIM, set.namespace());
    let update = |description| PodUpdate::new(&pod.name, UpdateKind::Claim, description);
    for (name, wanted) in overrides(goal, pod) {
        let Some(claim) = claims.get(&name).await? else {
            let is_added = !has_claim(set, text(&wanted["metadata"]["name"]));
            updates.extend(is_added.then(|| update(format!("create claim {name}"))));
            continue;
        };
        let Gap { patch, mut obstacle } = gap(&claim, wanted);
        if let Some(spec) = patch.get("spec") {
            match (claims.dry_run().merge(&name, &json!({"spec": spec})).await, size(&claim).zip(size(&patch))) {
                (Err(error), _) if error.is_refusal() => obstacle = Some(error.message),
                (Err(error), _) => return Err(error.into()),
                (Ok(_), Some((from, to))) => updates.push(update(format!("grow claim {name} from {from} to {to}"))),
                (Ok(_), None) => updates.push(update(format!("change volumeAttributesClassName of claim {name}"))),
            }
        }
        let hold = |obstacle| format!("claim {name} cannot follow template {:?}: {obstacle}", goal.name());
        updates.extend(obstacle.map(|obstacle| PodUpdate::hold(&pod.name, hold(obstacle))));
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
    let Gap { mut patch, obstacle } = gap(claim, wanted);
    if patch.is_null() {
        return Ok(obstacle);
    }
    let claims = context.client().at(CLAIM, set.namespace());
    // The version keeps a size that someone has just raised from being lowered again.
    let mut version = claim["metadata"]["resourceVersion"].clone();
    // Apart, so that a claim that may not grow is still labelled, and so watched.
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
    Ok(obstacle)
}

/// It gets the labels that the StatefulSet gives its own claims, and no owner: podsmith never deletes data.
async fn create(set: &Workload, name: &str, wanted: &Value, context: &Context) -> Result<Option<String>, Error> {
    let mut claim = wanted.clone();
    claim["metadata"]["name"] = name.into();
    claim["metadata"]["labels"][MANAGED.name] = "true".into();
    for (key, value) in pairs(&set.spec()["selector"]["matchLabels"]) {
        claim["metadata"]["labels"][key] = value.clone();
    }
    context.client().at(CLAIM, set.namespace()).create(&claim).await?;
    context.record(set, Event::normal("ClaimCreated", format!("created claim {name}"))).await;
    Ok(None)
}

/// The name of each claim that the pod's template overrides, with the override.
fn overrides<'g>(goal: &'g Goal, pod: &Member) -> impl Iterator<Item = (String, &'g Value)> + use<'g> {
    goal.template().zip(pod.ordinal).into_iter().flat_map(move |(template, ordinal)| {
        let claims = template.entries(PodField::Claims).iter();
        claims.map(move |claim| (claim_name(text(&claim["metadata"]["name"]), goal.owner.direct(), ordinal), claim))
    })
}

fn cached(set: &Workload, name: &str, cluster: Cluster<'_>) -> Option<Value> {
    Some(cluster.peek(&CLAIMS, set.namespace(), name)?.json())
}
