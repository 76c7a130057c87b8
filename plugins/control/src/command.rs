//! A subcommand that a plugin adds to `podsmith`.

use async_trait::async_trait;
use podsmith_api::Definition;

use crate::Client;

/// A subcommand that works on a live cluster. It also gets the flags that select the cluster, such as `--kubeconfig`.
#[async_trait(?Send)]
pub trait Command: clap::Args + 'static {
    /// The plugin that it belongs to, which has to be enabled in the cluster's config.
    type Plugin: Definition;
    /// The subcommand's name.
    const NAME: &'static str;

    /// Runs with the plugin as the cluster configures it. Returns the errors that did not stop it, which are printed
    /// and give the exit status 1. An `Err` gives 2.
    async fn run(self, plugin: Self::Plugin, client: &Client) -> anyhow::Result<Vec<String>>;
}
