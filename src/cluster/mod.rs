//! The cluster: views of it, live and from files, and what podsmith itself keeps there.

pub(crate) mod controllers;
mod files;
mod labeller;
pub(crate) mod leadership;
pub(crate) mod live;
pub(crate) mod policy;
pub(crate) mod registration;
pub(crate) mod release;
pub mod rights;
pub(crate) mod watcher;

pub use files::Files;
