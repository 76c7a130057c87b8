//! The plugins that podsmith ships, in the order of the chain.

use crate::config::{Entry, Registry};

/// Every built-in plugin. Each sees what the ones above it did.
pub fn all() -> Registry {
    Registry::from([
        Entry::with_controller(podsmith_instances::Reconciler::new),
        Entry::of::<podsmith_runtime_class::RuntimeClass>(),
        Entry::with_controller(podsmith_fluid::Reconciler::new),
        Entry::with_controller(podsmith_fuse_sidecar::NodePluginMonitor::new),
        Entry::with_controller(podsmith_claims::Reconciler::new).command::<podsmith_claims::CatalogCommand>(),
        Entry::with_controller(podsmith_pod_group::Reconciler::new),
    ])
}
