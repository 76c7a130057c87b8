//! The command line. Results go to standard output, and messages to standard error.

mod arguments;
mod config_file;
mod findings;
mod inspect;
mod kubeconfig;
mod leftovers;
mod live;
mod logging;
mod mutate;
mod outdated;
mod plugin_command;
mod rbac;
mod serve;
mod status;
mod sync;
mod uninstall;

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::eprintln;
use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::Registry;

pub use arguments::{DEFAULT_IMAGE, DEFAULT_NAMESPACE};

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// A Kubernetes mutating admission webhook that runs a chain of plugins
#[derive(Parser)]
#[command(name = "podsmith", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 success, 1 an object was denied or needs attention, 2 bad input or usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook server and its controllers
    Serve(Box<serve::Serve>),
    /// Show what podsmith would do to manifests; it needs no cluster
    Mutate(Box<mutate::Mutate>),
    /// Validate a config
    Check(inspect::Check),
    /// Print the config's JSON Schema
    Schema,
    /// Print the MutatingWebhookConfiguration for a config, and with registration.managed false the admission policy too
    Registration(inspect::Registration),
    /// Check podsmith's health on a live cluster; exits with 1 when something needs attention
    Status(status::Status),
    /// Print the roles that the config in a live cluster needs, for kubectl apply
    Rbac(rbac::Rbac),
    /// Update running pods that were created without podsmith or under an older config; exits with 1 if some remain
    Sync(sync::Sync),
    /// List what depends on podsmith, and remove its registration and whatever no running pod needs
    Uninstall(uninstall::Uninstall),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process was given, with these plugins.
pub fn main(registry: Registry) -> ExitCode {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    run(&registry).unwrap_or_else(|error| {
        // The reader of a pipe, such as `head`, has closed it, which is not an error.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("{ERROR}error:{ERROR:#} {error:#}");
        ExitCode::from(2)
    })
}

/// The whole command line, with the plugins' commands.
pub fn command(registry: &Registry) -> clap::Command {
    Cli::command().subcommands(registry.commands().map(plugin_command::arguments))
}

fn run(registry: &Registry) -> anyhow::Result<ExitCode> {
    let is_kubectl_plugin = std::env::args_os().next().is_some_and(|it| Path::new(&it).ends_with("kubectl-podsmith"));
    let matches =
        command(registry).bin_name(if is_kubectl_plugin { "kubectl podsmith" } else { "podsmith" }).get_matches();
    if let Some((name, arguments)) = matches.subcommand()
        && let Some(command) = registry.commands().find(|command| command.name == name)
    {
        return block_on(plugin_command::run(command, arguments, registry));
    }
    match Cli::from_arg_matches(&matches)?.command {
        Command::Serve(serve) => serve.run(registry),
        Command::Mutate(mutate) => mutate.run(registry),
        Command::Check(check) => check.run(registry),
        Command::Schema => inspect::schema(registry),
        Command::Registration(registration) => registration.run(registry),
        Command::Status(status) => block_on(status.run(registry)),
        Command::Rbac(rbac) => block_on(rbac.run(registry)),
        Command::Sync(sync) => block_on(sync.run(registry)),
        Command::Uninstall(uninstall) => block_on(uninstall.run(registry)),
        Command::Completions { shell } => completions(shell, registry),
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn completions(shell: clap_complete::Shell, registry: &Registry) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(registry), "podsmith", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
