//! Holds a counted pod back from the scheduler until the leader has confirmed its template.

use podsmith_api::json::{items, text};
use podsmith_api::{Patch, Pod, path};
use serde_json::{Value, json};

use crate::keys::{GATE, GATED};
use crate::overlay::Overlay;
use crate::setting::PodField;

const REQUIRED_AFFINITY: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Gates a pod. `overlay` is the template that the same patch gives it.
pub fn add(pod: Pod<'_>, overlay: Option<&Overlay>, patch: &mut Patch) {
    patch.add(path!["spec", "schedulingGates"], "name", json!({"name": GATE}));
    patch.set_key(&GATED, "true");
    replace_node_name(pod, overlay, patch);
}

/// The API server refuses a gate beside `nodeName`, so the name becomes a required node affinity. The leader binds the
/// pod to that node when it removes the gate.
pub fn replace_node_name(pod: Pod<'_>, overlay: Option<&Overlay>, patch: &mut Patch) {
    let given = |field| overlay.and_then(|overlay| overlay.get(field));
    let node = text(given(PodField::NodeName).unwrap_or(&pod.spec()["nodeName"]));
    if node.is_empty() {
        return;
    }
    let affinity = given(PodField::Affinity).filter(|affinity| !affinity["nodeAffinity"].is_null());
    let mut terms = required_terms(affinity.unwrap_or(&pod.spec()["affinity"])).to_vec();
    if terms.is_empty() {
        terms.push(json!({}));
    }
    for term in terms.iter_mut().filter(|term| term.is_object()) {
        term["matchFields"] = items(&term["matchFields"]).iter().cloned().chain([requirement(node)]).collect();
    }
    patch.remove(path!["spec", "nodeName"]);
    patch.set(path!["spec", "affinity", "nodeAffinity", REQUIRED_AFFINITY, "nodeSelectorTerms"], terms);
}

/// Whether [`replace_node_name`] has tied the pod to this node.
pub fn requires_node(pod: Pod<'_>, node: &str) -> bool {
    let first = required_terms(&pod.spec()["affinity"]).first();
    first.is_some_and(|term| items(&term["matchFields"]).contains(&requirement(node)))
}

fn required_terms(affinity: &Value) -> &[Value] {
    items(&affinity["nodeAffinity"][REQUIRED_AFFINITY]["nodeSelectorTerms"])
}

fn requirement(node: &str) -> Value {
    json!({"key": "metadata.name", "operator": "In", "values": [node]})
}
