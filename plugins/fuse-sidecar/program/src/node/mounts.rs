//! Mount operations. None of them sends a FUSE daemon a request, so none can hang on one.

use std::ffi::CString;
use std::fs;
use std::io::ErrorKind;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// A folder in memory that only the plugin's container has.
pub const PRIVATE_DIR: &str = "/run";
pub const NOSUID_NODEV: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// The type of a mount point. A directory can be mounted only on a directory, and a file only on a file.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Directory,
    File,
}

impl FileKind {
    /// Reads the type from the parent's listing, because a `stat` of the path would ask the daemon that is mounted
    /// there.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let parent = path.parent().unwrap_or(path);
        for entry in fs::read_dir(parent).with_context(|| format!("cannot list {}", parent.display()))? {
            let entry = entry?;
            if entry.path() == path {
                return Ok(Some(if entry.file_type()?.is_dir() { Self::Directory } else { Self::File }));
            }
        }
        Ok(None)
    }

    /// Makes a mount point, unless there is one, and returns the kind that it has.
    pub fn ensure(self, path: &Path) -> Result<Self> {
        if let Some(kind) = Self::at(path)? {
            return Ok(kind);
        }
        let created = if self == Self::Directory { fs::create_dir(path) } else { fs::write(path, "") };
        created.map(|()| self).with_context(|| format!("cannot create {}", path.display()))
    }
}

/// Returns an open file's device (`major:minor`) and type. It reads only the kernel's cache, so it cannot hang.
pub fn identify(file: &OwnedFd) -> Result<(String, Option<FileKind>)> {
    let cached = rustix::fs::statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE)?;
    let kind = match FileType::from_raw_mode(cached.stx_mode.into()) {
        FileType::Directory => Some(FileKind::Directory),
        FileType::RegularFile => Some(FileKind::File),
        _ => None,
    };
    Ok((format!("{}:{}", cached.stx_dev_major, cached.stx_dev_minor), kind))
}

pub fn open_device() -> Result<OwnedFd> {
    let device = fs::File::options().read(true).write(true).open("/dev/fuse");
    Ok(device
        .context("cannot open /dev/fuse; the node needs the fuse module, and the plugin has to be privileged")?
        .into())
}

/// A new FUSE connection.
pub struct FuseMount<'a> {
    pub source: &'a str,
    pub file_system_type: &'a str,
    pub flags: MountFlags,
    pub root: FileKind,
    /// The user and the group that the mount table shows.
    pub owner: (u32, u32),
    pub options: &'a str,
}

impl FuseMount<'_> {
    /// The connection ends when the last copy of the returned `/dev/fuse` is closed.
    pub fn mount(&self, path: &Path) -> Result<OwnedFd> {
        let (device, (user, group)) = (open_device()?, self.owner);
        let mode = if self.root == FileKind::Directory { "40000" } else { "100000" };
        let data =
            format!("fd={},rootmode={mode},user_id={user},group_id={group},{}", device.as_raw_fd(), self.options);
        mount::mount(
            self.source,
            path,
            self.file_system_type,
            self.flags | NOSUID_NODEV,
            CString::new(data)?.as_c_str(),
        )
        .with_context(|| format!("cannot mount FUSE on {}", path.display()))?;
        Ok(device)
    }
}

pub fn tmpfs(source: &str, path: &Path, options: &str) -> Result<()> {
    mount::mount(source, path, "tmpfs", NOSUID_NODEV, CString::new(options)?.as_c_str())
        .with_context(|| format!("cannot mount a tmpfs on {}", path.display()))
}

/// A tmpfs from which no mount propagates.
pub fn private_tmpfs(source: &str, path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
    tmpfs(source, path, "mode=755")?;
    Ok(mount::mount_change(path, MountPropagationFlags::PRIVATE)?)
}

pub fn bind(from: &Path, onto: &Path) -> Result<()> {
    mount::mount_bind(from, onto).with_context(|| format!("cannot mount {} on {}", from.display(), onto.display()))
}

/// Binds a file that a sidecar has opened, without resolving a path to it.
///
/// The kernel binds only from the caller's own mount namespace, so a thread enters the sidecar's for that one call.
pub fn bind_open_file(file: &OwnedFd, namespace: &OwnedFd, onto: &Path, flags: MountFlags) -> Result<()> {
    let clone = || -> Result<OwnedFd> {
        nix::sched::unshare(nix::sched::CloneFlags::CLONE_FS)?;
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Mount))
            .context("the second descriptor is not a mount namespace")?;
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
        mount::open_tree(file, "", flags).context("cannot bind the file")
    };
    let tree = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, clone)?.join().map_err(|_| anyhow!("a thread panicked"))?
    })?;
    mount::move_mount(&tree, "", CWD, onto, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .context("cannot attach the bind")?;
    mount::mount_change(onto, MountPropagationFlags::PRIVATE)?;
    mount::mount_remount(onto, MountFlags::BIND | NOSUID_NODEV | flags, "").context("cannot set the mount's flags")
}

/// Unmounts the top mount, even while it is in use.
pub fn detach(path: &Path) -> Result<()> {
    mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)
        .with_context(|| format!("cannot unmount {}", path.display()))
}

/// Unmounts everything stacked on the path. It aborts any FUSE connection first, so that nothing waits for its daemon.
pub fn abort_and_detach(path: &Path) -> Result<()> {
    loop {
        match mount::unmount(path, UnmountFlags::FORCE | UnmountFlags::DETACH | UnmountFlags::NOFOLLOW) {
            Ok(()) => {}
            Err(Errno::INVAL | Errno::NOENT) => return Ok(()),
            Err(error) => bail!("cannot unmount {}: {error}", path.display()),
        }
    }
}

/// Unmounts and removes a mount point. It is never emptied first, so nothing is deleted through a mount.
pub fn remove(path: &Path) -> Result<()> {
    abort_and_detach(path)?;
    let removed = match fs::remove_dir(path) {
        Err(error) if error.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// A temporary, private mount point. Dropping it unmounts what is on it, without propagating that to peer mounts.
pub struct StagingMount(PathBuf);

impl StagingMount {
    pub fn new(kind: FileKind) -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let staging = Self(Path::new(PRIVATE_DIR).join(NEXT.fetch_add(1, Ordering::Relaxed).to_string()));
        private_tmpfs("podsmith-staging", &staging.0)?;
        kind.ensure(&staging.path())?;
        Ok(staging)
    }

    pub fn path(&self) -> PathBuf {
        self.0.join("mount")
    }
}

impl Drop for StagingMount {
    fn drop(&mut self) {
        if mount::mount_change(&self.0, MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).is_ok() {
            let _ = detach(&self.0);
        }
        let _ = fs::remove_dir(&self.0);
    }
}
