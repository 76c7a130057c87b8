//! The contract between podsmith and its plugins.
//!
//! A plugin is a [`Definition`], which builds it from its config, and a [`Plugin`], which reads a request and records
//! a [`Reply`]. Plugins are synchronous and write nothing: they read the cluster through [`Cluster`], and when that
//! lacks an object, `?` hands the [`Miss`] to the core, which fetches it and calls the plugin again.

pub mod cluster;
mod error;
mod interest;
pub mod keys;
mod lookup;
mod object;
pub mod patch;
mod plugin;
mod reply;
mod request;
mod values;

pub use cluster::{Cached, Cluster, Miss, Resource, Source};
pub use error::{Error, Refusal, Result};
pub use interest::{Ask, Finalizer, Gate, Interest, Right, Validation, Watch};
pub use keys::{Key, Place, Reach};
pub use object::{Container, Object, Owner, OwnerRef, Pod, Workload, WorkloadKind};
pub use patch::{Patch, Path, named};
pub use plugin::{Definition, Environment, Plugin, Shape};
pub use reply::Reply;
pub use request::{Call, ObjectRequest, PodRequest, Preview, WorkloadRequest};
pub use values::decode::{decode, decode_from, nearest};
pub use values::names;
pub use values::quantity::{Quantity, QuantityError};
pub use values::requests::Requests;
pub use values::selector::{LabelSelector, Operator, Requirement};
