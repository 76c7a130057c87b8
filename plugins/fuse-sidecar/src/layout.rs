//! What the mutation and the helper agree on: names, paths, and the views that a pod needs.

use podsmith_api::names;
use serde::{Deserialize, Serialize};

/// Everything that podsmith puts into the daemon's container is below this.
pub const ROOT: &str = "/podsmith-fuse";
/// The helper's volume: written by the install container, and read-only to the sidecars.
pub const HELPER: &str = "/podsmith-fuse/helper";
pub const LOADER: &str = "/podsmith-fuse/helper/ld.so";
pub const LIBRARIES: &str = "/podsmith-fuse/helper/lib";
pub const PROGRAM: &str = "/podsmith-fuse/helper/podsmith";
/// Runs the helper in any image, whichever libc that has.
pub const HELPER_COMMAND: [&str; 5] = [LOADER, "--library-path", LIBRARIES, PROGRAM, SUBCOMMAND];
/// The first argument that makes the program the helper.
pub const SUBCOMMAND: &str = "fuse-helper";

/// Lasts for one run of the daemon, and is seen by its container alone.
pub const RUN: &str = "/podsmith-fuse/run";
pub const MOUNT_PATH: &str = "/podsmith-fuse/run/mount";
pub const SECRET_PATH: &str = "/podsmith-fuse/run/secret";
/// The Secret's listed files, as the kubelet provides them.
pub const SECRET_SOURCE: &str = "/podsmith-fuse/secret";

/// Holds each view's volume, under the volume's name.
pub const VIEWS: &str = "/podsmith-fuse/views";
/// The entry of a view's volume on which the file system is mounted, and so the app's `subPath`.
pub const SLOT: &str = "podsmith-fuse";

pub const INSTALL_PREFIX: &str = "podsmith-install-";

pub fn sidecar_name(volume: &str) -> String {
    names::fitted(&format!("podsmith-fuse-{volume}"))
}

/// The names that the volumes injected in one call share. They come from the first of those volumes, so a later call
/// never has to trust a helper that it finds in the pod.
pub struct SharedNames {
    pub install: String,
    pub gate: String,
    pub helper_volume: String,
}

impl SharedNames {
    pub fn after(volume: &str) -> Self {
        Self {
            install: names::fitted(&format!("{INSTALL_PREFIX}{volume}")),
            gate: names::fitted(&format!("podsmith-await-{volume}")),
            helper_volume: names::fitted(&format!("podsmith-helper-{volume}")),
        }
    }
}

/// What one `volumeMount` of the app sees of a FUSE volume.
///
/// Each has an `emptyDir` of its own. The kubelet takes one mount off a volume per attempt, and doubles its pause
/// between attempts, so this keeps clean-up to a few seconds however many mounts a pod has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// Its `emptyDir`. A volume's first view keeps the volume's name.
    pub name: String,
    /// The FUSE volume.
    pub volume: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sub_path: Vec<Piece>,
}

/// A part of a sub-path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Piece {
    Text(String),
    /// The app's variable `name`, which the install container has as the first of `from` that is set.
    Variable {
        name: String,
        from: Vec<String>,
    },
}

impl View {
    /// As an argument of the install container, in which the kubelet finds nothing to expand.
    pub fn to_argument(&self) -> String {
        format!("--view={}", serde_json::json!(self)).replace('$', r"\u0024")
    }

    pub fn from_argument(argument: &str) -> Option<Self> {
        serde_json::from_str(argument.strip_prefix("--view=")?).ok()
    }
}
