//! The watched objects, reduced to the fields that the plugin uses.
//!
//! All objects of Fluid's own kinds are watched. Kubernetes' kinds are selected by the labels that Fluid puts on them.
//! An object without those labels, such as an ordinary claim, is read by name and cached briefly.

mod dataset;
mod fuse;
mod runtime;
mod script;

use podsmith_api::{Interest, Resource};

pub use dataset::{CLAIMS, DATASETS, Dataset};
pub use fuse::{DAEMON_SETS, FuseDaemonSet, FuseVolume, VOLUMES};
pub use runtime::{Runtime, RuntimeKind};
pub use script::{DRY_RUN_SCRIPTS, InjectedPod, PODS, SCRIPTS, ScriptConfigMap};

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
