//! A Kubernetes mutating admission webhook that runs a chain of plugins.
//!
//! [`cli::main`] is the whole program, given a [`config::Registry`] of plugins. [`offline`] runs the same chain in
//! process, which is how plugins are tested without a cluster.

pub mod cli;
pub mod config;
pub mod plugins;
pub mod server;

use podsmith_api::Environment;
use podsmith_engine::config::ConfigError;
use podsmith_engine::offline::Offline;

/// The built-in plugins under a config's text, with these objects as the cluster.
pub fn offline(config: &str, cluster: Vec<serde_json::Value>) -> Result<Offline, ConfigError> {
    let loader = plugins::all().loader(Environment::new(cli::DEFAULT_NAMESPACE, cli::DEFAULT_IMAGE));
    Ok(Offline::new(loader.parse("the config", config, None)?, cluster, "default"))
}
