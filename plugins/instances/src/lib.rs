//! Gives chosen replicas of a workload their own image, size or placement.
//!
//! `list` parses the annotation into templates, each a set of `setting`s, and works out which pod gets which. `overlay`
//! merges a template over the pod template that is its `base`. `admission` chooses a new pod's template, applies it and
//! leaves a `record` on the pod, from which the `controller` can tell what an edit of the list means for a running pod.

mod admission;
mod base;
mod claim;
mod controller;
mod fallback_state;
mod keys;
mod list;
mod overlay;
mod pod_summary;
mod rank;
mod record;
mod setting;
mod update_request;

use podsmith_api::resources::{CLAIM, STORAGE_CLASS};
use podsmith_api::{
    Definition, Environment, Interest, ObjectRequest, Owner, Plugin, PodRequest, PodSet, Refusal, Reply, Resource,
    Result, Workload, WorkloadRequest,
};

pub use controller::Reconciler;

/// The plugin's config. It has no settings of its own.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {}

/// The plugin.
pub struct Instances {
    /// The image of probe pods.
    image: String,
    lists: list::ListCache,
    expectations: admission::Expectations,
}

impl Definition for Instances {
    const NAME: &'static str = "instances";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Config;

    fn new(_: Config, environment: &Environment) -> Result<Self, Refusal> {
        Ok(Self { image: environment.image.clone(), lists: Default::default(), expectations: Default::default() })
    }
}

impl Plugin for Instances {
    fn interest(&self) -> Interest {
        let admission = Interest::default().keys(keys::ALL).objects(CLAIM).watch(&pod_summary::PODS);
        let admission = admission.rbac_rule(base::CONTROLLER_REVISION, &["get"]).rbac_rule(STORAGE_CLASS, &["get"]);
        controller::interest(admission.gate(keys::GATE, keys::GATED).status_keys(keys::WRITTEN_ON_WORKLOADS))
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::mutate_pod(self, request, reply)
    }

    fn check_workload(&self, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::check_workload(self, request, reply)
    }

    fn mutate_object(&self, request: &ObjectRequest<'_>, reply: &mut Reply) -> Result<()> {
        if request.kind == CLAIM.kind { admission::claim::mutate_claim(self, request, reply) } else { Ok(()) }
    }

    fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        admission::claim::overridden(self, workload).into_iter().map(|prefix| (CLAIM, prefix)).collect()
    }

    fn pod_sets(&self, owner: &Owner) -> Result<Option<Vec<PodSet>>> {
        let Some(text) = owner.intent(&keys::INSTANCES).filter(|_| !rank::has_ranked_pods(owner.direct())) else {
            return Ok(None);
        };
        Ok(Some(self.lists.get(text)?.for_owner(owner).pod_sets(owner.direct().pod_count())))
    }
}
