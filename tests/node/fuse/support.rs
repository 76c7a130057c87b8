//! Shared setup: loads the images, installs the node plugin and starts podsmith.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use podsmith_testbed::{Node, Process, eventually, yaml};
pub use podsmith_testbed::{patiently, read};
use serde_json::{Value, json};

const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");

pub static NODE: LazyLock<Node> = LazyLock::new(Node::attach);
static SERVER: LazyLock<Process> = LazyLock::new(start);
static NODE_LOCK: RwLock<()> = RwLock::new(());

/// Lets the test run beside others. Every test starts with this or with [`lock_exclusive`].
pub fn lock_shared() -> RwLockReadGuard<'static, ()> {
    LazyLock::force(&SERVER);
    NODE_LOCK.read()
}

/// Runs the test alone, because it stops the node plugin or the kubelet.
pub fn lock_exclusive() -> RwLockWriteGuard<'static, ()> {
    LazyLock::force(&SERVER);
    NODE_LOCK.write()
}

/// What `make-images` built.
pub fn images() -> PathBuf {
    env::var_os("FUSE_IMAGES").expect("FUSE_IMAGES is set by `make test-node`").into()
}

fn start() -> Process {
    crate::node_plugin::install();
    NODE.load_image(&["localhost/bindfs:1"], &images().join("bindfs"), None);
    let remote = ["docker.io/rclone/rclone:1.73", "registry.example/fuse-tools:1"];
    NODE.load_image(&remote, &images().join("remote"), None);

    let server = NODE.serve(PODSMITH, &config_with_shipped_profiles().to_string());
    let pod = crate::pods::pod(&[crate::pods::volume("data", "folder")], "true");
    eventually("the API server calls podsmith", || {
        let pod = NODE.within("default").try_dry_run(&pod).map_err(|refusal| refusal.to_string())?;
        if pod.object["spec"]["initContainers"].is_array() { Ok(()) } else { Err("it has no sidecar".to_owned()) }
    });
    server
}

fn config_with_shipped_profiles() -> Value {
    let mut profiles = yaml(include_str!("profiles.yaml"));
    for file in ["rclone", "s3-identity", "s3fs", "sshfs"] {
        let shipped = yaml(&read(&format!("manifests/profiles/{file}.yaml")));
        for (name, profile) in shipped["plugins"]["fuse-sidecar"]["profiles"].as_object().expect("profiles") {
            profiles[name] = profile.clone();
        }
    }
    // sshfs again, with an inherited descriptor in place of fusermount.
    profiles["sshfs-fd"] = profiles["sshfs"].clone();
    profiles["sshfs-fd"]["mountWith"] = json!("descriptor");
    profiles["sshfs-fd"]["container"]["args"][1] = json!("BatchMode=yes");
    let plugin = json!({"profiles": profiles});
    json!({"apiVersion": "podsmith.dev/v1", "kind": "Config", "plugins": {"fuse-sidecar": plugin}})
}
