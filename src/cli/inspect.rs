//! `podsmith check`, `schema` and `registration`, which need only a config.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use podsmith_runtime::registration::RequiredNames;
use podsmith_runtime::{policy, registration};
use serde_json::json;

use super::arguments::{AddressArgs, InstallationArgs};
use crate::config::Registry;

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["file", "config"])))]
pub struct Check {
    /// The config file, or - for standard input
    file: Option<PathBuf>,
    /// The config file, as an alternative to the argument
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    installation: InstallationArgs,
}

impl Check {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let config = self.installation.loader(registry).load(self.file.or(self.config).as_deref(), None)?;
        let mut out = stdout().lock();
        writeln!(out, "The config is valid.")?;
        for plugin in &config.plugins {
            let state = match (plugin.enabled, plugin.enforces()) {
                (false, _) => "disabled",
                (true, true) => "enforce",
                (true, false) => "audit",
            };
            writeln!(out, "  {:<14} {state}", plugin.name)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub fn schema(registry: &Registry) -> anyhow::Result<ExitCode> {
    writeln!(stdout(), "{:#}", registry.schema())?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
pub struct Registration {
    /// The config file [default: the default config]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    address_args: AddressArgs,
    #[command(flatten)]
    installation: InstallationArgs,
}

impl Registration {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let config = self.installation.loader(registry).load(self.config.as_deref(), None)?;
        let address = self.address_args.address(&self.installation.namespace);
        let desired = json!(registration::desired(&config, &RequiredNames::new(), &address));
        write!(stdout(), "{}", podsmith_yaml::to_string(&desired))?;
        if !config.manages_registration {
            for (_, object) in policy::desired(&config) {
                write!(stdout(), "---\n{}", podsmith_yaml::to_string(&object))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
