//! A sidecar's control volume, which holds its socket and its daemon's mount point, and the handlers of its requests.

use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use podsmith_fuse_layout::{MOUNT, TMP};
use rustix::fs::OFlags;

use super::fusectl;
use super::mounts::{self, FileKind, FuseMount};
use super::target::TargetPath;
use super::view::View;
use crate::mount_table::{Mount, MountTable};
use crate::protocol::{MountOptions, Request};

/// In the mount table, a control volume's source is this prefix followed by the name of its FUSE volume.
const SOURCE: &str = "podsmith-control:";
/// The source that the mount table shows for every daemon's file system.
const DAEMON: &str = "podsmith-fuse";

pub struct ControlVolume {
    pub target: TargetPath,
    volume: String,
}

impl ControlVolume {
    /// Mounts the parts of the volume that are missing, so it is safe to call twice.
    pub fn create(target: &TargetPath, volume: &str, table: &MountTable) -> Result<Self> {
        let (control, path) = (Self { target: target.clone(), volume: volume.into() }, target.path());
        if !table.is_mounted(&path) {
            FileKind::Directory.ensure(&path)?;
            mounts::tmpfs(&format!("{SOURCE}{volume}"), &path, "mode=755,size=16k,nr_inodes=16")?;
        }
        if !table.is_mounted(&path.join(TMP)) {
            FileKind::Directory.ensure(&control.mount_point())?;
            // s3fs refuses a mount point whose mode does not let it write.
            fs::set_permissions(control.mount_point(), Permissions::from_mode(0o777))?;
            FileKind::Directory.ensure(&path.join(TMP))?;
            // Room for the largest Secret.
            mounts::tmpfs("podsmith-tmp", &path.join(TMP), "mode=1777,size=4m,nr_inodes=1k")?;
        }
        Ok(control)
    }

    /// Rebuilds a control volume from its entry in the mount table. `None` if the mount is something else.
    pub fn restore(pods_dir: &Path, mount: &Mount) -> Option<Self> {
        let volume = mount.source.strip_prefix(SOURCE)?.into();
        Some(Self { target: TargetPath::new(pods_dir, &mount.path).ok()?, volume })
    }

    /// Aborts the FUSE connection. Otherwise, unmounting the volume would wait for the daemon.
    pub fn abort(&self) -> Result<()> {
        mounts::abort_and_detach(&self.mount_point())
    }

    /// Returns the descriptor for the response, if it has one. `peer` is the sidecar's user and group.
    pub fn handle(&self, request: &Request, descriptors: &[OwnedFd], peer: (u32, u32)) -> Result<Option<OwnedFd>> {
        let _lock = self.target.lock_pod()?;
        let table = MountTable::read()?;
        ensure!(table.is_mounted(&self.target.path()), "the volume has been removed");
        match (request, descriptors) {
            (Request::Mount { options }, []) => self.mount(options, peer, &table).map(Some),
            (Request::Unmount, []) => self.unmount(&table).map(|()| None),
            (Request::CheckIdle, []) => self.check_idle(&table).map(|()| None),
            (Request::Publish { view }, [file, namespace]) => {
                self.publish(view, file, namespace, &table).map(|()| None)
            }
            _ => bail!("the request has the wrong number of descriptors"),
        }
    }

    fn mount_point(&self) -> PathBuf {
        self.target.path().join(MOUNT)
    }

    fn mount(&self, options: &MountOptions, owner: (u32, u32), table: &MountTable) -> Result<OwnedFd> {
        self.unmount(table)?;
        let (file_system_type, flags, options) =
            (&options.file_system_type(), options.flags(), &options.kernel_options());
        FuseMount { source: DAEMON, file_system_type, flags, root: FileKind::Directory, owner, options }
            .mount(&self.mount_point())
    }

    /// Unmounts the views first, because removing the last mount of a live connection would wait for its daemon.
    fn unmount(&self, table: &MountTable) -> Result<()> {
        let unpublished =
            View::all(&self.target, &self.volume, table).iter().try_for_each(|view| view.unpublish(table));
        self.abort().and(unpublished)
    }

    fn check_idle(&self, table: &MountTable) -> Result<()> {
        for mount in table.at(&self.mount_point()) {
            let pending = fusectl::pending_requests(mount)?;
            ensure!(pending == 0, "the daemon has {pending} requests to answer");
        }
        Ok(())
    }

    fn publish(&self, name: &str, file: &OwnedFd, namespace: &OwnedFd, table: &MountTable) -> Result<()> {
        let (mount_point, (device, kind)) = (self.mount_point(), mounts::identify(file)?);
        let daemon = table.at(&mount_point).find(|mount| mount.source == DAEMON && mount.device == device);
        let daemon = daemon.context("the file is not in this volume's file system")?;
        let kind = kind.context("it is neither a folder nor a file")?;
        let target = self.target.sibling(name);
        match View::all(&self.target, &self.volume, table).iter().find(|view| view.target == target) {
            Some(view) => view.unpublish(table).and_then(|()| view.publish(file, namespace, kind, daemon.no_exec)),
            // The kubelet skips a volume that no container mounts.
            None if !target.dir().exists() => Ok(()),
            None => bail!("{name} is not a view of volume {}", self.volume),
        }
    }
}

/// Closes a descriptor that a pod sent. Closing an open FUSE file waits for its daemon, so that connection is ended
/// first. The helper sends only `O_PATH` descriptors of such files, which need no flush.
pub fn close_received(descriptor: OwnedFd) -> Result<()> {
    if rustix::fs::fcntl_getfl(&descriptor)?.contains(OFlags::PATH) {
        return Ok(());
    }
    // A file that the kernel has marked as bad cannot be identified, and is not flushed either.
    let Ok((device, _)) = mounts::identify(&descriptor) else { return Ok(()) };
    let table = MountTable::read()?;
    let is_control = |path: &Path| table.at(path).any(|mount| mount.source.starts_with(SOURCE));
    let mut connections = table.iter().filter(|mount| mount.source == DAEMON && mount.device == device);
    let mount = connections.find(|mount| mount.path.parent().is_some_and(is_control));
    mount.map_or(Ok(()), |mount| mounts::abort_and_detach(&mount.path))
}
