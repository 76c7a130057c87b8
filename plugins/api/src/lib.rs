//! The contract between podsmith and its plugins.
//!
//! A plugin is a [`Definition`], which builds it from its config, and a [`Plugin`], which reads a request and records
//! a [`Reply`]. Plugins are synchronous and write nothing: they read the cluster through [`Cluster`], and when that
//! lacks an object, `?` hands the [`Miss`] to the core, which fetches it and calls the plugin again.

pub mod cluster;
pub mod custom_owner;
mod error;
mod interest;
pub mod json;
pub mod keys;
mod object;
pub mod patch;
mod path;
mod plugin;
mod reply;
mod request;
pub mod resources;
mod source;
mod values;

pub use cluster::Cluster;
pub use custom_owner::{CustomOwner, OwnerKind};
pub use error::{Error, Miss, Refusal, Result};
pub use interest::{Finalizer, Gate, Interest, PolicyRule, Trigger, Validation, Watch};
pub use keys::{Key, Place, Reach};
pub use object::{Container, Object, Owner, OwnerRef, Pod, PodSet, Preview, Requests, Workload, WorkloadKind};
pub use patch::Patch;
pub use path::{Path, Segment, named};
pub use plugin::{Definition, Environment, Plugin};
pub use reply::Reply;
pub use request::{ObjectRequest, PodRequest, RequestContext, WorkloadRequest};
pub use resources::Resource;
pub use source::{AnySource, Cached, CachedObject, Source};
pub use values::decode::{closest_match, decode, decode_from};
pub use values::quantity::{Quantity, QuantityError};
pub use values::selector::{LabelSelector, Operator, Requirement};
pub use values::shared_name::SharedName;
pub use values::{expansion, names};
