//! Keeps a pod's own `spec.resources` valid once plugins have made its containers request more.

use podsmith_api::{Patch, Pod, Requests, path};

/// Raises each pod-level request that the containers now exceed, which the API server would refuse. Often nobody wrote
/// it: the API server fills it in from the containers before it calls podsmith. Returns a warning for each limit that
/// stands in the way, since a limit is its author's to raise.
pub(super) fn make_room(pod: Pod<'_>, patch: &mut Patch) -> Vec<String> {
    let whole = &pod.spec()["resources"];
    if whole.is_null() {
        return Vec::new();
    }
    let (requests, limits) = (Requests::from_json(&whole["requests"]), Requests::from_json(&whole["limits"]));
    let mut warnings = Vec::new();
    for (resource, needed) in Requests::of_containers(pod).iter() {
        if let Some(limit) = limits.get(resource).filter(|limit| *limit < needed) {
            warnings.push(format!(
                "spec.resources.limits.{resource} is {limit}, but with podsmith's changes the containers request \
                 {needed}, so the pod will be refused; raise it"
            ));
        } else if requests.get(resource).is_some_and(|request| request < needed) {
            patch.set(path!["spec", "resources", "requests", resource.to_owned()], needed.to_string());
        }
    }
    warnings
}
