//! Stands in for `fusermount` and `fusermount3`, which libfuse and the Go and Rust libraries run when they may not mount.

use std::io::IoSlice;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use podsmith_fuse_layout::MOUNT_PATH;

use super::client;
use crate::protocol::Request;

pub const FUSERMOUNT_NAMES: [&str; 2] = ["fusermount", "fusermount3"];

/// Mounts through podsmith's node plugin
#[derive(clap::Parser)]
#[command(name = "fusermount3", version)]
pub struct Fusermount {
    /// Mount options
    #[arg(short, long)]
    options: Vec<String>,
    /// Unmount
    #[arg(short, long)]
    unmount: bool,
    /// Has no effect
    #[arg(short, long = "quiet")]
    _quiet: bool,
    /// Has no effect: every unmount is lazy
    #[arg(short = 'z', long = "lazy")]
    _lazy: bool,
    /// The socket on which the caller gets /dev/fuse
    #[arg(long, env = "_FUSE_COMMFD")]
    comm_fd: Option<RawFd>,
    mount_point: PathBuf,
}

impl Fusermount {
    pub fn run(self) -> Result<()> {
        // Links are resolved only if need be, since that asks the daemon, which may be the caller.
        let is_own = |path: &Path| path == Path::new(MOUNT_PATH);
        let is_mount_path =
            is_own(&self.mount_point) || self.mount_point.canonicalize().is_ok_and(|real| is_own(&real));
        ensure!(is_mount_path, "the daemon can mount only on $(MOUNT_PATH), and not on {}", self.mount_point.display());
        if self.unmount {
            return client::call(&Request::Unmount, &[]).context("the node plugin does not answer")?.map(drop);
        }
        let socket = self.comm_fd.context("_FUSE_COMMFD is not set; only a FUSE library can mount")?;
        let request = Request::Mount { options: &*self.options.join(",") };
        let device = client::device(client::call_until_answered(&request, &[], client::sleep)?)?;
        let rights = [ControlMessage::ScmRights(&[device.as_raw_fd()])];
        sendmsg::<()>(socket, &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)
            .context("cannot pass /dev/fuse to the daemon")?;
        Ok(())
    }
}
