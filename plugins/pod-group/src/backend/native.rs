//! Kubernetes' own PodGroup, 1.36 and later.

use podsmith_api::{Key, Patch, Pod, Resource, Source, path};
use serde_json::{Value, json};

use super::{Backend, DefaultScheduler, Group, GroupApi, GroupSpec, MADE_BY_PODSMITH, Resizing};

/// Kubernetes 1.37.
static V1_BETA1: ApiVersion = ApiVersion::new("v1beta1", Resizing::Free);
static V1_ALPHA3: ApiVersion = ApiVersion::new("v1alpha3", Resizing::Free);
/// Kubernetes 1.36.
static V1_ALPHA2: ApiVersion = ApiVersion::new("v1alpha2", Resizing::Never);
static VERSIONS: [&dyn GroupApi; 3] = [&&V1_BETA1, &&V1_ALPHA3, &&V1_ALPHA2];

pub struct Native;

impl Backend for Native {
    fn name(&self) -> &'static str {
        "native"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "default-scheduler", opt_in: true }
    }

    fn group_key(&self) -> Option<Key> {
        None
    }

    fn group_of<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        pod.spec()["schedulingGroup"]["podGroupName"].as_str()
    }

    fn join(&self, group: &str, patch: &mut Patch) {
        patch.set(path!["spec", "schedulingGroup", "podGroupName"], group);
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        &VERSIONS
    }
}

struct ApiVersion {
    source: Source<Group>,
    resizing: Resizing,
}

impl ApiVersion {
    const fn new(version: &'static str, resizing: Resizing) -> Self {
        let resource = Resource::namespaced("scheduling.k8s.io", version, "PodGroup", "podgroups");
        Self { source: Source::labelled(resource, MADE_BY_PODSMITH), resizing }
    }
}

impl GroupApi for &'static ApiVersion {
    fn source(&self) -> &'static Source<Group> {
        &self.source
    }

    fn render(&self, spec: &GroupSpec) -> Value {
        json!({"schedulingPolicy": {"gang": {"minCount": spec.minimum}}})
    }

    fn minimum(&self, group: &Group) -> u32 {
        group.count_at("/schedulingPolicy/gang/minCount")
    }

    fn resizing(&self) -> Resizing {
        self.resizing
    }
}
