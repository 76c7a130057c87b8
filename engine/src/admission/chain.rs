//! The chain: the enabled plugins, and what one plugin may ask about all of them, such as a preview of a pod.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use podsmith_api::{
    Cluster, Error, Owner, OwnerKind, Pod, PodRequest, PodSet, Preview, RequestContext, Result, cluster,
};
use serde_json::Value;

use super::plugins::{ActivePlugins, Subject};
use super::state::AdmissionState;
use crate::config::{Config, Mode};

/// The enabled plugins of one config. It has all of [`ActivePlugins`]' methods too.
pub struct Chain(ActivePlugins);

impl Chain {
    /// The chain that a config describes.
    pub fn new(config: Arc<Config>) -> Self {
        Self::with_blocked(config, &BTreeMap::new())
    }

    /// `blocked` says, by plugin name, why a plugin cannot work.
    pub fn with_blocked(config: Arc<Config>, blocked: &BTreeMap<&'static str, String>) -> Self {
        Self(ActivePlugins::new(config, blocked))
    }

    /// A copy of this chain in which the plugins in audit mode enforce too.
    pub fn enforcing_all(&self) -> Self {
        let mut config = Config::clone(self.config());
        config.plugins.iter_mut().for_each(|plugin| plugin.mode = Mode::Enforce);
        Self::new(Arc::new(config))
    }
}

impl Deref for Chain {
    type Target = ActivePlugins;

    fn deref(&self) -> &ActivePlugins {
        &self.0
    }
}

impl cluster::Chain for Chain {
    fn gang(
        &self,
        namespace: &str,
        pod: Pod<'_>,
        preview: Option<Preview<'_>>,
        cluster: Cluster<'_>,
    ) -> Result<Option<String>> {
        let request = &PodRequest::new(pod, RequestContext::new(namespace, true, cluster), preview);
        let mut gangs =
            self.unblocked().filter(|plugin| plugin.enforces()).map(|plugin| plugin.implementation.gang(request));
        gangs.find_map(Result::transpose).transpose()
    }

    fn pod_sets(&self, owner: &Owner) -> Result<Vec<PodSet>> {
        self.pod_sets_by(owner, |plugin| plugin.enforces())
    }

    fn preview(&self, owner: &Owner, position: u32, cluster: Cluster<'_>) -> Result<Value> {
        let mut state = AdmissionState::new(owner.unmutated_pod(position), false);
        let context = RequestContext::new(owner.direct().namespace(), true, cluster);
        state.run(self, Subject::Pod(Some(Preview { owner, position })), context)?;
        state.decision.finish();
        Error::unless_empty(state.decision.refusals)?;
        Ok(state.object)
    }

    fn owner_kinds(&self) -> &[OwnerKind] {
        &self.config().owner_kinds
    }

    fn acts_in(&self, namespace: &str, cluster: Cluster<'_>) -> Result<bool> {
        let selector = &self.config().namespace_selector;
        if self.config().excluded_namespaces().contains(&namespace) {
            return Ok(false);
        }
        if selector.is_empty() {
            return Ok(true);
        }
        let namespace = cluster.namespace(namespace)?;
        Ok(selector.matches(|key| namespace.label(key)))
    }
}
