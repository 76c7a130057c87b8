//! The containers that podsmith adds.

use podsmith_api::names;
use serde_json::{Map, Value, json};

use super::views::NewView;
use super::volume::Volume;
use crate::expansion::escape;
use crate::layout::{self, HELPER, HELPER_COMMAND, MOUNT_PATH, SECRET_PATH, SECRET_SOURCE, SUBCOMMAND, SharedNames};
use crate::profile::{Resources, text};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What the install container and the gate have in common, made once for a config.
pub struct Helper {
    ordinary: Value,
    /// Init containers count towards the pod's class of service.
    guaranteed: Value,
}

impl Helper {
    pub fn new(image: &str, resources: Option<&Resources>) -> Self {
        let container = |default: Value| {
            json!({
                "image": image,
                "resources": resources.map_or(default, Resources::to_json),
                "securityContext": {
                    "runAsUser": 65532, "runAsGroup": 65532, "runAsNonRoot": true,
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
                },
                "terminationMessagePolicy": "FallbackToLogsOnError",
            })
        };
        let ordinary = json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}});
        let exact = json!({"cpu": "250m", "memory": "64Mi"});
        Self { ordinary: container(ordinary), guaranteed: container(json!({"requests": exact, "limits": exact})) }
    }
}

/// The install container and the gate.
pub fn helpers(common: &Helper, names: &SharedNames, volumes: &[Volume<'_>], views: &[NewView]) -> [Value; 2] {
    let is_guaranteed = volumes.iter().all(|volume| volume.resources.is_guaranteed());
    let helper = |name: &str, args: Vec<String>, mounts: Vec<Value>| {
        let mut container = if is_guaranteed { &common.guaranteed } else { &common.ordinary }.clone();
        container["name"] = name.into();
        container["args"] = args.into();
        container["volumeMounts"] = mounts.into();
        container
    };

    let args = [SUBCOMMAND.into(), "install".into()].into_iter().chain(views.iter().map(|new| new.view.to_argument()));
    let helper_mount = json!({"name": names.helper_volume, "mountPath": HELPER});
    let mut install = helper(&names.install, args.collect(), vec![helper_mount]);
    let env: Vec<_> = views.iter().flat_map(|new| &new.env).cloned().collect();
    if !env.is_empty() {
        install["env"] = env.into();
    }
    let gate_mounts = views.iter().flat_map(NewView::gate_mounts).collect();
    [install, helper(&names.gate, vec![SUBCOMMAND.into(), "await".into()], gate_mounts)]
}

/// The daemon's container. The volumes that it alone mounts are added to `own_volumes`.
pub fn sidecar(volume: &Volume<'_>, names: &SharedNames, views: &[NewView], own_volumes: &mut Vec<Value>) -> Value {
    let profile = volume.profile;
    let mut mounts = vec![json!({"name": names.helper_volume, "mountPath": HELPER, "readOnly": true})];
    mounts.extend(views.iter().filter(|new| new.view.volume == volume.name).map(NewView::sidecar_mount));
    // Kubernetes mounts the token wherever this path is free, and takes any of the author's volumes for the token if
    // its name starts with kube-api-access-.
    if !profile.mounts.iter().any(|mount| text(mount, "mountPath") == TOKEN_PATH) {
        mounts.push(json!({"name": names.helper_volume, "mountPath": TOKEN_PATH, "readOnly": true}));
    }
    if let Some(secret) = volume.secret.filter(|_| !profile.secret_files.is_empty()) {
        let name = names::fitted(&format!("podsmith-secret-{}", volume.name));
        let items: Vec<_> = profile.secret_files.iter().map(|key| json!({"key": key, "path": key})).collect();
        own_volumes.push(json!({"name": name, "secret": {"secretName": secret, "items": items}}));
        mounts.push(json!({"name": name, "mountPath": SECRET_SOURCE, "readOnly": true}));
    }
    let renamed = |entry: &Map<String, Value>| {
        let own = text(entry, "name");
        let mut entry = Value::Object(entry.clone());
        entry["name"] = names::derived(&format!("podsmith-{own}-{}", volume.name), &[volume.name, own]).into();
        entry
    };
    own_volumes.extend(profile.volumes.iter().map(renamed));
    mounts.extend(profile.mounts.iter().map(renamed));

    let mut container = Value::Object(profile.container.clone());
    container["name"] = layout::sidecar_name(volume.name).into();
    container["command"] = command(volume).into();
    container["env"] = env(volume).into();
    container["volumeMounts"] = mounts.into();
    container["resources"] = volume.resources.to_json();
    container
}

fn command(volume: &Volume<'_>) -> Vec<String> {
    let mut command: Vec<_> = HELPER_COMMAND.map(String::from).into();
    command.extend(["supervise".into(), format!("--volume={}", escape(volume.name))]);
    command.extend(volume.read_only.then(|| "--read-only".into()));
    command.extend(volume.profile.helper_flags.iter().cloned());
    command.push("--".into());
    command
}

fn env(volume: &Volume<'_>) -> Vec<Value> {
    let profile = volume.profile;
    let plain = |name: &str, value: &str| json!({"name": name, "value": escape(value)});
    let mut env = vec![plain("MOUNT_PATH", MOUNT_PATH), plain("MOUNT_READ_ONLY", &volume.read_only.to_string())];
    env.extend((!profile.secret_files.is_empty()).then(|| plain("SECRET_PATH", SECRET_PATH)));
    env.extend(volume.parameters.iter().map(|(name, value)| plain(name, value)));
    if let Some(secret) = volume.secret {
        env.extend(profile.secret_keys.iter().map(|(key, optional)| {
            json!({"name": key, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": optional}}})
        }));
    }
    env.extend(profile.env.iter().cloned().map(Value::Object));
    env
}
