//! The enabled plugins of one config, and what they declare.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use podsmith_api::cluster::sources::{NAMESPACES, Namespace};
use podsmith_api::keys::{PREFIX, REQUIRED};
use podsmith_api::{
    Cluster, Error, Key, Object, Owner, OwnerKind, Pod, PodRequest, PodSet, Preview, Reach, RequestContext, Resource,
    Result, Watch, Workload,
};

use super::keys::{KnownKeys, key_locations};
use crate::config::{Config, ConfiguredPlugin};

/// The enabled plugins, in the order in which they run.
pub struct ActivePlugins {
    config: Arc<Config>,
    plugins: Vec<ActivePlugin>,
    reads_namespaces: bool,
    pub(super) keys: KnownKeys,
}

/// An enabled plugin.
pub struct ActivePlugin {
    configured: ConfiguredPlugin,
    /// Why it cannot work. Objects that ask for it are then denied, and other objects skip it.
    pub blocked: Option<String>,
}

/// The kind of object that plugins are run on.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Pod(Option<Preview<'a>>),
    Other { api_version: &'a str, kind: &'a str },
}

impl ActivePlugins {
    pub(super) fn new(config: Arc<Config>, blocked: &BTreeMap<&'static str, String>) -> Self {
        let activate = |plugin: &ConfiguredPlugin| ActivePlugin {
            configured: plugin.clone(),
            blocked: blocked.get(plugin.name).cloned(),
        };
        let plugins = config.plugins.iter().filter(|plugin| plugin.enabled).map(activate).collect();
        let mut active = Self { keys: KnownKeys::of(&config), config, plugins, reads_namespaces: false };
        active.reads_namespaces = active.watches().iter().any(|watch| watch.source == NAMESPACES.erased());
        active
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
        for watch in self.unblocked().flat_map(|plugin| &plugin.interest.watches) {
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

    /// Whether any plugin could apply to a pod that has no podsmith key. It does not parse `spec`.
    pub(super) fn may_apply_to(&self, pod: Pod<'_>, spec: &str, context: RequestContext<'_>) -> Result<bool> {
        if self.plugins().flat_map(|plugin| &plugin.interest.triggers).any(|trigger| trigger.may_hold(*pod, spec)) {
            return Ok(true);
        }
        for plugin in self.plugins() {
            if plugin.selects_namespace(context)? {
                return Ok(true);
            }
        }
        Ok(context.cluster.has_cached_owner(context.namespace, pod)
            || OwnerKind::of_pod(&self.config.owner_kinds, pod).is_some())
    }

    /// The [required objects](podsmith_api::Plugin::required_objects) of a workload, over all enforcing plugins.
    pub fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        self.plugins().filter(|plugin| plugin.enforces()).flat_map(|plugin| plugin.required_objects(workload)).collect()
    }

    /// The plugins for which a running pod [is outdated](podsmith_api::Plugin::is_outdated).
    pub fn outdating(&self, pod: Pod<'_>, cluster: Cluster<'_>) -> Result<Vec<&ActivePlugin>> {
        let request = PodRequest::new(pod, RequestContext::new(pod.namespace(), true, cluster), None);
        let mut plugins = Vec::new();
        for plugin in self.unblocked() {
            match catch_panic(plugin, || plugin.implementation.is_outdated(&request)) {
                Ok(true) => plugins.push(plugin),
                Err(miss @ Error::Miss(_)) => return Err(miss),
                // An error is not lost: the caller also runs the chain over the pod, which reports it.
                Ok(false) | Err(_) => {}
            }
        }
        Ok(plugins)
    }

    pub(super) fn unblocked(&self) -> impl Iterator<Item = &ActivePlugin> {
        self.plugins().filter(|plugin| plugin.blocked.is_none())
    }

    /// An owner's pod sets, from the first plugin that `filter` accepts and that makes the pods differ.
    pub(super) fn pod_sets_by(&self, owner: &Owner, filter: impl Fn(&ActivePlugin) -> bool) -> Result<Vec<PodSet>> {
        for plugin in self.unblocked().filter(|plugin| filter(plugin)) {
            if let Some(pod_sets) = plugin.implementation.pod_sets(owner)? {
                return Ok(pod_sets);
            }
        }
        Ok(vec![PodSet { position: 0, count: owner.direct().pod_count() }])
    }
}

impl ActivePlugin {
    /// Whether an object, whose pod or template is `pod`, has a key or trigger that asks for the plugin.
    pub(super) fn is_asked_by(&self, object: Object<'_>, pod: Pod<'_>) -> bool {
        let is_set = |key: &Key| key.reach != Reach::Mark && key.name.starts_with(PREFIX) && object.get(key).is_some();
        self.interest.keys.iter().any(is_set) || self.interest.triggers.iter().any(|trigger| trigger.holds(object, pod))
    }

    /// Whether every pod in the request's namespace asks for the plugin.
    pub(super) fn selects_namespace(&self, context: RequestContext<'_>) -> Result<bool> {
        if self.interest.namespaces.is_empty() {
            return Ok(false);
        }
        let namespace = context.cluster.namespace(context.namespace)?;
        Ok(self.interest.namespaces.iter().any(|selector| selector.matches(|key| namespace.label(key))))
    }

    /// Whether a workload, or its pod template, has a key or trigger that asks for the plugin.
    pub fn is_asked_by_workload(&self, workload: &Workload) -> bool {
        key_locations(workload).any(|(_, part)| self.is_asked_by(part, workload.template()))
    }

    pub(super) fn required_objects(&self, workload: &Workload) -> Vec<(Resource, String)> {
        catch_panic(self, || Ok(self.implementation.required_objects(workload))).unwrap_or_default()
    }

    pub(super) fn handles(&self, subject: Subject<'_>) -> bool {
        match subject {
            Subject::Pod(_) => true,
            Subject::Other { api_version, kind } => self.interest.objects.iter().any(|seen| seen.is(api_version, kind)),
        }
    }
}

impl Deref for ActivePlugin {
    type Target = ConfiguredPlugin;

    fn deref(&self) -> &ConfiguredPlugin {
        &self.configured
    }
}

/// Calls a plugin. A panic fails this request only.
pub(super) fn catch_panic<T>(plugin: &ActivePlugin, call: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Err(Error::Failed(cause))) => Err(Error::Failed(format!("the {} plugin failed: {cause}", plugin.name))),
        Ok(answer) => answer,
        Err(_) => Err(Error::Failed(format!("the {} plugin panicked; podsmith's log has the cause", plugin.name))),
    }
}
