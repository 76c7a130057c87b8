//! What a plugin declares. podsmith derives its webhook registration, its caches and its RBAC rules from this.

use crate::object::DEFAULT_SCHEDULER;
use crate::{AnySource, Cached, Key, LabelSelector, Object, Place, Pod, Resource, Source};

/// Which objects a plugin handles, what it reads, and which RBAC permissions it needs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Interest {
    /// Its labels and annotations. An object that has one under `podsmith.dev/` asks for the plugin.
    pub keys: Vec<Key>,
    /// Other fields by which a pod or pod template asks for the plugin.
    pub triggers: Vec<Trigger>,
    /// Namespaces in which the plugin applies to every pod.
    pub namespaces: Vec<LabelSelector>,
    /// Rules that the API server itself checks on new pods. Only the first rule that selects a namespace applies there.
    pub validations: Vec<Validation>,
    /// Kinds other than pods and workloads that the plugin mutates when they are created.
    pub objects: Vec<Resource>,
    /// What is kept in a watch cache while the plugin is enabled.
    pub watches: Vec<Watch>,
    /// The RBAC rules that it needs, apart from reading what it watches.
    pub rbac_rules: Vec<PolicyRule>,
    /// More HTTP paths at which the server answers, for webhook registrations that other projects wrote.
    pub routes: Vec<&'static str>,
    /// Whether it stays out of `podsmith.dev/mutated-by`.
    pub omit_from_mutated_by: bool,
    /// The scheduling gates that it puts on pods.
    pub gates: Vec<Gate>,
    /// The finalizers that its controller puts on objects.
    pub finalizers: Vec<Finalizer>,
    /// The labels and annotations in which its controller reports on a workload. They go stale once it stops.
    pub status_keys: Vec<Key>,
    /// The only namespaces in which it keeps gates and finalizers, if it is limited to some.
    pub served_namespaces: Option<Vec<String>>,
}

impl Interest {
    /// Adds labels and annotations, both those that it reads and those that it writes.
    #[must_use]
    pub fn keys(mut self, keys: impl IntoIterator<Item = Key>) -> Self {
        self.keys.extend(keys);
        self
    }

    /// Adds a field by which a pod asks for the plugin. Such pods fail closed: they are denied while podsmith is down.
    #[must_use]
    pub fn trigger(mut self, trigger: Trigger) -> Self {
        self.triggers.push(trigger);
        self
    }

    /// Makes every pod fail closed in the namespaces that the selector matches.
    #[must_use]
    pub fn namespaces(mut self, selector: LabelSelector) -> Self {
        self.namespaces.push(selector);
        self
    }

    /// Has the API server check every new pod of some namespaces, after all webhooks and even while podsmith is down.
    #[must_use]
    pub fn validate(mut self, validation: Validation) -> Self {
        self.validations.push(validation);
        self
    }

    /// Sends the creation of another kind to [`Plugin::mutate_object`](crate::Plugin::mutate_object). Such an object
    /// fails closed only if it has the label `podsmith.dev/required`.
    #[must_use]
    pub fn objects(mut self, resource: Resource) -> Self {
        self.objects.push(resource);
        self
    }

    /// Keeps a source in a watch cache. Workloads that ask for any plugin are always cached.
    #[must_use]
    pub fn watch<T: Cached>(mut self, source: &'static Source<T>) -> Self {
        self.watches.push(Watch { source: source.erased(), namespace: None });
        self
    }

    /// Keeps a source in a watch cache in one namespace, which needs permissions only there.
    #[must_use]
    pub fn watch_in<T: Cached>(mut self, namespace: &str, source: &'static Source<T>) -> Self {
        self.watches.push(Watch { source: source.erased(), namespace: Some(namespace.to_owned()) });
        self
    }

    /// Serves the chain at one more path.
    #[must_use]
    pub fn route(mut self, path: &'static str) -> Self {
        self.routes.push(path);
        self
    }

    /// Keeps the plugin out of `podsmith.dev/mutated-by`. For a plugin whose output has to equal another webhook's.
    #[must_use]
    pub fn omit_from_mutated_by(self) -> Self {
        Self { omit_from_mutated_by: true, ..self }
    }

    /// Declares a scheduling gate, and the label that a pod has for as long as it has the gate. The core removes both
    /// where the plugin no longer enforces.
    #[must_use]
    pub fn gate(mut self, name: &'static str, label: Key) -> Self {
        self.gates.push(Gate { name, label });
        self
    }

    /// Declares a finalizer. `selector` finds the objects that may have it, and `noun` names such an object in
    /// messages. The core removes the finalizer where the plugin no longer enforces.
    #[must_use]
    pub fn finalizer(
        mut self,
        name: &'static str,
        resource: Resource,
        selector: &'static str,
        noun: &'static str,
    ) -> Self {
        self.finalizers.push(Finalizer { name, resource, selector, noun });
        self
    }

