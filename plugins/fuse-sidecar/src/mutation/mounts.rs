//! A pod's `volumeMounts`, by volume.

use std::collections::HashMap;

use podsmith_api::json::text;
use podsmith_api::{Container, Path, Pod, path};
use serde_json::Value;

pub struct MountsByVolume<'a>(HashMap<&'a str, Vec<Mount<'a>>>);

/// One entry of a container's `volumeMounts`.
#[derive(Clone, Copy)]
pub struct Mount<'a> {
    pub container: Container<'a>,
    index: usize,
    pub json: &'a Value,
}

impl<'a> MountsByVolume<'a> {
    pub fn of(pod: Pod<'a>) -> Self {
        let mut by_volume = HashMap::<_, Vec<_>>::new();
        for container in pod.all_containers() {
            for (index, json) in container.mounts().iter().enumerate() {
                let mount = Mount { container, index, json };
                by_volume.entry(text(&mount.json["name"])).or_default().push(mount);
            }
        }
        Self(by_volume)
    }

    /// In the order of the pod's containers.
    pub fn of_volume(&self, name: &str) -> &[Mount<'a>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Mount<'a> {
    pub fn field(self, name: &'static str) -> Path {
        self.container.path().join(&path!["volumeMounts", self.index, name])
    }
}
