//! The command line. Results go to standard output, and messages to standard error.

mod catalog;
mod inspect;
mod leftovers;
mod live;
mod logging;
mod mutate;
mod node_plugin;
mod outdated;
mod serve;
mod status;
mod sync;
mod uninstall;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anstream::eprintln;
use anstyle::{AnsiColor, Style};
use clap::{Args, CommandFactory, Parser, Subcommand};
use podsmith_api::{Environment, names};

use crate::config::{Loader, Registry};

/// Where podsmith is installed unless told otherwise.
pub const DEFAULT_NAMESPACE: &str = "podsmith-system";
/// podsmith's own image, unless told otherwise.
pub const DEFAULT_IMAGE: &str = concat!("podsmith/podsmith:", env!("CARGO_PKG_VERSION"));

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// A Kubernetes mutating admission webhook that runs a chain of plugins
#[derive(Parser)]
#[command(name = "podsmith", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 fine, 1 an object was denied, 2 bad input or usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the webhook server and its controllers
    Serve(Box<serve::Serve>),
    /// Run the chain over manifests, with no cluster
    Mutate(mutate::Mutate),
    /// Validate a config
    Check(inspect::Check),
    /// Print the config's JSON Schema
    Schema,
    /// Print the MutatingWebhookConfiguration that a config implies; with registration.managed false, its policy too
    Registration(inspect::Registration),
    /// Check podsmith's health on a live cluster; exits with 1 when something needs attention
    Status(status::Status),
    /// Bring running pods that missed podsmith, or predate its config, up to date; exits with 1 when some are left
    Sync(sync::Sync),
    /// List what depends on podsmith, and remove its registration and whatever no running pod needs
    Uninstall(uninstall::Uninstall),
    /// List the services and plans that claims may order; exits with 1 when a broker gives no catalog
    Catalog(catalog::Catalog),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Where podsmith is installed.
#[derive(Args)]
struct Installation {
    /// podsmith's own namespace, in which it never acts
    #[arg(long, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// podsmith's own image, for plugins that add it to pods
    #[arg(long, env = "PODSMITH_IMAGE", default_value = DEFAULT_IMAGE)]
    image: String,
}

impl Installation {
    fn loader(&self, registry: Registry) -> Loader {
        Loader::new(registry, Environment::new(&self.namespace, &self.image))
    }
}

/// Runs the command that the process was given, with these plugins.
pub fn main(registry: Registry) -> ExitCode {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let result = match Cli::parse().command {
        Command::Serve(serve) => serve.run(registry),
        Command::Mutate(mutate) => mutate.run(registry),
        Command::Check(check) => check.run(registry),
        Command::Schema => inspect::schema(&registry),
        Command::Registration(registration) => registration.run(registry),
        Command::Status(status) => block_on(status.run(registry)),
        Command::Sync(sync) => block_on(sync.run(registry)),
        Command::Uninstall(uninstall) => block_on(uninstall.run(registry)),
        Command::Catalog(catalog) => block_on(catalog.run(registry)),
        Command::Completions { shell } => completions(shell),
    };
    result.unwrap_or_else(|error| {
        // The reader of a pipe, such as `head`, has seen enough.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("{ERROR}error:{ERROR:#} {error:#}");
        ExitCode::from(2)
    })
}

/// The whole command line, for completions and the reference.
pub fn command() -> clap::Command {
    Cli::command()
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "podsmith", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn dns_label(name: &str) -> Result<String, &'static str> {
    names::is_dns_label(name).then(|| name.to_owned()).ok_or("use at most 63 lower-case letters, digits and '-'")
}
