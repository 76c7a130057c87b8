//! Everything that decides what happens to an object, with no Kubernetes client and no server.
//!
//! Each module uses only those before it: [`manifest`] reads files, [`config`] builds the plugins, [`admission`] runs
//! them over one object, and [`offline`] does that with files in place of a cluster.

pub mod admission;
pub mod config;
pub mod manifest;
pub mod offline;
