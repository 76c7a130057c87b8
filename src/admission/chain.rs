//! The enabled plugins of one config.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use podsmith_api::cluster;
use podsmith_api::cluster::sources::{NAMESPACES, Namespace};
use podsmith_api::keys::{PREFIX, REQUIRED};
use podsmith_api::{
    Call, Cluster, Error, Key, Object, Owner, Pod, PodRequest, Preview, Reach, Resource, Result, Shape, Watch, Workload,
};
use serde_json::Value;

use super::keys::{self, Keys};
use super::plugins::{Pass, Subject, guarded};
use crate::cluster::rights::core_interest;
use crate::config::{Config, Configured, Mode};

/// The enabled plugins, in order.
pub struct Chain {
    config: Arc<Config>,
    links: Vec<Link>,
    reads_namespaces: bool,
    pub(super) keys: Keys,
}

/// An enabled plugin.
pub(crate) struct Link {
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
    pub(crate) fn with_blocked(config: Arc<Config>, blocked: &BTreeMap<&'static str, String>) -> Self {
        let link =
            |plugin: &Configured| Link { configured: plugin.clone(), blocked: blocked.get(plugin.name).cloned() };
        let links = config.plugins.iter().filter(|plugin| plugin.enabled).map(link).collect();
        let mut chain = Self { keys: Keys::of(&config), config, links, reads_namespaces: false };
        chain.reads_namespaces = chain.watches().iter().any(|watch| watch.source == NAMESPACES.erased());
        chain
    }

    /// The config.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    pub(crate) fn links(&self) -> std::slice::Iter<'_, Link> {
        self.links.iter()
    }

    /// What has to be watched.
    pub(crate) fn watches(&self) -> Vec<Watch> {
        let mut watches = core_interest(&self.config).watches;
        for watch in self.working().flat_map(|link| &link.interest.watches) {
            if !watches.contains(watch) {
                watches.push(watch.clone());
            }
        }
        watches
    }

    /// Whether podsmith acts in a namespace.
    pub(crate) fn covers(&self, namespace: &Namespace) -> bool {
        !self.config.excluded_namespaces().contains(&namespace.name.as_str())
            && self.config.namespace_selector.matches(|key| namespace.label(key))
    }

    pub(super) fn reads_namespaces(&self) -> bool {
        self.reads_namespaces
    }

    /// Whether a workload asks for a plugin that enforces, and so belongs in the caches.
    pub(crate) fn concerns(&self, workload: &Workload) -> bool {
        let is_required = workload.template().get(&REQUIRED).is_some();
        self.links().any(|link| link.enforces() && (is_required || link.is_asked_by_workload(workload)))
    }

    /// Whether any plugin's interest could cover a pod that has no key of podsmith's, and whose spec is still text.
    pub(super) fn may_concern(&self, pod: Pod<'_>, spec: &str, call: Call<'_>) -> Result<bool> {
        if self.links().flat_map(|link| &link.interest.asks).any(|ask| ask.may_hold(*pod, spec)) {
            return Ok(true);
        }
        for link in self.links() {
            if link.selects_namespace(call)? {
                return Ok(true);
            }
        }
        Ok(call.cluster.has_cached_owner(call.namespace, pod))
    }

    /// The objects of a workload that must not be created without an enforcing plugin, by the start of their names.
    pub(crate) fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        self.links().filter(|link| link.enforces()).flat_map(|link| link.required_objects(workload)).collect()
    }

    /// The plugins that would decide otherwise today for a running pod that they have changed.
    pub(crate) fn outdating(&self, pod: Pod<'_>, cluster: Cluster<'_>) -> Result<Vec<&Link>> {
        let request = PodRequest::new(pod, Call::new(pod.namespace(), true, cluster), None);
        let mut links = Vec::new();
        for link in self.working() {
            match guarded(link, || link.plugin.is_outdated(&request)) {
                Ok(true) => links.push(link),
                Err(miss @ Error::Miss(_)) => return Err(miss),
                // Running the chain over the pod reports the same error.
                Ok(false) | Err(_) => {}
            }
        }
        Ok(links)
    }

    /// This chain with no plugin in audit mode.
    pub(crate) fn enforcing_all(&self) -> Self {
        let mut config = Config::clone(&self.config);
        config.plugins.iter_mut().for_each(|plugin| plugin.mode = Mode::Enforce);
        Self::new(Arc::new(config))
    }

    fn working(&self) -> impl Iterator<Item = &Link> {
        self.links().filter(|link| link.blocked.is_none())
    }

    /// The shapes of an owner's pods, as the first of `links` that makes them differ gives them.
    pub(super) fn shapes_by(&self, owner: &Owner, consulted: impl Fn(&Link) -> bool) -> Result<Vec<Shape>> {
        for link in self.working().filter(|link| consulted(link)) {
            if let Some(shapes) = link.plugin.shapes(owner)? {
                return Ok(shapes);
            }
        }
        Ok(vec![Shape { position: 0, count: owner.direct().pod_count() }])
    }
}

impl cluster::Chain for Chain {
    fn gang(&self, request: &PodRequest<'_>) -> Result<Option<String>> {
        let mut gangs = self.working().filter(|link| link.enforces()).map(|link| link.plugin.gang(request));
        gangs.find_map(Result::transpose).transpose()
    }

    fn shapes(&self, owner: &Owner) -> Result<Vec<Shape>> {
        self.shapes_by(owner, |link| link.enforces())
    }

    fn preview(&self, owner: &Owner, position: u32, cluster: Cluster<'_>) -> Result<Value> {
        let mut pass = Pass::new(owner.unmutated_pod(position), false);
        let call = Call::new(owner.direct().namespace(), true, cluster);
        pass.run(self, Subject::Pod(Some(Preview { owner, position })), call)?;
        Error::unless_empty(pass.verdict.refusals)?;
        Ok(pass.object)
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

impl Link {
    /// Whether an object, whose pod or template is `pod`, visibly asks for the plugin.
    pub(super) fn is_asked_by(&self, object: Object<'_>, pod: Pod<'_>) -> bool {
        let asks = |key: &Key| key.reach != Reach::Mark && key.name.starts_with(PREFIX) && object.get(key).is_some();
        self.interest.keys.iter().any(asks) || self.interest.asks.iter().any(|ask| ask.holds(object, pod))
    }

    /// Whether every pod in the request's namespace asks for the plugin.
    pub(super) fn selects_namespace(&self, call: Call<'_>) -> Result<bool> {
        if self.interest.namespaces.is_empty() {
            return Ok(false);
        }
        let namespace = call.cluster.namespace(call.namespace)?;
        Ok(self.interest.namespaces.iter().any(|selector| selector.matches(|key| namespace.label(key))))
    }

    pub(crate) fn is_asked_by_workload(&self, workload: &Workload) -> bool {
        keys::holders(workload).any(|(_, holder)| self.is_asked_by(holder, workload.template()))
    }

    pub(super) fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        guarded(self, || Ok(self.plugin.required_objects(workload))).unwrap_or_default()
    }

    pub(super) fn sees(&self, subject: Subject<'_>) -> bool {
        match subject {
            Subject::Pod(_) => true,
            Subject::Other { api_version, kind } => self.interest.objects.iter().any(|seen| seen.is(api_version, kind)),
        }
    }
}

impl Deref for Link {
    type Target = Configured;

    fn deref(&self) -> &Configured {
        &self.configured
    }
}
