//! The plugin's section of the config, as it is written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Mounts FUSE file systems as volumes, through a sidecar.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Has no effect: the node plugin provides the helper.
    #[serde(rename = "helperImage")]
    _helper_image: Option<String>,
    /// Has no effect: the helper has no container of its own.
    #[serde(rename = "helperResources")]
    _helper_resources: Option<FuseResources>,
    /// The file systems that pods may ask for, by the name that a volume gives as `profile`.
    #[serde(default)]
    pub(crate) profiles: BTreeMap<String, FuseProfile>,
}

/// One kind of file system.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct FuseProfile {
    /// Namespaces whose pods may use it; `*` stands for any text.
    pub namespaces: Vec<String>,
    /// What a volume may set in `volumeAttributes`. The daemon gets `key-id` as the variable `PARAM_KEY_ID`.
    #[serde(default)]
    pub parameters: BTreeMap<String, FuseParameter>,
    /// Keys of the volume's Secret that become variables. A Secret has to hold them all.
    #[serde(default)]
    pub secret_keys: Vec<String>,
    /// Keys of the volume's Secret that become variables if it holds them.
    #[serde(default)]
    pub optional_secret_keys: Vec<String>,
    /// Keys of the volume's Secret that become files in `$(SECRET_PATH)`. A Secret has to hold them all.
    #[serde(default)]
    pub secret_files: Vec<String>,
    /// What the daemon shares with the app's container, such as a cloud's workload identity.
    #[serde(default)]
    pub inherit: FuseInheritance,
    /// The daemon.
    pub container: FuseContainer,
    /// Volumes for the daemon alone, such as a cache, written as in a pod.
    #[serde(default)]
    pub volumes: Vec<Map<String, Value>>,
    /// Added to the pod's own.
    #[serde(default)]
    pub image_pull_secrets: Vec<FusePullSecret>,
    /// The most that a volume may ask for, by resource. By default, the container's own limits.
    #[serde(default)]
    pub max_resources: BTreeMap<String, Amount>,
    /// How the daemon gets its FUSE connection.
    #[serde(default)]
    pub mount_with: MountWith,
    /// What has to succeed before the mount counts as live.
    #[serde(default)]
    pub readiness: Readiness,
    /// How long the daemon may take to mount before it is restarted. By default, 120.
    pub mount_timeout_seconds: Option<u32>,
}

/// What a sidecar copies from the first container that mounts its volume, where that container has it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FuseInheritance {
    /// Names of variables.
    #[serde(default)]
    pub env: Vec<String>,
    /// Names of the pod's volumes, which may end in `*`. They are mounted read-only, at the same paths.
    #[serde(default)]
    pub volumes: Vec<String>,
}

/// A value that a volume may set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FuseParameter {
    /// What it means. Shown when it is missing or wrong.
    pub description: Option<String>,
    /// The kind of value.
    #[serde(default, rename = "type")]
    pub kind: ParameterType,
    /// Without a default, the parameter is required.
    pub default: Option<Value>,
    /// A regular expression that the whole value has to match.
    pub pattern: Option<String>,
    /// The only values allowed.
    #[serde(default, rename = "enum")]
    pub choices: Vec<Value>,
    /// The least value of an integer.
    pub minimum: Option<i64>,
    /// The greatest value of an integer.
    pub maximum: Option<i64>,
}

/// The kind of a parameter's value.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ParameterType {
    /// One line of text.
    #[default]
    String,
    /// A whole number.
    Integer,
    /// `true` or `false`.
    Boolean,
}

/// The daemon's container. podsmith sets its name, security context and probes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct FuseContainer {
    /// It needs no shell and no particular libc.
    pub image: String,
    /// As in a pod.
    pub image_pull_policy: Option<PullPolicy>,
    /// Mounts the file system on `$(MOUNT_PATH)` and stays in the foreground. The image's entrypoint is not used.
    pub command: Vec<String>,
    /// Appended to the command.
    #[serde(default)]
    pub args: Vec<String>,
    /// As in a pod. A value may refer to parameters and Secret keys.
    #[serde(default)]
    pub env: Vec<Map<String, Value>>,
    /// As in a pod.
    pub working_dir: Option<String>,
    /// The daemon's user, which cannot be root. By default the app's, or 65532 if the pod names none but root.
    pub run_as_user: Option<u32>,
    /// By default, requests of 50m and 64Mi, and limits of 2 CPUs and 512Mi, adjusted to the pod and its namespace.
    #[serde(default)]
    pub resources: FuseResources,
    /// Mounts of the profile's volumes, written as in a pod.
    #[serde(default)]
    pub volume_mounts: Vec<Map<String, Value>>,
}

/// When an image is pulled.
#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

/// A container's resources.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FuseResources {
    /// As in a pod.
    #[serde(default)]
    pub requests: BTreeMap<String, Amount>,
    /// As in a pod.
    #[serde(default)]
    pub limits: BTreeMap<String, Amount>,
}

/// A quantity such as `2`, `500m` or `1.5Gi`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number"]))]
pub(crate) struct Amount(pub Value);

/// A Secret in the pod's namespace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FusePullSecret {
    /// Its name.
    pub name: String,
}

/// How a daemon gets its FUSE connection.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MountWith {
    /// Its FUSE library runs `fusermount` or `fusermount3`, which podsmith replaces.
    #[default]
    Fusermount,
    /// It inherits an open `/dev/fuse`, and `$(MOUNT_PATH)` is `/dev/fd/N`.
    Descriptor,
}

/// What has to succeed before a mount counts as live.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Readiness {
    /// Listing the top folder. Many daemons first try their credentials then.
    #[default]
    List,
    /// Reading the top folder's attributes, for one that is too large to list.
    Stat,
}
