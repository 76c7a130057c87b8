//! FilePrefetcher: adds a container that reads a pod's files into the cache.

use std::collections::{HashMap, HashSet};

use podsmith_api::{Key, Pod, Refusal, named, path};
use serde_json::{Value, json};

use super::fuse_sidecar::CONTAINER_PREFIX;
use crate::editor::{ContainerList, PodEditor};
use crate::keys::{self, is_true};
use crate::lookup::DatasetPvc;
use crate::scripts;

const CONTAINER: &str = "fluid-file-prefetcher";
const STATUS_VOLUME: &str = "fluid-file-prefetcher-status-vol";
const STATUS_PATH: &str = "/tmp/fluid-file-prefetcher/status";
/// Linux starts no program that has a longer variable. The list has each entry once for each volume of its claim.
const MAX_FILE_LIST_BYTES: usize = 128 << 10;
const WAIT: &str = include_str!("../../scripts/wait-for-prefetch.sh");

pub fn apply(default_image: &str, datasets: &[DatasetPvc<'_>], editor: &mut PodEditor<'_>) -> Result<(), Refusal> {
    if !is_true(editor.pod, &keys::PREFETCH) || is_true(editor.pod, &keys::PREFETCH_DONE) {
        return Ok(());
    }
    let options = Options::of(editor.pod, default_image)?;
    let (mut mounts, mut files, mut length, mut volumes) = (Vec::new(), Vec::new(), 0, HashMap::new());
    for (claim, glob) in files_to_prefetch(editor.pod, datasets) {
        let names = volumes.entry(claim).or_insert_with(|| {
            let names: Vec<_> = editor.volumes_of(claim).map(|volume| &*volume.name).collect();
            mounts.extend(names.iter().map(|name| json!({"name": name, "mountPath": format!("/data/{name}")})));
            names
        });
        for file in names.iter().map(|name| format!("/data/{name}{glob}")) {
            length += file.len() + 1;
            if length > MAX_FILE_LIST_BYTES {
                let problem = format!("makes a list of over {} KiB, which is the limit", MAX_FILE_LIST_BYTES >> 10);
                return Err(Refusal::new(keys::PREFETCH_FILES.field(), problem, "use globs in place of single files"));
            }
            files.push(file);
        }
    }
    if files.is_empty() {
        editor.reply.explain("FilePrefetcher does nothing: its file list names no dataset volume");
        return Ok(());
    }
    check_names(editor)?;
    if editor.container_names().any(|name| name == CONTAINER) {
        // The profile lists FilePrefetcher twice.
        return Ok(());
    }

    let status = json!({"name": STATUS_VOLUME, "mountPath": STATUS_PATH});
    mounts.push(status.clone());
    let mut env = vec![
        variable("FILE_PREFETCHER_FILE_LIST", &files.join(";")),
        variable("FILE_PREFETCHER_ASYNC_PREFETCH", &options.is_async.to_string()),
        variable("FILE_PREFETCHER_TIMEOUT_SECONDS", &options.timeout.to_string()),
    ];
    env.extend(options.env.iter().map(|(name, value)| variable(name, value)));
    let mut container = json!({"name": CONTAINER, "image": options.image, "env": env, "volumeMounts": mounts});

    let is_fuse: Vec<_> =
        editor.containers(ContainerList::Main).iter().map(|it| it.name.starts_with(CONTAINER_PREFIX)).collect();
    if options.is_async {
        for index in (0..is_fuse.len()).filter(|index| !is_fuse[*index]) {
            editor.add_mount(ContainerList::Main, index, status.clone());
        }
    } else {
        container["lifecycle"] = json!({"postStart": scripts::bash_hook(WAIT.to_owned())});
    }
    editor.insert_container(
        ContainerList::Main,
        is_fuse.iter().rposition(|is| *is).map_or(0, |last| last + 1),
        container,
    );
    editor.add_volume(json!({"name": STATUS_VOLUME, "emptyDir": {}}));
    editor.reply.patch.set_key(&keys::PREFETCH_DONE, "true");
    Ok(())
}

struct Options<'a> {
    image: &'a str,
    is_async: bool,
    timeout: i32,
    env: Vec<(&'a str, &'a str)>,
}

