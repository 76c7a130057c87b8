//! Sets up and removes the volumes that the kubelet asks for. It may ask twice, as it does after its own restart.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use podsmith_fuse_layout::Role;
use rustix::mount::{MountFlags, mount_remount};

use super::control::Control;
use super::listener::Listener;
use super::mounts::{self, Kind, PRIVATE_DIR, RESTRICTED};
use super::target::Target;
use super::view::View;
use crate::log::log;
use crate::mount_table::MountTable;

pub struct Volumes {
    pods_dir: PathBuf,
    helper: PathBuf,
    listeners: Mutex<HashMap<Target, Listener>>,
}

impl Volumes {
    /// Listens again for the sidecars that are already running.
    pub fn start(pods_dir: PathBuf) -> Result<Self> {
        mounts::private_tmpfs("podsmith-private", Path::new(PRIVATE_DIR))?;
        let helper = copy_helper().context("cannot copy the helper")?;
        let mut listeners = HashMap::new();
        for control in MountTable::read()?.iter().filter_map(|mount| Control::restore(&pods_dir, mount)) {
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

    pub fn publish(&self, target: &Target, role: Role<'_>, read_only: bool) -> Result<()> {
        let _lock = target.lock_pod()?;
        let (table, path) = (MountTable::read()?, target.path());
        match role {
            Role::Control { volume, .. } => {
                let control = Control::create(target, volume, &table)?;
                if !table.is_mounted(&path) || !self.listeners.lock().contains_key(target) {
                    let listener = Listener::start(control)?;
                    self.listeners.lock().insert(target.clone(), listener);
                }
                Ok(())
            }
            _ if table.is_mounted(&path) => Ok(()),
            Role::View { volume } => View::new(target.clone(), volume, read_only).create(Kind::Folder),
            Role::Helper => Kind::File.ensure(&path).and_then(|_| mounts::bind(&self.helper, &path)),
            Role::Passwd { user, group } => write_passwd(&path, user, group).context("cannot write /etc/passwd"),
        }
    }

    pub fn unpublish(&self, target: &Target) -> Result<()> {
        self.listeners.lock().remove(target);
        if !target.folder().exists() {
            return Ok(());
        }
        let _lock = target.lock_pod()?;
        let (table, path) = (MountTable::read()?, target.path());
        if let Some(control) = table.at(&path).find_map(|mount| Control::restore(&self.pods_dir, mount)) {
            control.abort()?;
        }
        mounts::remove(&path)
    }
}

/// Into a file system that is read-only as a whole, so that no pod can change what the others run. It lasts as long as a
/// pod has it, even after this container's image is gone.
fn copy_helper() -> Result<PathBuf> {
    let folder = Path::new(PRIVATE_DIR).join("helper");
    mounts::private_tmpfs("podsmith-helper", &folder)?;
    let helper = folder.join("podsmith-fuse");
    fs::copy("/proc/self/exe", &helper)?;
    fs::set_permissions(&helper, Permissions::from_mode(0o555))?;
    mount_remount(&folder, MountFlags::RDONLY | RESTRICTED, "")?;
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
