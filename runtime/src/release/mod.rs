//! Releases podsmith's gates, finalizers and status keys where their plugin no longer enforces.
//!
//! Plugins only declare them, so this works for a plugin that is disabled. Nothing else is touched: no broker is
//! called, and a claim's record stays.

mod controller;
mod leftover;
mod role;

use podsmith_api::{Cluster, Result};
use podsmith_engine::config::ConfiguredPlugin;

pub(crate) use controller::run;
pub use leftover::{Leftover, find_status_keys, gates_and_finalizers};
pub(crate) use role::NAME as ROLE_NAME;
pub use role::{namespaces_with_role, remove_role};

/// Whether a plugin enforces in a namespace.
pub fn is_served(plugin: &ConfiguredPlugin, namespace: &str, cluster: Cluster<'_>) -> Result<bool> {
    Ok(is_configured_for(plugin, namespace) && cluster.acts_in(namespace)?)
}

/// As [`is_served`], whatever the namespace's labels are.
fn is_configured_for(plugin: &ConfiguredPlugin, namespace: &str) -> bool {
    let listed = plugin.interest.served_namespaces.as_ref();
    plugin.enforces() && listed.is_none_or(|listed| listed.iter().any(|name| name == namespace))
}

/// Whether a plugin declares anything that can block an object's scheduling or deletion.
pub fn has_gates_or_finalizers(plugin: &ConfiguredPlugin) -> bool {
    !plugin.interest.gates.is_empty() || !plugin.interest.finalizers.is_empty()
}
