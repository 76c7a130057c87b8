//! Runs a subcommand that a plugin brings.

use std::process::ExitCode;

use anstream::eprintln;
use clap::{ArgMatches, Args, FromArgMatches};

use super::ERROR;
use super::live::ConnectionArgs;
use crate::config::{PluginCommand, Registry};

/// The plugin's own arguments, after the flags that select the cluster.
pub fn arguments(command: &PluginCommand) -> clap::Command {
    (command.arguments)(ConnectionArgs::augment_args(clap::Command::new(command.name)))
}

pub async fn run(command: &PluginCommand, arguments: &ArgMatches, registry: &Registry) -> anyhow::Result<ExitCode> {
    let live = ConnectionArgs::from_arg_matches(arguments)?.open(registry).await?;
    let errors = (command.run)(arguments, live.chain.config(), &live.client).await?;
    errors.iter().for_each(|error| eprintln!("{ERROR}error:{ERROR:#} {error}"));
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
