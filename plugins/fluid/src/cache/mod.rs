//! What is kept of the cluster's objects.
//!
//! Fluid's own kinds are watched whole, and Kubernetes' kinds by the labels that Fluid puts on them. An object that
//! lacks those, such as an ordinary claim, is read by name and remembered for a moment.

mod dataset;
mod fuse;
mod runtime;
mod script;

use podsmith_api::{Interest, Resource};

pub use dataset::{CLAIMS, DATASETS, Dataset};
pub use fuse::{DAEMON_SETS, FuseDaemonSet, FuseVolume, VOLUMES};
pub use runtime::{Runtime, RuntimeKind};
pub use script::{InjectedPod, PODS, REHEARSED_SCRIPTS, SCRIPTS, StoredScript};

/// Adds every watch.
pub fn watch(mut interest: Interest) -> Interest {
    interest = CLAIMS.into_iter().fold(interest, Interest::watch);
    interest = DAEMON_SETS.into_iter().fold(interest, Interest::watch);
    interest = runtime::KINDS.iter().map(|kind| &kind.source).fold(interest, Interest::watch);
    interest.watch(&DATASETS).watch(&VOLUMES).watch(&SCRIPTS).watch(&PODS)
}

const fn fluid_kind(kind: &'static str, plural: &'static str) -> Resource {
    Resource::namespaced("data.fluid.io", "v1alpha1", kind, plural)
}
