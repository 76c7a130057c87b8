//! CSI's `target_path`: where the kubelet asks for a volume to be mounted.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const CSI_VOLUMES: &str = "kubernetes.io~csi";

/// `<kubelet>/pods/<uid>/volumes/kubernetes.io~csi/<name>/mount`. Only the kubelet writes in the folders above `mount`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TargetPath {
    pod_volumes: PathBuf,
    name: String,
}

impl TargetPath {
    pub fn new(pods_dir: &Path, path: &Path) -> Result<Self> {
        let steps = path.strip_prefix(pods_dir).ok().and_then(Path::to_str).unwrap_or_default().split('/');
        match steps.collect::<Vec<_>>()[..] {
            [uid, "volumes", CSI_VOLUMES, name, "mount"] if uid != ".." && name != ".." => {
                Ok(Self { pod_volumes: pods_dir.join(uid).join("volumes").join(CSI_VOLUMES), name: name.into() })
            }
            _ => bail!(
                "{} is not a pod's volume under {}; set the node plugin's --kubelet-dir to the kubelet's --root-dir",
                path.display(),
                pods_dir.display()
            ),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.dir().join("mount")
    }

    /// The folder that the kubelet makes for a volume that some container mounts.
    pub fn dir(&self) -> PathBuf {
        self.pod_volumes.join(&self.name)
    }

    /// Another volume of the same pod.
    pub fn sibling(&self, name: &str) -> Self {
        Self { pod_volumes: self.pod_volumes.clone(), name: name.into() }
    }

    /// The volume of the same pod that is mounted at this path, if there is one.
    pub fn sibling_at(&self, path: &Path) -> Option<Self> {
        Some(self.sibling(path.strip_prefix(&self.pod_volumes).ok()?.to_str()?.strip_suffix("/mount")?))
    }

    /// Locks the pod's volumes until the file is dropped. A file lock also excludes a plugin process that is being
    /// replaced.
    pub fn lock_pod(&self) -> Result<File> {
        let dir = File::open(&self.pod_volumes).and_then(|dir| dir.lock().map(|()| dir));
        dir.with_context(|| format!("cannot lock {}", self.pod_volumes.display()))
    }
}

impl fmt::Display for TargetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let uid = self.pod_volumes.iter().nth_back(2).unwrap_or_default();
        write!(f, "volume {} of pod {}", self.name, uid.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(path: &str) -> Result<TargetPath> {
        TargetPath::new(Path::new("/kubelet/pods"), Path::new(path))
    }

    #[test]
    fn only_a_csi_volume_of_a_pod_is_a_target() {
        let path = "/kubelet/pods/1234/volumes/kubernetes.io~csi/data/mount";
        assert_eq!(target(path).unwrap().path(), Path::new(path));
        assert_eq!(target(path).unwrap().to_string(), "volume data of pod 1234");
        for (from, to) in [("/kubelet", "/other"), ("1234", ".."), ("data", ".."), ("~csi", "~nfs"), ("/mount", "")] {
            assert!(target(&path.replace(from, to)).unwrap_err().to_string().contains("--kubelet-dir"), "{to}");
        }
    }

    #[test]
    fn another_pods_volume_is_no_sibling() {
        let own = target("/kubelet/pods/1/volumes/kubernetes.io~csi/control/mount").unwrap();
        let at = |uid: &str| format!("/kubelet/pods/{uid}/volumes/kubernetes.io~csi/data/mount");
        assert_eq!(own.sibling_at(Path::new(&at("1"))), Some(own.sibling("data")));
        assert_eq!(own.sibling_at(Path::new(&at("11"))), None);
    }
}
