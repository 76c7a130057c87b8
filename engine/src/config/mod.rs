//! The config: its format, its schema, and building its plugins.

mod error;
mod factory;
mod file;
mod loader;
mod owners;
mod schema;

use podsmith_api::resources::{POD, RUNTIME_CLASS};
use std::sync::Arc;

use podsmith_api::cluster::sources::{KEYED_WORKLOADS, NAMESPACES, WORKLOADS};
use podsmith_api::{Definition, Environment, Interest, LabelSelector, OwnerKind, Plugin, Refusal, decode};
use serde_json::Value;

pub use error::ConfigError;
pub use factory::PluginFactory;
pub use file::Mode;
pub use loader::Loader;
pub use schema::schema;

/// A checked config, with its plugins built.
#[derive(Clone)]
pub struct Config {
    /// The text that it was read from.
    pub text: String,
    /// Where podsmith runs.
    pub environment: Environment,
    /// Where podsmith acts at all.
    pub namespace_selector: LabelSelector,
    /// Whether podsmith writes the whole registration, or only its `caBundle`.
    pub manages_registration: bool,
    /// The custom kinds that own pods, the built-in ones included.
    pub owner_kinds: Vec<OwnerKind>,
    /// Every plugin of the registry, the disabled ones too.
    pub plugins: Vec<ConfiguredPlugin>,
}

impl Config {
    /// What the core watches and writes across the cluster, whichever plugins are enabled.
    pub fn core_interest(&self) -> Interest {
        let keyed = KEYED_WORKLOADS.iter().fold(Interest::default(), Interest::watch);
        let workloads = WORKLOADS
            .iter()
            .fold(keyed, |interest, source| interest.watch(source).rbac_rule(source.erased().resource, &["patch"]));
        let owners =
            self.owner_kinds.iter().fold(workloads, |interest, kind| interest.rbac_rule(kind.resource(), &["get"]));
        // A disabled plugin has no permissions, and its gates still have to be lifted.
        let interest = owners.rbac_rule(POD, &["list", "patch"]).rbac_rule(RUNTIME_CLASS, &["get"]);
        if self.namespace_selector.is_empty() { interest } else { interest.watch(&NAMESPACES) }
    }

    /// A new instance of one plugin, built from its section. `None` if it is not enabled.
    pub fn build_plugin<P: Definition>(&self) -> Option<Result<P, Refusal>> {
        let configured = self.plugins.iter().find(|plugin| plugin.name == P::NAME && plugin.enabled)?;
        Some(decode(&configured.section).and_then(|section| P::new(section, &self.environment)))
    }

    /// The namespaces in which podsmith never acts, so that its own pods and the cluster's can start while it is down.
    pub fn excluded_namespaces(&self) -> [&str; 2] {
        ["kube-system", &self.environment.namespace]
    }
}

/// A plugin, as a config sets it up.
#[derive(Clone)]
pub struct ConfiguredPlugin {
    /// Its name.
    pub name: &'static str,
    /// Whether it runs.
    pub enabled: bool,
    /// Whether it changes objects, or only warns.
    pub mode: Mode,
    /// What it declares.
    pub interest: Arc<Interest>,
    /// The plugin itself.
    pub implementation: Arc<dyn Plugin>,
    section: Value,
}

impl ConfiguredPlugin {
    /// Whether it is enabled and not in audit mode.
    pub fn enforces(&self) -> bool {
        self.enabled && self.mode == Mode::Enforce
    }
}
