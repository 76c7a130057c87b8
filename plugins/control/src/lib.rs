//! What podsmith's controllers share: the client, the [`Controller`] trait, its work queue, and events.
//!
//! Controllers make every write, from present state, on the elected leader. They read the same caches as admission.

mod backoff;
mod change;
mod client;
mod command;
mod context;
mod controller;
mod events;
pub mod eviction;
mod panics;
mod queue;
mod quota;
mod sync;

pub use async_trait::async_trait;
pub use backoff::Backoff;
pub use change::Change;
pub use client::{Api, ApiError, Client};
pub use command::Command;
pub use context::{Caches, Context, REGISTRATION_NAME, Reader, Replay, read};
pub use controller::{Action, Controller, Error, Finding, ReconcileKey};
pub use events::{Event, InvolvedObject};
pub use panics::{Panics, catch_panic};
pub use queue::{run, run_from};
pub use sync::{PodUpdate, SyncPlan, UpdateKind};
