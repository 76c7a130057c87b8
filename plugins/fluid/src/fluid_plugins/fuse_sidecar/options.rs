//! Sidecar options, from the config and the pod's labels and annotations.

use podsmith_api::{Pod, Refusal};

use crate::config::{Config, FluidSidecarMode};
use crate::keys::{self, is_true};

/// Name prefixes of a fuse DaemonSet's volumes, by purpose.
const CACHES: [&str; 6] = ["datavolume-", "volume-localtime", "cache-dir", "mem", "ssd", "hdd"];
const DEVICES: [&str; 3] = ["alluxio-fuse-device", "jindofs-fuse-device", "thin-fuse-device"];
const HOST_MOUNTS: [&str; 7] = [
    "alluxio-fuse-mount",
    "jindofs-fuse-mount",
    "juicefs-fuse-mount",
    "thin-fuse-mount",
    "efc-fuse-mount",
    "efc-sock",
    "vineyard-fuse-mount",
];

pub struct Options {
    pub is_native: bool,
    pub is_unprivileged: bool,
    pub has_sidecar_hook: bool,
    pub has_app_hook: bool,
    pub has_random_host_path: bool,
    pub copies_pull_secrets: bool,
    keeps_caches: bool,
}

impl Options {
    pub fn of(config: &Config, pod: Pod<'_>) -> Result<Self, Refusal> {
        let is_unprivileged = match pod.get(&keys::PLATFORM) {
            _ if is_true(pod, &keys::UNPRIVILEGED) => true,
            _ if is_true(pod, &keys::OBSOLETE_SERVERLESS) => false,
            None | Some("default") => false,
            Some("unprivileged") => true,
            Some(other) => {
                let problem = format!("unknown platform {other:?}");
                return Err(Refusal::new(keys::PLATFORM.field(), problem, "write default or unprivileged"));
            }
        };
        Ok(Self {
            is_native: config.sidecar_mode == FluidSidecarMode::NativeSidecar,
            is_unprivileged,
            has_sidecar_hook: pod.get(&keys::SIDECAR_POST_START) != Some("false"),
            has_app_hook: is_true(pod, &keys::APP_POST_START),
            has_random_host_path: pod.get(&keys::HOST_PATH_MODE) == Some("random-suffix"),
            copies_pull_secrets: config.copy_image_pull_secrets,
            keeps_caches: is_true(pod, &keys::CACHE_DIR),
        })
    }

    /// Whether a volume of the DaemonSet is copied to the pod.
    pub fn keeps(&self, volume: &str) -> bool {
        let needs_privilege = || is_host_mount(volume) || starts_with_any(volume, &DEVICES);
        (self.keeps_caches || !starts_with_any(volume, &CACHES)) && !(self.is_unprivileged && needs_privilege())
    }
}

/// Whether the daemon uses this volume to expose its mount on the node.
pub fn is_host_mount(volume: &str) -> bool {
    starts_with_any(volume, &HOST_MOUNTS)
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
