//! What a replica does besides answering reviews: it caches the cluster, reloads the config, renews its certificate and
//! takes part in leader election. The leader also runs the controllers and writes the registration.
//!
//! [`Replica::start`] starts all of it. The commands that work on a live cluster use single parts.

mod active_chain;
pub mod cache;
mod certificates;
pub mod config_source;
mod controller_registry;
mod controllers;
mod health;
mod labeller;
pub mod leader;
mod metrics;
pub mod policy;
pub mod rbac;
pub mod registration;
pub mod release;
mod start;
mod tasks;
mod watcher;

pub use active_chain::{ActiveChain, Routing};
pub use certificates::Certificates;
pub use controller_registry::ControllerRegistry;
pub use health::Health;
pub use metrics::Metrics;
pub use start::{ClusterMode, ClusterView, Leadership, Options, Replica, Started};
pub use tasks::Tasks;
