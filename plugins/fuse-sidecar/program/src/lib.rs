//! The part of FUSE volumes that runs on nodes. One static program has two roles:
//!
//! - `node` is the CSI node plugin, and the only privileged part of podsmith.
//! - `sidecar` is the helper. The node plugin mounts the program into each sidecar, where it runs the daemon and stands
//!   in for `fusermount`.
//!
//! They exchange the messages of [`protocol`] over a Unix socket that only the sidecar's pod can reach.

mod log;
mod mount_table;
mod node;
pub mod protocol;
mod sidecar;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

/// The CSI node plugin of fuse.podsmith.dev, and the helper that runs in FUSE sidecars
#[derive(Parser)]
#[command(name = "podsmith-fuse", version)]
enum Command {
    /// Run the node plugin
    Node(node::NodeArgs),
    /// In a sidecar: run the daemon, publish its mount, and restart it
    Supervise(sidecar::SuperviseArgs),
    /// In a sidecar: check a new mount, and publish each view of it
    Publish(sidecar::VolumeArgs),
    /// In a sidecar: succeed once the volume is mounted
    Probe,
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let program = std::env::args_os().next().unwrap_or_default();
    let result = if sidecar::FUSERMOUNT_NAMES.iter().any(|name| Path::new(&program).ends_with(name)) {
        sidecar::Fusermount::parse().run()
    } else {
        match Command::parse() {
            Command::Node(node) => node.run(),
            Command::Supervise(supervise) => supervise.run(),
            Command::Publish(volume) => sidecar::publish(&volume),
            Command::Probe => sidecar::probe(),
        }
    };
    result.map_or_else(
        |error| {
            log::log!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