    /// Declares keys that the controller keeps on workloads. The core removes them where the plugin no longer enforces.
    #[must_use]
    pub fn status_keys(mut self, keys: impl IntoIterator<Item = Key>) -> Self {
        self.status_keys.extend(keys);
        self
    }

    /// Limits its gates and finalizers to these namespaces, so that the core removes them from any other.
    #[must_use]
    pub fn served_namespaces(self, namespaces: impl IntoIterator<Item = String>) -> Self {
        Self { served_namespaces: Some(namespaces.into_iter().collect()), ..self }
    }

    /// Declares an RBAC rule in one namespace.
    #[must_use]
    pub fn rbac_rule_in(mut self, namespace: &str, resource: Resource, verbs: &'static [&'static str]) -> Self {
        self.rbac_rules.push(PolicyRule { resource, subresource: "", verbs, namespace: Some(namespace.to_owned()) });
        self
    }

    /// Declares a cluster-wide RBAC rule. A source that is read but not watched needs `get`.
    #[must_use]
    pub fn rbac_rule(self, resource: Resource, verbs: &'static [&'static str]) -> Self {
        self.subresource_rbac_rule(resource, "", verbs)
    }

    /// Declares an RBAC rule for a subresource, such as a pod's `eviction`.
    #[must_use]
    pub fn subresource_rbac_rule(
        mut self,
        resource: Resource,
        subresource: &'static str,
        verbs: &'static [&'static str],
    ) -> Self {
        self.rbac_rules.push(PolicyRule { resource, subresource, verbs, namespace: None });
        self
    }
}

/// A field by which a pod, or a workload's pod template, asks for a plugin.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// `spec.schedulerName` is this.
    Scheduler(String),
    /// It has an inline CSI volume of this driver.
    Volume(&'static str),
    /// It, or its workload, has another project's label or annotation.
    Key(Place, &'static str),
    /// The pod or template has another project's label, with exactly this value.
    Label(&'static str, &'static str),
    /// All of these hold.
    All(Vec<Trigger>),
}

impl Trigger {
    /// A cheap check on a pod whose spec is not parsed yet: `false` means that the trigger does not hold. `spec` is
    /// JSON text in which no name is written with escapes.
    pub fn may_hold(&self, pod: Object<'_>, spec: &str) -> bool {
        let mentions = |name: &str| memchr::memmem::find(spec.as_bytes(), name.as_bytes()).is_some();
        match self {
            // A pod that names no scheduler has the default one.
            Self::Scheduler(name) => name == DEFAULT_SCHEDULER || mentions(name),
            Self::Volume(driver) => mentions(driver),
            Self::Key(place, name) => pod.entry(*place, name).is_some(),
            Self::Label(name, _) => pod.label(name).is_some(),
            Self::All(triggers) => triggers.iter().all(|trigger| trigger.may_hold(pod, spec)),
        }
    }

    /// Whether it holds for `object`, whose pod or template is `pod`. The registration says the same in CEL.
    pub fn holds(&self, object: Object<'_>, pod: Pod<'_>) -> bool {
        match self {
            Self::Scheduler(name) => pod.scheduler_name() == name,
            Self::Volume(driver) => pod.volumes().iter().any(|volume| volume["csi"]["driver"] == *driver),
            Self::Key(place, name) => object.entry(*place, name).or(pod.entry(*place, name)).is_some(),
            Self::Label(name, value) => pod.label(name) == Some(*value),
            Self::All(triggers) => triggers.iter().all(|trigger| trigger.holds(object, pod)),
        }
    }
}

/// A rule of podsmith's ValidatingAdmissionPolicy. It is in force while its plugin enforces, where podsmith acts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Validation {
    /// The part of the config that it comes from, such as `executor "sandbox"`.
    pub origin: String,
    /// The namespaces in which it applies.
    pub namespaces: LabelSelector,
    /// CEL that is true for a pod, `object`, that may be created. Write text from the config as a JSON string.
    pub expression: String,
    /// The message for a pod that fails the expression, on one line.
    pub message: String,
}

/// An RBAC rule that a plugin needs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyRule {
    /// The kind.
    pub resource: Resource,
    /// Empty for the object itself.
    pub subresource: &'static str,
    /// RBAC verbs.
    pub verbs: &'static [&'static str],
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
}

/// A watch cache that a plugin needs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watch {
    /// What is watched.
    pub source: &'static AnySource,
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
}

/// A scheduling gate that a plugin puts on pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gate {
    /// The gate's name.
    pub name: &'static str,
    /// The label by which the gated pods are found.
    pub label: Key,
}

/// A finalizer that a plugin's controller puts on objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finalizer {
    /// The finalizer's name.
    pub name: &'static str,
    /// The kind that gets it.
    pub resource: Resource,
    /// The label selector by which those objects are found.
    pub selector: &'static str,
    /// What such an object is called in a message.
    pub noun: &'static str,
}
