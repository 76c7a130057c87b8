//! Keeps a pod's own `spec.resources` valid once plugins have made its containers request more.

use podsmith_api::{Patch, Pod, Requests, path};

/// What the containers of a pod with `spec.resources` requested before a change.
pub(super) struct PodResources {
    before: Requests,
}

impl PodResources {
    pub fn of(pod: Pod<'_>) -> Option<Self> {
        pod.spec()["resources"].is_object().then(|| Self { before: Requests::of_containers(pod) })
    }

    /// Raises each pod-level request that is now below the containers' total, since the API server would refuse the
    /// pod. Often the user did not write that request: the API server defaults it from the containers before it calls
    /// podsmith. Limits are the user's to raise, so a limit that is too low only gives a warning.
    pub fn raise_requests(&self, changed: Pod<'_>, patch: &mut Patch) -> Vec<String> {
        let stated = |map| Requests::from_json(&changed.spec()["resources"][map]);
        let (requests, limits, mut warnings) = (stated("requests"), stated("limits"), Vec::new());
        for (resource, needed) in Requests::of_containers(changed).iter() {
            // An amount that was too low already is the author's mistake, and the API server names it.
            let before = self.before.get(resource).unwrap_or_default();
            let exceeded =
                |amounts: &Requests| amounts.get(resource).filter(|amount| (before..needed).contains(amount));
            if let Some(limit) = exceeded(&limits) {
                warnings.push(format!(
                    "spec.resources.limits.{resource} is {limit}, but with podsmith's changes the containers request \
                     {needed}, so the pod will be refused; raise it"
                ));
            } else if exceeded(&requests).is_some() {
                patch.set(path!["spec", "resources", "requests", resource.to_owned()], needed.to_string());
            }
        }
        warnings
    }
}
