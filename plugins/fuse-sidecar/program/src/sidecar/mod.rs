//! The helper: what runs in a FUSE sidecar, with no privilege.

mod client;
mod daemon;
mod environment;
mod fusermount;
mod processes;
mod publish;
mod readiness;
mod supervise;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use podsmith_fuse_layout::{CONTROL, TMP, View};

pub use fusermount::{FUSERMOUNT_NAMES, Fusermount};
pub use publish::publish;
pub use readiness::probe;
pub use supervise::SuperviseArgs;

#[derive(clap::Args)]
pub struct VolumeArgs {
    /// The FUSE volume's name
    #[arg(long = "volume")]
    name: String,
    /// Make no folder for a sub-path
    #[arg(long)]
    read_only: bool,
    /// Take the mount for live without listing its top folder
    #[arg(long)]
    no_listing: bool,
    /// A view besides the whole file system, as JSON
    #[arg(long = "view", value_parser = |json: &str| serde_json::from_str::<View>(json))]
    views: Vec<View>,
}

impl VolumeArgs {
    fn to_arguments(&self) -> impl Iterator<Item = String> {
        let flags = [("--read-only", self.read_only), ("--no-listing", self.no_listing)];
        let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
        flags.chain([format!("--volume={}", self.name)]).chain(self.views.iter().map(View::to_argument))
    }
}

/// A path in the sidecar's writable folder, which outlasts a restart of the container.
fn tmp_path(name: &str) -> PathBuf {
    Path::new(CONTROL).join(TMP).join(name)
}

/// The delay before the next poll. It starts short and grows, so that polling does not take CPU from a slow daemon.
fn poll_interval(since: Instant) -> Duration {
    (since.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))
}
