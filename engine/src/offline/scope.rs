//! Whether podsmith would act on an object, and whether the given objects are enough to tell.

use podsmith_api::cluster::sources::{NAMESPACES, Namespace};
use podsmith_api::json::text;
use podsmith_api::resources::POD;
use podsmith_api::{Cluster, LabelSelector, OwnerKind, Result, WorkloadKind};
use serde_json::Value;

use crate::admission::Chain;

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Where an object stands with respect to the config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// No plugin looks at its kind.
    OtherKind,
    /// podsmith acts in its namespace.
    Inside,
    /// podsmith does not act in its namespace.
    Outside,
    /// Its Namespace was not given, and the config selects namespaces by this label.
    Unknown(String),
}

pub(super) fn of(object: &Value, namespace: &str, chain: &Chain, cluster: Cluster<'_>) -> Result<Scope> {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let has_pods = POD.is(api_version, kind)
        || WorkloadKind::of(api_version, kind).is_some()
        || OwnerKind::find(&chain.config().owner_kinds, api_version, kind).is_some();
    let mut other_kinds = chain.plugins().flat_map(|plugin| &plugin.interest.objects);
    if !has_pods && !other_kinds.any(|other| other.is(api_version, kind)) {
        return Ok(Scope::OtherKind);
    }
    if chain.config().excluded_namespaces().contains(&namespace) {
        return Ok(Scope::Outside);
    }

    let unlabelled = Namespace::unlabelled(namespace);
    let mut label = deciding_labels(&chain.config().namespace_selector, namespace).next();
    if label.is_none() && has_pods && chain.covers(&unlabelled) {
        // If the Namespace was not given, assume that it has no label such as `podsmith.dev/executor`.
        label = chain.plugins().find_map(|plugin| {
            let mut labels = plugin.interest.namespaces.iter().flat_map(|it| deciding_labels(it, namespace));
            labels.find(|label| plugin.interest.keys.iter().all(|key| key.name != label))
        });
    }
    let is_covered = match label {
        None => chain.covers(&unlabelled),
        Some(label) => match cluster.get(&NAMESPACES, "", namespace)? {
            Some(known) => chain.covers(&known),
            None => return Ok(Scope::Unknown(label)),
        },
    };
    Ok(if is_covered { Scope::Inside } else { Scope::Outside })
}

/// The labels that decide whether a selector matches a namespace. There are none if the name alone decides.
fn deciding_labels(selector: &LabelSelector, namespace: &str) -> impl Iterator<Item = String> + use<> {
    let (by_name, others): (Vec<_>, Vec<_>) = selector.requirements().into_iter().partition(|it| it.key == NAME_LABEL);
    let may_match = by_name.iter().all(|requirement| requirement.holds(Some(namespace)));
    others.into_iter().filter(move |_| may_match).map(|requirement| requirement.key)
}
