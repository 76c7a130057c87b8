//! The enabled plugins of one config.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use podsmith_api::cluster;
use podsmith_api::cluster::sources::{NAMESPACES, Namespace};
use podsmith_api::keys::{PREFIX, REQUIRED};
use podsmith_api::{
    Cluster, Error, Key, Object, Owner, Pod, PodRequest, PodSet, Preview, Reach, RequestContext, Resource, Result,
    Watch, Workload,
};
use serde_json::Value;

use super::keys::{self, Keys};
use super::state::{AdmissionState, Subject, catch_panic};
use crate::config::{Config, Configured, Mode};

/// The enabled plugins, in order.
pub struct Chain {
    config: Arc<Config>,
    plugins: Vec<ActivePlugin>,
    reads_namespaces: bool,
    pub(super) keys: Keys,
}

/// An enabled plugin.
pub struct ActivePlugin {
    configured: Configured,
    /// Why it cannot work. It then fails the objects that ask for it, and stays out of the way of the others.
    pub blocked: Option<String>,
}

impl Chain {
    /// The chain that a config describes.
    pub fn new(config: Arc<Config>) -> Self {
        Self::with_blocked(config, &BTreeMap::new())
    }

    /// `blocked` says, by plugin name, why a plugin cannot work.
    pub fn with_blocked(config: Arc<Config>, blocked: &BTreeMap<&'static str, String>) -> Self {
        let activate = |plugin: &Configured| ActivePlugin {
            configured: plugin.clone(),
            blocked: blocked.get(plugin.name).cloned(),
        };
        let plugins = config.plugins.iter().filter(|plugin| plugin.enabled).map(activate).collect();
        let mut chain = Self { keys: Keys::of(&config), config, plugins, reads_namespaces: false };
        chain.reads_namespaces = chain.watches().iter().any(|watch| watch.source == NAMESPACES.erased());
        chain
    }

