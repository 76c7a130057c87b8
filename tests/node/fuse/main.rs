//! FUSE volumes on a real kubelet. `make test-node` runs these.
//!
//! An emulated node takes many seconds for each container, so a test checks all that it can on one pod.

mod cleanup;
mod identity;
mod jobs;
mod node_plugin;
mod pods;
mod profiles;
mod recovery;
mod restarts;
mod security;
mod servers;
mod support;
