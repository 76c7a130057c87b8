//! The `fuse-sidecar` plugin on a real control plane. What happens on a node is in `tests/node/fuse`.

mod config;
mod injection;
mod node_plugin;
mod reinvocation;
mod sizing;
mod support;
mod validation;
mod warnings;