    /// The config.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// The enabled plugins, in order.
    pub fn plugins(&self) -> std::slice::Iter<'_, ActivePlugin> {
        self.plugins.iter()
    }

    /// What has to be watched.
    pub fn watches(&self) -> Vec<Watch> {
        let mut watches = self.config.core_interest().watches;
        for watch in self.working().flat_map(|plugin| &plugin.interest.watches) {
            if !watches.contains(watch) {
                watches.push(watch.clone());
            }
        }
        watches
    }

    /// Whether podsmith acts in a namespace.
    pub fn covers(&self, namespace: &Namespace) -> bool {
        !self.config.excluded_namespaces().contains(&namespace.name.as_str())
            && self.config.namespace_selector.matches(|key| namespace.label(key))
    }

    pub(super) fn reads_namespaces(&self) -> bool {
        self.reads_namespaces
    }

    /// Whether a workload asks for a plugin that enforces, and so belongs in the caches.
    pub fn concerns(&self, workload: &Workload) -> bool {
        let is_required = workload.template().get(&REQUIRED).is_some();
        self.plugins().any(|plugin| plugin.enforces() && (is_required || plugin.is_asked_by_workload(workload)))
    }

    /// Whether any plugin's interest could cover a pod that has no key of podsmith's, and whose spec is still text.
    pub(super) fn may_concern(&self, pod: Pod<'_>, spec: &str, context: RequestContext<'_>) -> Result<bool> {
        if self.plugins().flat_map(|plugin| &plugin.interest.triggers).any(|trigger| trigger.may_hold(*pod, spec)) {
            return Ok(true);
        }
        for plugin in self.plugins() {
            if plugin.selects_namespace(context)? {
                return Ok(true);
            }
        }
        Ok(context.cluster.has_cached_owner(context.namespace, pod))
    }

    /// The objects of a workload that must not be created without an enforcing plugin, by the start of their names.
    pub fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        self.plugins().filter(|plugin| plugin.enforces()).flat_map(|plugin| plugin.required_objects(workload)).collect()
    }

    /// The plugins that would decide otherwise today for a running pod that they have changed.
    pub fn outdating(&self, pod: Pod<'_>, cluster: Cluster<'_>) -> Result<Vec<&ActivePlugin>> {
        let request = PodRequest::new(pod, RequestContext::new(pod.namespace(), true, cluster), None);
        let mut plugins = Vec::new();
        for plugin in self.working() {
            match catch_panic(plugin, || plugin.implementation.is_outdated(&request)) {
                Ok(true) => plugins.push(plugin),
                Err(miss @ Error::Miss(_)) => return Err(miss),
                // Running the chain over the pod reports the same error.
                Ok(false) | Err(_) => {}
            }
        }
        Ok(plugins)
    }

    /// This chain with no plugin in audit mode.
    pub fn enforcing_all(&self) -> Self {
        let mut config = Config::clone(&self.config);
        config.plugins.iter_mut().for_each(|plugin| plugin.mode = Mode::Enforce);
        Self::new(Arc::new(config))
    }

    fn working(&self) -> impl Iterator<Item = &ActivePlugin> {
        self.plugins().filter(|plugin| plugin.blocked.is_none())
    }

    /// The shapes of an owner's pods, as the first of `plugins` that makes them differ gives them.
    pub(super) fn pod_sets_by(&self, owner: &Owner, consulted: impl Fn(&ActivePlugin) -> bool) -> Result<Vec<PodSet>> {
        for plugin in self.working().filter(|plugin| consulted(plugin)) {
            if let Some(pod_sets) = plugin.implementation.pod_sets(owner)? {
                return Ok(pod_sets);
            }
        }
        Ok(vec![PodSet { position: 0, count: owner.direct().pod_count() }])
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
            self.working().filter(|plugin| plugin.enforces()).map(|plugin| plugin.implementation.gang(request));
        gangs.find_map(Result::transpose).transpose()
    }

    fn pod_sets(&self, owner: &Owner) -> Result<Vec<PodSet>> {
        self.pod_sets_by(owner, |plugin| plugin.enforces())
    }

    fn preview(&self, owner: &Owner, position: u32, cluster: Cluster<'_>) -> Result<Value> {
        let mut state = AdmissionState::new(owner.unmutated_pod(position), false);
        let context = RequestContext::new(owner.direct().namespace(), true, cluster);
        state.run(self, Subject::Pod(Some(Preview { owner, position })), context)?;
        Error::unless_empty(state.decision.refusals)?;
        Ok(state.object)
    }

    fn acts_in(&self, namespace: &str, cluster: Cluster<'_>) -> Result<bool> {
        let selector = &self.config.namespace_selector;
        if self.config.excluded_namespaces().contains(&namespace) {
            return Ok(false);
        }
        if selector.is_empty() {
            return Ok(true);
        }
        let namespace = cluster.namespace(namespace)?;
        Ok(selector.matches(|key| namespace.label(key)))
    }
}

impl ActivePlugin {
    /// Whether an object, whose pod or template is `pod`, visibly asks for the plugin.
    pub(super) fn is_asked_by(&self, object: Object<'_>, pod: Pod<'_>) -> bool {
        let triggers =
            |key: &Key| key.reach != Reach::Mark && key.name.starts_with(PREFIX) && object.get(key).is_some();
        self.interest.keys.iter().any(triggers)
            || self.interest.triggers.iter().any(|trigger| trigger.holds(object, pod))
    }

    /// Whether every pod in the request's namespace asks for the plugin.
    pub(super) fn selects_namespace(&self, context: RequestContext<'_>) -> Result<bool> {
        if self.interest.namespaces.is_empty() {
            return Ok(false);
        }
        let namespace = context.cluster.namespace(context.namespace)?;
        Ok(self.interest.namespaces.iter().any(|selector| selector.matches(|key| namespace.label(key))))
    }

    /// Whether a workload, or its pod template, visibly asks for the plugin.
    pub fn is_asked_by_workload(&self, workload: &Workload) -> bool {
        keys::holders(workload).any(|(_, holder)| self.is_asked_by(holder, workload.template()))
    }

    pub(super) fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        catch_panic(self, || Ok(self.implementation.required_objects(workload))).unwrap_or_default()
    }

    pub(super) fn sees(&self, subject: Subject<'_>) -> bool {
        match subject {
            Subject::Pod(_) => true,
            Subject::Other { api_version, kind } => self.interest.objects.iter().any(|seen| seen.is(api_version, kind)),
        }
    }
}

impl Deref for ActivePlugin {
    type Target = Configured;

    fn deref(&self) -> &Configured {
        &self.configured
    }
}
