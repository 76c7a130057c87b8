//! What podsmith's controllers share: the client, the [`Controller`] trait, its work queue, and events.
//!
//! Controllers make every write, from present state, on the elected leader. They read the same caches as admission.

mod client;
mod context;
mod controller;
mod events;
pub mod eviction;
mod panics;
mod queue;
mod quota;
mod sync;

pub use async_trait::async_trait;
pub use client::{ApiError, Client, Target};
pub use context::{Context, Host, REGISTRATION_NAME, Reader, read};
pub use controller::{Change, Controller, Error, Finding, Item, Next};
pub use events::{Event, Subject};
pub use panics::{Panics, contain};
pub use queue::{run, run_from};
pub use sync::{PodUpdate, SyncPlan, UpdateKind};
