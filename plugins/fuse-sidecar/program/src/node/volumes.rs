//! Sets up and removes the volumes that the kubelet asks for. It may ask twice, as it does after its own restart.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use podsmith_fuse_layout::Role;
use rustix::mount::{MountFlags, mount_remount};

use super::control::ControlVolume;
use super::fusectl;
use super::listener::Listener;
use super::mounts::{self, FileKind, NOSUID_NODEV, PRIVATE_DIR};
use super::target::TargetPath;
use super::view::View;
use crate::log::log;
use crate::mount_table::MountTable;

pub struct Volumes {
    pods_dir: PathBuf,
    helper: PathBuf,
    listeners: Mutex<HashMap<TargetPath, Listener>>,
}

impl Volumes {
    /// Mounts the plugin's private file systems, and reopens the sockets of the sidecars that are already running.
    pub fn start(pods_dir: PathBuf) -> Result<Self> {
        mounts::private_tmpfs("podsmith-private", Path::new(PRIVATE_DIR))?;
        fusectl::mount().context("cannot mount fusectl")?;
        let helper = copy_helper().context("cannot copy the helper")?;
        let mut listeners = HashMap::new();
        for control in MountTable::read()?.iter().filter_map(|mount| ControlVolume::restore(&pods_dir, mount)) {
            let target = control.target.clone();
            match Listener::start(control) {
                Ok(listener) => drop(listeners.insert(target, listener)),
                Err(error) => log!("{target}: {error:#}"),
            }
        }
        log!("found {} FUSE volumes on the node", listeners.len());
        Ok(Self { pods_dir, helper, listeners: Mutex::new(listeners) })
    }

    pub fn pods_dir(&self) -> &Path {
        &self.pods_dir
    }

    pub fn publish(&self, target: &TargetPath, role: Role<'_>, read_only: bool) -> Result<()> {
        let _lock = target.lock_pod()?;
        let (table, path) = (MountTable::read()?, target.path());
        match role {
            Role::Control { volume, .. } => {
                let control = ControlVolume::create(target, volume, &table)?;
                if !table.is_mounted(&path) || !self.listeners.lock().contains_key(target) {
                    let listener = Listener::start(control)?;
                    self.listeners.lock().insert(target.clone(), listener);
                }
                Ok(())
            }
            _ if table.is_mounted(&path) => Ok(()),
            Role::View { volume } => View::new(target.clone(), volume, read_only).create(FileKind::Directory),
            Role::Helper => FileKind::File.ensure(&path).and_then(|_| mounts::bind(&self.helper, &path)),
            Role::Passwd { user, group } => write_passwd(&path, user, group).context("cannot write /etc/passwd"),
        }
    }

    pub fn unpublish(&self, target: &TargetPath) -> Result<()> {
        self.listeners.lock().remove(target);
        if !target.dir().exists() {
            return Ok(());
        }
        let _lock = target.lock_pod()?;
        let (table, path) = (MountTable::read()?, target.path());
        if let Some(control) = table.at(&path).find_map(|mount| ControlVolume::restore(&self.pods_dir, mount)) {
            control.abort()?;
        }
        mounts::remove(&path)
    }
}

/// Copies this program into a read-only tmpfs, so that no pod can change the helper that other pods run. The copy lasts
/// as long as a pod mounts it, even after this container's image is gone.
fn copy_helper() -> Result<PathBuf> {
    let dir = Path::new(PRIVATE_DIR).join("helper");
    mounts::private_tmpfs("podsmith-helper", &dir)?;
    let helper = dir.join("podsmith-fuse");
    fs::copy("/proc/self/exe", &helper)?;
    fs::set_permissions(&helper, Permissions::from_mode(0o555))?;
    mount_remount(&dir, MountFlags::RDONLY | NOSUID_NODEV, "")?;
    Ok(helper)
}

fn write_passwd(path: &Path, user: u32, group: u32) -> std::io::Result<()> {
    let text = format!("root:x:0:0::/root:/bin/sh\npodsmith:x:{user}:{group}::/tmp:/bin/sh\n");
    // A running sidecar must not see it half written.
    if fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(());
    }
    fs::write(path, text)?;
    fs::set_permissions(path, Permissions::from_mode(0o444))
}
