//! The server's log, on standard error.

use std::io::IsTerminal;

use anyhow::Context;
use clap::{Args, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// The log's format
    #[arg(long, env = "PODSMITH_LOG_FORMAT", value_enum, default_value = "text")]
    log_format: Format,
    /// error, warn, info or debug; debug logs every request
    #[arg(long, env = "PODSMITH_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) -> anyhow::Result<()> {
        // Libraries may log what they send and receive, which includes Secrets, so they stay quiet at any level.
        let filter = Targets::new().with_target("podsmith", self.log_level);
        let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let layer = match self.log_format {
            Format::Text => layer.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(layer).with(filter).try_init().context("cannot set up the log")?;
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        Ok(())
    }
}
