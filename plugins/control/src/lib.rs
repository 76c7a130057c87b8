//! What podsmith's controllers share: the client, the [`Controller`] trait, its work queue, and events.
//!
//! Controllers make every write, from present state, on the elected leader. They read the same caches as admission.

mod client;
mod context;
mod controller;
mod events;
mod panics;
mod queue;

pub use async_trait::async_trait;
pub use client::{ApiError, Client, Target};
pub use context::{Context, Host, Reader, read};
pub use controller::{Change, Controller, Error, Finding, Item, Next};
pub use events::{Event, Subject};
pub use panics::{Panics, contain};
pub use queue::run;
