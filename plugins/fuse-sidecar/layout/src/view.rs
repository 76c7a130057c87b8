//! A view: the part of a FUSE volume that one or more `volumeMounts` see.

use serde::{Deserialize, Serialize};

/// Starts the names of the sidecar's copies of the variables in a `subPathExpr`.
pub const VARIABLE_PREFIX: &str = "PODSMITH_SUB_PATH_";

/// A sub-path of a FUSE volume, or a read-only form of it, as a volume of its own.
///
/// The kubelet's `subPath` and `readOnly` are fixed to the mount that a container starts with, so they would not hold
/// for the mount of a restarted daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// Its volume. The view of the whole file system keeps the FUSE volume's name.
    pub name: String,
    /// Whether the kernel refuses writes through it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Empty for the whole file system.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sub_path: Vec<Segment>,
}

/// A part of a sub-path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    /// Known at admission.
    Text(String),
    /// A variable that only the kubelet knows.
    Variable {
        /// Its name in the app's container.
        name: String,
        /// The sidecar's copies of it. The first that is set counts.
        from: Vec<String>,
    },
}

impl View {
    /// The view as the helper's `--view` flag. `$` is escaped, so that the kubelet expands nothing in it.
    pub fn to_argument(&self) -> String {
        format!("--view={}", serde_json::json!(self)).replace('$', r"\u0024")
    }

    /// The reverse of [`Self::to_argument`].
    pub fn from_argument(argument: &str) -> Option<Self> {
        serde_json::from_str(argument.strip_prefix("--view=")?).ok()
    }
}
