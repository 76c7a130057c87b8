//! `podsmith fuse-helper`: what runs inside a pod that has a FUSE volume.

mod environment;
mod install;
mod mounts;
mod processes;
mod slot;
mod stage;
mod supervise;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use clap::Parser;

use crate::config::Readiness;
pub use crate::layout::SUBCOMMAND;
use crate::layout::{VIEWS, View};

/// Files by which the helper's processes tell each other how far they are. The last two are in each view's volume.
const STARTED: &str = "/podsmith-fuse/run/started";
const HELD: &str = "held";
const LIVE: &str = "live";

const PROBE_PATIENCE: Duration = Duration::from_secs(20);

/// Runs inside pods that have a FUSE volume. podsmith writes these commands itself.
#[derive(Parser)]
#[command(name = "podsmith fuse-helper", no_binary_name = true)]
enum Command {
    /// Copies the helper into the pod, and works out each mount's sub-path.
    Install {
        #[arg(long = "view", value_parser = |json: &str| serde_json::from_str::<View>(json))]
        views: Vec<View>,
    },
    /// Runs the daemon, shares its mount, and restarts it.
    Supervise {
        #[command(flatten)]
        volume: Volume,
        /// Seconds that the daemon may take to mount.
        #[arg(long)]
        timeout: u32,
        #[arg(last = true, required = true)]
        daemon: Vec<OsString>,
    },
    /// Checks a new mount and finds each sub-path in it.
    Stage(Volume),
    /// Succeeds once the daemon has mounted.
    Probe,
    /// Lets the sidecars share their mounts, and waits until they have.
    Await,
}

#[derive(clap::Args)]
struct Volume {
    #[arg(long = "volume")]
    name: String,
    #[arg(long)]
    read_only: bool,
    #[arg(long, value_enum, default_value_t)]
    readiness: Readiness,
}

/// Runs the helper with the arguments after `podsmith fuse-helper`.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let result = match Command::parse_from(args) {
        Command::Install { views } => install::run(&views),
        Command::Supervise { volume, timeout, daemon } => {
            supervise::run(&volume, Duration::from_secs(timeout.into()), &daemon)
        }
        Command::Stage(volume) => stage::run(&volume),
        Command::Probe => probe(),
        Command::Await => await_views(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// How long to wait before looking again: briefly at first, and then so as to leave a slow daemon the processor.
fn pause(since: Instant) -> Duration {
    (since.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))
}

fn say(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    // A full or closed log must not end the supervisor, as `eprintln!` would.
    let _ = writeln!(std::io::stderr(), "podsmith: {message}");
}

/// Waits here, so that the pod goes on at once and not at the kubelet's next try.
fn probe() -> Result<()> {
    let since = Instant::now();
    while !Path::new(STARTED).exists() {
        if since.elapsed() > PROBE_PATIENCE {
            bail!("the FUSE daemon has not mounted yet; its output is in this container's log");
        }
        thread::sleep(pause(since));
    }
    Ok(())
}

/// That this container runs at all means that the kubelet holds every slot.
fn await_views() -> Result<()> {
    let views = fs::read_dir(VIEWS).with_context(|| format!("cannot list {VIEWS}"))?;
    let views = views.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    for view in &views {
        fs::write(view.join(HELD), "").with_context(|| format!("cannot write in {}", view.display()))?;
    }
    // The first process of a container is not ended by a signal that it does not handle.
    let stop = processes::Events::listen()?;
    let since = Instant::now();
    while !views.iter().all(|view| view.join(LIVE).exists()) {
        if stop.wait(Some(pause(since))) {
            bail!("stopped before the FUSE volumes were mounted");
        }
    }
    Ok(())
}
