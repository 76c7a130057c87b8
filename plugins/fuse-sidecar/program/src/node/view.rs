//! The volumes that an app mounts, and how the file system under a running container is swapped.
//!
//! A view always has a *placeholder* at the bottom: a FUSE mount without a daemon, which fails every call and so is
//! never taken for an empty folder. The daemon's file system is mounted on top of that.
//!
//! A container binds the top mount when it starts, and from then on receives only what is mounted on *that* mount. So
//! when a daemon dies, the placeholder is also mounted on its dead file system. All copies of the placeholder are
//! peers, so the next file system reaches every container:
//!
//! ```text
//!                  the node             a container that started on `first`
//! live             placeholder, first   first
//! daemon is down   placeholder          first, placeholder
//! live again       placeholder, second  first, placeholder, second
//! ```

use std::os::fd::OwnedFd;

use anyhow::Result;
use rustix::mount::MountFlags;

use super::mounts::{self, FileKind, FuseMount, StagingMount};
use super::target::TargetPath;
use crate::log::log;
use crate::mount_table::{Mount, MountTable};

/// The placeholder's source is `podsmith-view:<FUSE volume>:<ro or rw>`, which is all the state that a view has.
const SOURCE: &str = "podsmith-view";

pub struct View {
    pub target: TargetPath,
    volume: String,
    read_only: bool,
}

impl View {
    pub fn new(target: TargetPath, volume: &str, read_only: bool) -> Self {
        Self { target, volume: volume.into(), read_only }
    }

    /// The views of one FUSE volume, in the pod that `control` belongs to.
    pub fn all(control: &TargetPath, volume: &str, table: &MountTable) -> Vec<Self> {
        let read = |mount: &Mount| match mount.source.split(':').collect::<Vec<_>>()[..] {
            [SOURCE, of, access] if of == volume => {
                Some(Self::new(control.sibling_at(&mount.path)?, of, access == "ro"))
            }
            _ => None,
        };
        table.iter().filter_map(read).collect()
    }

    /// Mounts the placeholder, on a mount point of this kind unless there is one already.
    pub fn create(&self, kind: FileKind) -> Result<()> {
        let path = self.target.path();
        let placeholder = FuseMount {
            source: &format!("{SOURCE}:{}:{}", self.volume, if self.read_only { "ro" } else { "rw" }),
            file_system_type: "fuse.podsmith-placeholder",
            flags: MountFlags::RDONLY,
            root: kind.ensure(&path)?,
            owner: (0, 0),
            options: "allow_other",
        };
        placeholder.mount(&path).map(drop)
    }

    /// Mounts a file or folder that the sidecar has opened.
    pub fn publish(&self, file: &OwnedFd, namespace: &OwnedFd, kind: FileKind, no_exec: bool) -> Result<()> {
        // A mount that reaches a running container keeps these flags, and gets none of the container's.
        let mut flags = MountFlags::empty();
        flags.set(MountFlags::RDONLY, self.read_only);
        flags.set(MountFlags::NOEXEC, no_exec);
        let (staging, path) = (StagingMount::new(kind)?, self.target.path());
        mounts::bind_open_file(file, namespace, &staging.path(), flags)?;
        // The placeholder starts as a directory. If the sub-path turns out to be a file, recreate it as one.
        if FileKind::at(&path)? != Some(kind) {
            mounts::remove(&path)?;
            self.create(kind)?;
        }
        mounts::bind(&staging.path(), &path)
    }

    /// Replaces the daemon's file system with the placeholder, on the node and in every container.
    pub fn unpublish(&self, table: &MountTable) -> Result<()> {
        let path = self.target.path();
        for _ in table.at(&path).skip(1) {
            let staging = StagingMount::new(FileKind::Directory.ensure(&path)?)?;
            // The first bind keeps a peer of the dead mount, and the second puts the placeholder on that peer.
            let kept = mounts::bind(&path, &staging.path());
            mounts::detach(&path)?;
            if kept.and_then(|()| mounts::bind(&path, &staging.path())).is_err() {
                log!("{}: the kernel has dropped the sub-path, so running containers cannot recover it", self.target);
            }
        }
        Ok(())
    }
}
