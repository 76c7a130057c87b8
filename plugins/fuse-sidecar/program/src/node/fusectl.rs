//! The kernel's `fusectl` file system, which reports on each FUSE connection without asking its daemon.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::mounts::{NOSUID_NODEV, PRIVATE_DIR};
use crate::mount_table::Mount;

/// Mounts `fusectl` where only the plugin's container sees it.
pub fn mount() -> Result<()> {
    fs::create_dir(mount_point())?;
    Ok(rustix::mount::mount("fusectl", mount_point(), "fusectl", NOSUID_NODEV, None)?)
}

/// How many requests the mount's daemon has not answered yet, including those that no process waits for.
pub fn pending_requests(mount: &Mount) -> Result<u32> {
    // A connection is named after its device number, whose major part is always 0.
    let path = mount_point().join(mount.device.trim_start_matches("0:")).join("waiting");
    let count = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(count.trim().parse()?)
}

fn mount_point() -> PathBuf {
    Path::new(PRIVATE_DIR).join("fusectl")
}
