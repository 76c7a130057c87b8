//! What a sidecar is made from: a dataset's fuse DaemonSet and its PersistentVolume.

use podsmith_api::json::{items, text};
use podsmith_api::resources::DAEMON_SET;
use podsmith_api::{Cached, Resource, Source};
use serde_json::{Map, Value};

use crate::scripts;

const VOLUME: Resource = Resource::cluster_wide("", "v1", "PersistentVolume", "persistentvolumes");

static CHARTED: Source<FuseDaemonSet> =
    Source::labelled(DAEMON_SET, "role in (alluxio-fuse,juicefs-fuse,thin-fuse,jindofs-fuse,efc-fuse,vineyard-fuse)");
static COPIED: Source<FuseDaemonSet> = Source::labelled(DAEMON_SET, "fluid.io/dataset-id,!role");
static CLIENTS: Source<FuseDaemonSet> = Source::labelled(DAEMON_SET, "cacheruntime.fluid.io/name");
/// Those of Fluid's charts, their copies for `dataset://` references, and those of a CacheRuntime.
pub static DAEMON_SETS: [&Source<FuseDaemonSet>; 3] = [&CHARTED, &COPIED, &CLIENTS];
pub static VOLUMES: Source<FuseVolume> = Source::labelled(VOLUME, "fluid.io/dataset-id");

pub struct FuseDaemonSet {
    /// Its first container, without name and mounts.
    pub container: Map<String, Value>,
    pub mounts: Vec<Value>,
    /// Only those that the container mounts.
    pub volumes: Vec<Value>,
    pub pull_secrets: Vec<Box<str>>,
}

impl Cached for FuseDaemonSet {
    fn read(json: Value) -> Option<Self> {
        let pod = &json["spec"]["template"]["spec"];
        let mut container = pod["containers"][0].as_object()?.clone();
        container.remove("name");
        let mounts = items(&container.remove("volumeMounts").unwrap_or_default()).to_vec();
        let is_mounted = |volume: &&Value| mounts.iter().any(|mount| mount["name"] == volume["name"]);
        let volumes = items(&pod["volumes"]).iter().filter(is_mounted).cloned().collect();
        let secrets = items(&pod["imagePullSecrets"]).iter().map(|secret| text(&secret["name"]));
        let pull_secrets = secrets.filter(|name| !name.is_empty()).map(Box::from).collect();
        Some(Self { container, mounts, volumes, pull_secrets })
    }
}

pub struct FuseVolume {
    /// Where the daemon's mount shows on the node.
    pub host_path: Box<str>,
    pub mount_type: Box<str>,
    /// The folder within it that a `dataset://` reference stands for, or empty.
    pub sub_path: Box<str>,
    /// The ConfigMap with the check script for this mount type.
    pub script: Box<str>,
}

impl Cached for FuseVolume {
    fn read(json: Value) -> Option<Self> {
        let attribute = |name: &str| text(&json["spec"]["csi"]["volumeAttributes"][name]);
        Some(Self {
            host_path: attribute("fluid_path").into(),
            mount_type: attribute("mount_type").into(),
            sub_path: attribute("fluid_sub_path").into(),
            script: scripts::sidecar_config_map(attribute("mount_type")).into(),
        })
    }
}