impl<'a> Options<'a> {
    fn of(pod: Pod<'a>, default_image: &'a str) -> Result<Self, Refusal> {
        let refuse = |key: &Key, found: &str, fix| Refusal::new(key.field(), format!("found {found:?}"), fix);
        let image = pod.get(&keys::PREFETCH_IMAGE).unwrap_or(default_image);
        if image.is_empty() {
            return Err(refuse(&keys::PREFETCH_IMAGE, image, "name an image, or remove the annotation"));
        }
        let is_async = match pod.get(&keys::PREFETCH_ASYNC).unwrap_or("false") {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
            "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
            other => return Err(refuse(&keys::PREFETCH_ASYNC, other, "write true or false")),
        };
        let seconds = pod.get(&keys::PREFETCH_TIMEOUT).unwrap_or("120");
        let timeout =
            seconds.parse().map_err(|_| refuse(&keys::PREFETCH_TIMEOUT, seconds, "write a whole number of seconds"))?;

        let mut env = Vec::new();
        let items = pod.get(&keys::PREFETCH_ENV).filter(|items| !items.is_empty());
        for (index, item) in items.into_iter().flat_map(|items| items.split(' ')).enumerate() {
            let Some((name, value)) = item.split_once('=').filter(|(n, value)| !n.is_empty() && !value.contains('='))
            else {
                // The item is not shown, since it may be a password.
                let problem = format!("item {} is not NAME=value", index + 1);
                let fix = "write exactly one \"=\" in each item, and one space between items";
                return Err(Refusal::new(keys::PREFETCH_ENV.field(), problem, fix));
            };
            env.push((name, value));
        }
        // The last value of a name wins.
        let mut seen = HashSet::new();
        env.reverse();
        env.retain(|(name, _)| seen.insert(*name));
        env.reverse();
        Ok(Self { image, is_async, timeout, env })
    }
}

/// The dataset claims to prefetch, each with a glob that starts at the claim's root.
fn files_to_prefetch<'a>(pod: Pod<'a>, datasets: &'a [DatasetPvc<'_>]) -> Vec<(&'a str, String)> {
    let everything = |claim| (claim, "/**".to_owned());
    match pod.get(&keys::PREFETCH_FILES) {
        None | Some("<ALL>") => datasets.iter().map(|pvc| everything(pvc.name.as_str())).collect(),
        Some(list) => list
            .split(';')
            .filter_map(|entry| entry.strip_prefix("pvc://"))
            .map(|entry| {
                entry.split_once('/').map_or_else(|| everything(entry), |(claim, glob)| (claim, normalize_glob(glob)))
            })
            .filter(|(claim, _)| datasets.binary_search_by_key(claim, |pvc| &pvc.name).is_ok())
            .collect(),
    }
}

/// Puts a `/` before each segment, and resolves `.` and `..` so that the glob cannot leave the volume.
fn normalize_glob(glob: &str) -> String {
    let mut parts = Vec::new();
    for part in glob.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.into_iter().flat_map(|part| ["/", part]).collect()
}

fn check_names(editor: &PodEditor<'_>) -> Result<(), Refusal> {
    let field = match editor.pod.container(CONTAINER) {
        Some(container) => container.path(),
        None if editor.pod.volumes().iter().any(|volume| volume["name"] == STATUS_VOLUME) => {
            path!["spec", "volumes", named(STATUS_VOLUME)]
        }
        None => return Ok(()),
    };
    let fix = format!("rename it, or annotate the pod with {}=true", keys::PREFETCH_DONE.name);
    Err(Refusal::new(field, "the file prefetcher needs this name", fix))
}

fn variable(name: &str, value: &str) -> Value {
    if value.is_empty() { json!({"name": name}) } else { json!({"name": name, "value": value}) }
}
