//! Adds one dataset's sidecar to a pod.

use podsmith_api::json::{items, text};
use podsmith_api::{names, path};
use serde_json::{Value, json};

use super::container::{self, Container};
use super::naming;
use super::options::{Options, is_host_mount};
use super::plan::Sidecar;
use crate::cache::FuseVolume;
use crate::editor::{ContainerList, PodEditor};
use crate::keys;
use crate::lookup::Lookup;
use crate::scripts::{self, SIDECAR};

pub fn sidecar(
    options: &Options,
    lookup: &Lookup<'_>,
    sidecar: &Sidecar<'_>,
    number: usize,
    editor: &mut PodEditor<'_>,
) {
    let Sidecar { pvc, volume, .. } = sidecar;
    let app_mounts = editor.mounts_of(&pvc.name);
    if app_mounts.is_empty() {
        return;
    }
    for at in &app_mounts {
        editor.set_host_propagation(*at);
        // A hostPath volume has no readOnly field, so set it on each mount.
        if at.is_read_only {
            editor.reply.patch.set(at.field("readOnly"), true);
        }
    }
    let folder = options.has_random_host_path.then(|| naming::unique_folder(editor.pod));
    editor.replace_claim(&pvc.name, "hostPath", &json!({"path": host_path(volume, folder.as_deref())}));

    let mounts = add_volumes(options, sidecar, number, folder.as_deref(), editor);
    let mut daemon = container::daemon(options, sidecar, mounts);
    let mut put_first = |list, name: String, mut container: Container| {
        let dataset = &*pvc.dataset.name;
        let dataset = if names::is_label_value(dataset) { dataset.to_owned() } else { names::fitted(dataset) };
        editor.reply.explain(format_args!("{name} mounts the dataset {dataset}"));
        editor.reply.patch.set_label(["dataset-name.sidecar.fluid.io/", &name].concat(), dataset);
        editor.reply.patch.set_label(["dataset-namespace.sidecar.fluid.io/", &name].concat(), lookup.namespace());
        container.insert("name".into(), name.into());
        editor.insert_container(list, 0, container.into());
    };
    if options.is_native {
        daemon.insert("restartPolicy".into(), "Always".into());
        put_first(ContainerList::Init, naming::container(number), daemon);
    } else {
        if app_mounts.iter().any(|at| at.list == ContainerList::Init) {
            put_first(ContainerList::Init, naming::init_container(number), container::placeholder(&daemon));
        }
        if app_mounts.iter().any(|at| at.list == ContainerList::Main) {
            put_first(ContainerList::Main, naming::container(number), daemon);
        }
    }

    if pvc.runtime.scrapes_sidecar {
        editor.reply.patch.set_if_absent(keys::SCRAPE.field(), "true");
    }
    pull_secrets(options, lookup, sidecar, editor);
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

/// Adds the fuse container's volumes to the pod under unique names, and returns the container's mounts.
fn add_volumes(
    options: &Options,
    sidecar: &Sidecar<'_>,
    number: usize,
    folder: Option<&str>,
    editor: &mut PodEditor<'_>,
) -> Vec<Value> {
    let mut renamed = Vec::with_capacity(sidecar.daemon_set.volumes.len());
    for volume in &sidecar.daemon_set.volumes {
        let old = text(&volume["name"]);
        if !options.keeps(old) {
            continue;
        }
        let new = naming::unused_volume_name(editor, format!("{old}-{number}"));
        let mut volume = with_name(volume, &new);
        if let Some(folder) = folder.filter(|_| is_host_mount(old) || sidecar.fuse_mount()["name"] == old)
            && let Some(Value::String(path)) = volume.pointer_mut("/hostPath/path")
        {
            path.extend(["/", folder]);
        }
        editor.add_volume(volume);
        renamed.push((old, new));
    }
    let rename = |mount: &Value| Some(with_name(mount, &renamed.iter().find(|(old, _)| mount["name"] == *old)?.1));
    let mut mounts: Vec<_> = sidecar.daemon_set.mounts.iter().filter_map(rename).collect();
    if options.has_sidecar_hook {
        let name = naming::unused_volume_name(editor, format!("{}-{number}", SIDECAR.volume));
        editor.add_volume(scripts::volume(&name, &sidecar.volume.script));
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

fn pull_secrets(options: &Options, lookup: &Lookup<'_>, sidecar: &Sidecar<'_>, editor: &mut PodEditor<'_>) {
    let own = items(&editor.pod.spec()["imagePullSecrets"]);
    for name in sidecar.daemon_set.pull_secrets.iter().filter(|name| !own.iter().any(|it| it["name"] == ***name)) {
        if options.copies_pull_secrets {
            editor.reply.patch.add(path!["spec", "imagePullSecrets"], "name", json!({"name": name}));
        } else if !lookup.is_preview() {
            // Do not warn in a preview, which lacks the pull secrets that the ServiceAccount will add.
            editor.reply.warn(format!("the fuse image may need the pull secret {name}: see copyImagePullSecrets"));
        }
    }
}
