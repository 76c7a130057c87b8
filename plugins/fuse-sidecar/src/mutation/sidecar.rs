//! The daemon's container.

use std::path::Path;

use podsmith_api::expansion::escape;
use podsmith_api::json::text;
use podsmith_api::patch::order_variables;
use podsmith_api::{Container, Pod, Refusal, names};
use podsmith_fuse_layout::{CONTROL, HELPER, ROOT, Role, SECRET_PATH, SECRET_SOURCE, View};
use serde_json::{Map, Value, json};

use super::views::Views;
use super::volume::{self, FuseVolume};
use crate::profile::{Profile, string_field};

/// The volume that holds the helper program. All of a pod's sidecars share it.
pub const HELPER_VOLUME: &str = "podsmith-helper";
/// An attribute of the control volume. The sidecar itself cannot be compared, since other webhooks may rewrite its image.
pub const PROFILE_DIGEST: &str = "profileDigest";
const DEFAULT_USER: u32 = 65532;
/// Each sidecar gets a copy of these, and each is compared with the others.
const MAX_INHERITED_MOUNTS: usize = 64;
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Where the helper is mounted over the image's own `fusermount`, which cannot mount without privilege. libfuse tries
/// the path that it was built with before `PATH`.
const FUSERMOUNT_PATHS: [&str; 6] = [
    "/bin/fusermount",
    "/bin/fusermount3",
    "/usr/bin/fusermount",
    "/usr/bin/fusermount3",
    "/usr/local/bin/fusermount",
    "/usr/local/bin/fusermount3",
];

pub fn name(volume: &str) -> String {
    names::fitted(&format!("podsmith-fuse-{volume}"))
}

