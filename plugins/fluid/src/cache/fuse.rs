//! What a sidecar is made from: a dataset's fuse DaemonSet and its PersistentVolume.

use podsmith_api::json::{items, text};
use podsmith_api::resources::DAEMON_SET;
use podsmith_api::{Cached, Resource, Source};
use serde_json::{Map, Value};

use crate::scripts;

const VOLUME: Resource = Resource::cluster_wide("", "v1", "PersistentVolume", "persistentvolumes");

static CHART_DAEMON_SETS: Source<FuseDaemonSet> =
    Source::labelled(DAEMON_SET, "role in (alluxio-fuse,juicefs-fuse,thin-fuse,jindofs-fuse,efc-fuse,vineyard-fuse)");
static REFERENCE_DAEMON_SETS: Source<FuseDaemonSet> = Source::labelled(DAEMON_SET, "fluid.io/dataset-id,!role");
static CACHE_CLIENT_DAEMON_SETS: Source<FuseDaemonSet> = Source::labelled(DAEMON_SET, "cacheruntime.fluid.io/name");
/// The fuse DaemonSets: those from Fluid's charts, their copies for `dataset://` references, and a CacheRuntime's
/// clients.
pub static DAEMON_SETS: [&Source<FuseDaemonSet>; 3] =
    [&CHART_DAEMON_SETS, &REFERENCE_DAEMON_SETS, &CACHE_CLIENT_DAEMON_SETS];
pub static VOLUMES: Source<FuseVolume> = Source::labelled(VOLUME, "fluid.io/dataset-id");

pub struct FuseDaemonSet {
    /// Its first container, without name and mounts.
    pub container: Map<String, Value>,
    pub mounts: Vec<Value>,
    /// The volumes that the container mounts.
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
    /// The path of the daemon's mount on the node.
    pub host_path: Box<str>,
    pub mount_type: Box<str>,
    /// The subdirectory that a `dataset://` reference points to, or empty.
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
