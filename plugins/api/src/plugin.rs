//! The two traits that a plugin implements.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    Interest, Key, Object, ObjectRequest, Owner, Pod, PodRequest, PodSet, Refusal, Reply, Resource, Result, Workload,
    WorkloadRequest,
};

/// How a plugin is named, configured and built.
pub trait Definition: Plugin + Sized {
    /// Its key under `plugins` in the config, and its name in `podsmith.dev/mutated-by`.
    const NAME: &'static str;
    /// Whether it runs when the config does not name it.
    const ENABLED_BY_DEFAULT: bool = false;

    /// Its section of the config, without `enabled` and `mode`. It has to decode from an empty map, and should deny
    /// unknown fields. Its doc comments become the schema's descriptions.
    type Config: DeserializeOwned + JsonSchema;

    /// Checks the config and builds the plugin, which lives until its section changes.
    ///
    /// # Errors
    /// A mistake in the config, with the field given from the section's root.
    fn new(config: Self::Config, environment: &Environment) -> Result<Self, Refusal>;
}

/// Where podsmith itself runs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Environment {
    /// podsmith's own namespace.
    pub namespace: String,
    /// podsmith's own image.
    pub image: String,
}

impl Environment {
    /// From podsmith's namespace and image.
    pub fn new(namespace: impl Into<String>, image: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), image: image.into() }
    }
}

/// A plugin of the admission chain.
///
/// Any method may be called again for the same request after it returned a [`Miss`](crate::Miss), so read the
/// cluster before changing any state of the plugin's own.
pub trait Plugin: std::any::Any + Send + Sync {
    /// What it handles, reads and needs. It is called once, when the plugin is built.
    fn interest(&self) -> Interest;

    /// Changes a pod that is being created. Given its own result again, it has to change nothing.
    ///
    /// The core also calls this on a preview of each workload's pods, so that refusals and warnings reach
    /// `kubectl apply`.
    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()>;

    /// Checks a workload as a whole when it is created or updated, for mistakes that a single pod does not show. It is
    /// not called for a Deployment's ReplicaSet or a CronJob's Job.
    ///
    /// On an update, a refusal that the old object would get too becomes a warning. The patch may touch only the
    /// workload's own labels and annotations.
    fn check_workload(&self, _request: &WorkloadRequest<'_>, _reply: &mut Reply) -> Result<()> {
        Ok(())
    }

    /// Changes an object of a kind in [`Interest::objects`] that is being created.
    fn mutate_object(&self, _request: &ObjectRequest<'_>, _reply: &mut Reply) -> Result<()> {
        Ok(())
    }

    /// Warns, in `podsmith mutate`, about a manifest that admission never sees but that the plugin's controller reads.
    fn lint_manifest(&self, _manifest: Object<'_>) -> Option<String> {
        None
    }

    /// The objects that Kubernetes creates for this workload and that must not be created while podsmith is down, such
    /// as a StatefulSet's claims. Each is a kind in [`Interest::objects`], and the name without its `-<ordinal>`.
    fn required_objects(&self, _workload: &Workload) -> Vec<(Resource, String)> {
        Vec::new()
    }

    /// Whether a running pod was mutated under an earlier config, so that its replacement would differ although
    /// [`mutate_pod`](Self::mutate_pod) leaves it unchanged. `podsmith status` and `podsmith sync` call this.
    fn is_outdated(&self, _request: &PodRequest<'_>) -> Result<bool> {
        Ok(false)
    }

    /// The labels and annotations to remove together with the plugin's scheduling gate, when the plugin no longer acts
    /// on a gated pod and they would keep the pod from being scheduled.
    fn released_with_gate(&self, _pod: Pod<'_>) -> Vec<Key> {
        Vec::new()
    }

    /// For a plugin that makes an owner's pods differ: one [`PodSet`] for each kind of pod that it will give.
    fn pod_sets(&self, _owner: &Owner) -> Result<Option<Vec<PodSet>>> {
        Ok(None)
    }

    /// For a plugin that gang-schedules: a name that identifies the pod's gang. `None` if the pod is in no gang, or is
    /// alone in one that has no name yet.
    fn gang(&self, _request: &PodRequest<'_>) -> Result<Option<String>> {
        Ok(None)
    }
}
