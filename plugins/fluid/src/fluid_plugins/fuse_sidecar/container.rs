//! Converts the fuse DaemonSet's container to a sidecar.

use podsmith_api::json::text;
use serde_json::{Map, Value};

use super::options::Options;
use super::plan::Sidecar;
use crate::scripts::SIDECAR;

pub type Container = Map<String, Value>;

/// The fields that Kubernetes refuses on an ordinary init container.
const LONG_RUNNING_FIELDS: [&str; 7] = [
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "resizePolicy",
    "restartPolicy",
    "restartPolicyRules",
];

/// Builds the fuse container. The caller names it.
pub fn daemon(options: &Options, sidecar: &Sidecar<'_>, mut mounts: Vec<Value>) -> Container {
    let mut container = sidecar.daemon_set.container.clone();
    if options.is_unprivileged {
        drop_privileges(&mut container, &mut mounts);
    }
    if options.has_sidecar_hook {
        let folder = text(&sidecar.fuse_mount()["mountPath"]);
        let hook = SIDECAR.hook(&[folder, &sidecar.volume.mount_type, &sidecar.volume.sub_path]);
        match container.get_mut("lifecycle") {
            Some(Value::Object(hooks)) => hooks.insert("postStart".into(), hook),
            _ => container.insert("lifecycle".into(), Value::from_iter([("postStart", hook)])),
        };
    }
    if !sidecar.pvc.runtime.scrapes_sidecar {
        retain(&mut container, "ports", |port| !text(&port["name"]).ends_with("-metrics"));
    }
    if !mounts.is_empty() {
        container.insert("volumeMounts".into(), mounts.into());
    }
    container
}

/// In legacy mode, the init container that tells a serverless platform to mount the dataset before other init
/// containers run.
pub fn placeholder(daemon: &Container) -> Container {
    let mut container = daemon.clone();
    container.retain(|field, _| !LONG_RUNNING_FIELDS.contains(&field.as_str()));
    container.insert("command".into(), ["sleep"].into());
    container.insert("args".into(), ["2s"].into());
    container
}

fn drop_privileges(container: &mut Container, mounts: &mut [Value]) {
    if let Some(Value::Object(context)) = container.get_mut("securityContext") {
        context.insert("privileged".into(), false.into());
        if let Some(Value::Object(capabilities)) = context.get_mut("capabilities") {
            retain(capabilities, "add", |capability| capability != "SYS_ADMIN");
        }
    }
    // Kubernetes allows Bidirectional propagation only in a privileged container.
    let propagations = mounts.iter_mut().filter_map(|mount| mount.get_mut("mountPropagation"));
    propagations.filter(|mode| **mode == "Bidirectional").for_each(|mode| *mode = "HostToContainer".into());
}

/// Filters a list, and removes it if nothing is left.
fn retain(map: &mut Map<String, Value>, field: &str, keep: impl Fn(&Value) -> bool) {
    if let Some(Value::Array(list)) = map.get_mut(field) {
        list.retain(keep);
        if list.is_empty() {
            map.remove(field);
        }
    }
}
