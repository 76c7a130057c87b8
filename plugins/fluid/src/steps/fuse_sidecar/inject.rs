//! Adds one dataset's sidecar to a pod.

use podsmith_api::json::{items, text};
use podsmith_api::{names, path};
use serde_json::{Value, json};

use super::container::{self, Container};
use super::naming;
use super::options::{Options, is_host_mount};
use super::plan::Sidecar;
use crate::admission::{Draft, List, Lookup};
use crate::cache::FuseVolume;
use crate::keys;
use crate::scripts::{self, SIDECAR};

pub fn sidecar(options: &Options, lookup: &Lookup<'_>, sidecar: &Sidecar<'_>, number: usize, draft: &mut Draft<'_>) {
    let Sidecar { claimed, volume, .. } = sidecar;
    let users = draft.mounts_of(&claimed.claim);
    if users.is_empty() {
        return;
    }
    for at in &users {
        draft.follow_host(*at);
        // A host path has no such flag of its own.
        if at.is_read_only {
            draft.reply.patch.set(at.field("readOnly"), true);
        }
    }
    let folder = options.has_random_host_path.then(|| naming::unique_folder(draft.pod));
    draft.replace_claim(&claimed.claim, "hostPath", &json!({"path": host_path(volume, folder.as_deref())}));

    let mounts = add_volumes(options, sidecar, number, folder.as_deref(), draft);
    let mut daemon = container::daemon(options, sidecar, mounts);
    let mut put_first = |list, name: String, mut container: Container| {
        let dataset = &*claimed.dataset.name;
        let dataset = if names::is_label_value(dataset) { dataset.to_owned() } else { names::fitted(dataset) };
        draft.reply.explain(format_args!("{name} mounts the dataset {dataset}"));
        draft.reply.patch.set_label(["dataset-name.sidecar.fluid.io/", &name].concat(), dataset);
        draft.reply.patch.set_label(["dataset-namespace.sidecar.fluid.io/", &name].concat(), lookup.namespace());
        container.insert("name".into(), name.into());
        draft.insert_container(list, 0, container.into());
    };
    if options.is_native {
        daemon.insert("restartPolicy".into(), "Always".into());
        put_first(List::Init, naming::container(number), daemon);
    } else {
        if users.iter().any(|at| at.list == List::Init) {
            put_first(List::Init, naming::init_container(number), container::placeholder(&daemon));
        }
        if users.iter().any(|at| at.list == List::Main) {
            put_first(List::Main, naming::container(number), daemon);
        }
    }

    if claimed.runtime.scrapes_sidecar {
        draft.reply.patch.set_if_absent(keys::SCRAPE.field(), "true");
    }
    pull_secrets(options, lookup, sidecar, draft);
}

/// Where the dataset's files will be on the node.
fn host_path(volume: &FuseVolume, folder: Option<&str>) -> String {
    let mut path = match (folder, volume.host_path.trim_end_matches('/').rsplit_once('/')) {
        (Some(folder), Some((parent, last))) => format!("{parent}/{folder}/{last}"),
        _ => volume.host_path.to_string(),
    };
    if !volume.sub_path.is_empty() {
        path.extend(["/", &volume.sub_path]);
    }
    path
}

/// Adds the daemon's volumes under names of their own, and returns its mounts.
fn add_volumes(
    options: &Options,
    sidecar: &Sidecar<'_>,
    number: usize,
    folder: Option<&str>,
    draft: &mut Draft<'_>,
) -> Vec<Value> {
    let mut renamed = Vec::with_capacity(sidecar.daemon_set.volumes.len());
    for volume in &sidecar.daemon_set.volumes {
        let old = text(&volume["name"]);
        if !options.keeps(old) {
            continue;
        }
        let new = naming::free_volume(draft, format!("{old}-{number}"));
        let mut volume = with_name(volume, &new);
        if let Some(folder) = folder.filter(|_| is_host_mount(old) || sidecar.fuse_mount()["name"] == old)
            && let Some(Value::String(path)) = volume.pointer_mut("/hostPath/path")
        {
            path.extend(["/", folder]);
        }
        draft.add_volume(volume);
        renamed.push((old, new));
    }
    let rename = |mount: &Value| Some(with_name(mount, &renamed.iter().find(|(old, _)| mount["name"] == *old)?.1));
    let mut mounts: Vec<_> = sidecar.daemon_set.mounts.iter().filter_map(rename).collect();
    if options.hooks_sidecar {
        let name = naming::free_volume(draft, format!("{}-{number}", SIDECAR.volume));
        draft.add_volume(scripts::volume(&name, &sidecar.volume.script));
        let script = SIDECAR.mount(&name);
        mounts.retain(|mount| mount["mountPath"] != script["mountPath"]);
        mounts.push(script);
    }
    mounts
}

fn with_name(entry: &Value, name: &str) -> Value {
    let mut entry = entry.clone();
    if let Some(field) = entry.get_mut("name") {
        *field = name.into();
    }
    entry
}

fn pull_secrets(options: &Options, lookup: &Lookup<'_>, sidecar: &Sidecar<'_>, draft: &mut Draft<'_>) {
    let own = items(&draft.pod.spec()["imagePullSecrets"]);
    for name in sidecar.daemon_set.pull_secrets.iter().filter(|name| !own.iter().any(|it| it["name"] == ***name)) {
        if options.copies_pull_secrets {
            draft.reply.patch.add(path!["spec", "imagePullSecrets"], "name", json!({"name": name}));
        } else if !lookup.is_preview() {
            // A preview lacks the secrets that its ServiceAccount will bring.
            draft.reply.warn(format!("the fuse image may need the pull secret {name}: see copyImagePullSecrets"));
        }
    }
}