/// `app` is the first container that mounts the volume. The volumes that the sidecar alone mounts go into `volumes`.
pub fn container(
    pod: Pod<'_>,
    app: Container<'_>,
    volume: &FuseVolume<'_>,
    views: &Views<'_>,
    resources: Value,
    volumes: &mut Vec<Value>,
) -> Result<Value, Refusal> {
    let (user, group) = user_and_group(pod, app, volume.profile);
    let mut container = Value::Object(volume.profile.container.clone());
    container["name"] = name(volume.name).into();
    container["command"] = command(volume, views).into();
    container["env"] = env(app, volume, views).into();
    container["volumeMounts"] = mounts(app, volume, Role::Passwd { user, group }, volumes)?.into();
    container["resources"] = resources;
    container["securityContext"] = json!({
        "runAsUser": user, "runAsGroup": group, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    Ok(container)
}

/// Runs the daemon as the app's user and group. Most daemons report their own as each file's owner, so the app gets
/// access.
fn user_and_group(pod: Pod<'_>, app: Container<'_>, profile: &Profile) -> (u32, u32) {
    let not_root = |id: u64| u32::try_from(id).ok().filter(|id| *id != 0);
    let (of_app, of_pod) = (&app.json()["securityContext"], &pod.spec()["securityContext"]);
    let stated = |field: &str| of_app[field].as_u64().or(of_pod[field].as_u64()).and_then(not_root);
    let user = profile.user.or_else(|| stated("runAsUser")).unwrap_or(DEFAULT_USER);
    (user, stated("fsGroup").or_else(|| stated("runAsGroup")).unwrap_or(user))
}

fn command(volume: &FuseVolume<'_>, views: &Views<'_>) -> Vec<String> {
    let mut command = vec![HELPER.into(), "supervise".into(), format!("--volume={}", escape(volume.name))];
    command.extend(volume.read_only.then(|| "--read-only".into()));
    command.extend(volume.profile.helper_flags.iter().cloned());
    command.extend(views.added().iter().map(View::to_argument));
    command
}

fn env(app: Container<'_>, volume: &FuseVolume<'_>, views: &Views<'_>) -> Vec<Value> {
    let profile = volume.profile;
    let plain = |name: &str, value: &str| json!({"name": name, "value": escape(value)});
    // Inherited variables go first, so that a `$(NAME)` in one cannot refer to the sidecar's own variables.
    let inherited = profile.inherit.env.iter().filter_map(|name| app.env().iter().rfind(|it| it["name"] == **name));
    let mut env: Vec<_> = inherited.cloned().collect();
    let own = env.len();
    env.extend([plain("MOUNT_PATH", &profile.mount_path), plain("MOUNT_READ_ONLY", &volume.read_only.to_string())]);
    env.extend((!profile.secret_files.is_empty()).then(|| plain("SECRET_PATH", SECRET_PATH)));
    env.extend(volume.parameters.iter().map(|(name, value)| plain(name, value)));
    if let Some(secret) = volume.secret {
        env.extend(profile.secret_keys.iter().map(|(key, optional)| {
            json!({"name": key, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": optional}}})
        }));
    }
    env.extend(profile.env.iter().cloned().map(Value::Object));
    let (inherited, own) = env.split_at_mut(own);
    order_variables(inherited);
    order_variables(own);
    env.extend(views.env.iter().cloned());
    env
}

fn mounts(
    app: Container<'_>,
    volume: &FuseVolume<'_>,
    passwd_role: Role<'_>,
    volumes: &mut Vec<Value>,
) -> Result<Vec<Value>, Refusal> {
    let profile = volume.profile;
    let own_name = |purpose: &str| names::fitted(&format!("podsmith-{purpose}-{}", volume.name));
    let read_only = |name: &str, path: &str| json!({"name": name, "mountPath": path, "readOnly": true});

    let control = own_name("control");
    let mut control_volume =
        volume::for_role(&control, Role::Control { volume: volume.name, profile: volume.profile_name }, true);
    control_volume["csi"]["volumeAttributes"][PROFILE_DIGEST] = profile.digest.as_str().into();
    volumes.push(control_volume);
    // Without propagation, a restarted sidecar would keep a copy of the previous daemon's dead mount.
    let control_mount = |path: &str| json!({"name": control, "mountPath": path, "readOnly": true, "mountPropagation": "HostToContainer"});
    let mut mounts = vec![control_mount(CONTROL), read_only(HELPER_VOLUME, HELPER)];
    if let Some(secret) = volume.secret.filter(|_| !profile.secret_files.is_empty()) {
        let items: Vec<_> = profile.secret_files.iter().map(|key| json!({"key": key, "path": key})).collect();
        volumes.push(json!({"name": own_name("secret"), "secret": {"secretName": secret, "items": items}}));
        mounts.push(read_only(&own_name("secret"), SECRET_SOURCE));
    }

    let renamed = |entry: &Map<String, Value>| {
        let own = string_field(entry, "name");
        let mut entry = Value::Object(entry.clone());
        entry["name"] = names::derived(&format!("podsmith-{own}-{}", volume.name), &[volume.name, own]).into();
        entry
    };
    volumes.extend(profile.volumes.iter().map(renamed));
    let mut chosen: Vec<_> = profile.mounts.iter().map(renamed).collect();
    let candidates = if profile.inherit.volumes.is_empty() { &[] } else { app.mounts() };
    for (earlier, mount) in candidates.iter().filter(|mount| profile.inherits_volume(super::name(mount))).enumerate() {
        if earlier == MAX_INHERITED_MOUNTS {
            let problem =
                format!("the FUSE sidecar would inherit over {MAX_INHERITED_MOUNTS} of these, which is the limit");
            let fix = "mount fewer of the volumes that the profile lists under inherit.volumes";
            return Err(Refusal::new(app.path().child("volumeMounts"), problem, fix));
        }
        let path = text(&mount["mountPath"]);
        if !Path::new(path).starts_with(ROOT) && !is_covered(path, &chosen) {
            let mut mount = mount.clone();
            mount["readOnly"] = true.into();
            chosen.push(mount);
        }
    }

    // The remaining mounts are skipped where the profile or an inherited volume already covers the path.
    let is_free = |path: &&str| !is_covered(path, &chosen);
    mounts.extend(FUSERMOUNT_PATHS.into_iter().filter(is_free).map(|path| read_only(HELPER_VOLUME, path)));
    if is_free(&"/etc/passwd") {
        volumes.push(volume::for_role(&own_name("passwd"), passwd_role, true));
        mounts.push(read_only(&own_name("passwd"), "/etc/passwd"));
    }
    // Kubernetes mounts the pod's API token wherever this path is free. A daemon has no use for it, so occupy the path.
    if !chosen.iter().any(|mount| mount["mountPath"] == TOKEN_PATH) {
        mounts.push(control_mount(TOKEN_PATH));
    }
    mounts.extend(chosen);
    Ok(mounts)
}

/// Whether one of the mounts is at the path or above it.
fn is_covered(path: &str, mounts: &[Value]) -> bool {
    mounts.iter().filter_map(|mount| mount["mountPath"].as_str()).any(|above| Path::new(path).starts_with(above))
}
