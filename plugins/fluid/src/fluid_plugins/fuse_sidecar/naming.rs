//! Names for injected containers and volumes that do not collide with the pod's own.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use podsmith_api::{Pod, names};

use super::CONTAINER_PREFIX;
use crate::editor::PodEditor;

pub fn container(number: usize) -> String {
    format!("{CONTAINER_PREFIX}-{number}")
}

pub fn init_container(number: usize) -> String {
    format!("init-{CONTAINER_PREFIX}-{number}")
}

/// The first number from `number` on that no fuse container has.
pub fn unused_number(editor: &PodEditor<'_>, mut number: usize) -> usize {
    let taken: HashSet<_> = editor.container_names().filter(|name| name.contains(CONTAINER_PREFIX)).collect();
    while !taken.is_empty() && (taken.contains(&*container(number)) || taken.contains(&*init_container(number))) {
        number += 1;
    }
    number
}

/// Returns `wanted` if it is unused. Otherwise replaces its prefix as Fluid does, but with a digest where Fluid uses
/// random characters.
pub fn unused_volume_name(editor: &PodEditor<'_>, wanted: String) -> String {
    let wanted = if names::is_dns_label(&wanted) { wanted } else { names::fitted(&wanted) };
    if editor.volume_names().all(|name| name != wanted) {
        return wanted;
    }
    let taken: HashSet<_> = editor.volume_names().collect();
    let starting = |start: &str| {
        let rest = wanted.get(start.len()..).unwrap_or_default();
        [start, rest].concat().trim_end_matches('-').to_owned()
    };
    let (mut name, mut attempt) = (starting("fluid-"), 0_u64);
    while taken.contains(&*name) {
        // The digest gets longer every 64 attempts, so the loop ends even if the pod uses every short name.
        let digest = names::digest(&[&wanted, &attempt.to_string()]);
        name = starting(&format!("fluid-{}-", &digest[..digest.len().min(3 + attempt as usize / 64)]));
        attempt += 1;
    }
    name
}

/// A relative path that no other pod has.
pub fn unique_folder(pod: Pod<'_>) -> String {
    let (name, suffix) =
        if pod.name().is_empty() { (pod.generate_name(), "--generate-name") } else { (pod.name(), "") };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("{name}{suffix}/{}-{:08x}", now.as_micros(), fastrand::u32(..))
}
