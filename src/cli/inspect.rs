//! `podsmith check`, `schema` and `registration`, which need only a config.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use podsmith_engine::config::Config;
use podsmith_runtime::registration::RequiredNames;
use podsmith_runtime::{policy, registration};
use serde_json::json;

use super::arguments::{AddressArgs, InstallationArgs};
use super::config_file;
use super::findings::{self, Findings, PipeTolerant};
use crate::config::Registry;

#[derive(Args)]
#[command(group(ArgGroup::new("input").required(true).args(["files", "config"])))]
pub struct Check {
    /// A config, a manifest with its ConfigMap, or the chart's values; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file, as an alternative to the argument
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print only the mistakes, in this format
    #[arg(long, value_name = "FORMAT", value_enum)]
    findings: Option<findings::Format>,
    #[command(flatten)]
    installation: InstallationArgs,
}

impl Check {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let (loader, mut out) = (self.installation.loader(registry), PipeTolerant(stdout()));
        let mut findings = Findings::new(self.findings.unwrap_or_default(), false);
        for file in self.files.iter().chain(&self.config) {
            match config_file::load(&loader, Some(file)) {
                Err(error) => findings.add(error.into()),
                Ok(_) if self.findings.is_some() => {}
                Ok(config) => {
                    let place = if self.files.len() > 1 { format!(" in {}", file.display()) } else { String::new() };
                    writeln!(out, "The config{place} is valid.")?;
                    print_plugins(&config, &mut out)?;
                }
            }
        }
        Ok(findings.finish()?)
    }
}

fn print_plugins(config: &Config, out: &mut impl Write) -> std::io::Result<()> {
    for plugin in &config.plugins {
        let state = match (plugin.enabled, plugin.enforces()) {
            (false, _) => "disabled",
            (true, true) => "enforce",
            (true, false) => "audit",
        };
        writeln!(out, "  {:<14} {state}", plugin.name)?;
    }
    Ok(())
}

pub fn schema(registry: &Registry) -> anyhow::Result<ExitCode> {
    writeln!(stdout(), "{:#}", registry.schema())?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Args)]
pub struct Registration {
    /// The config, in any file that check takes [default: the default config]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    address_args: AddressArgs,
    #[command(flatten)]
    installation: InstallationArgs,
}

impl Registration {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let config = config_file::load(&self.installation.loader(registry), self.config.as_deref())?;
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
