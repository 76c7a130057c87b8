//! A pod's `volumeMounts`, by volume, and the lookups in a container that each of its mounts needs.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::OsStr;

use podsmith_api::json::text;
use podsmith_api::{Container, Path, Pod, path};
use serde_json::Value;

/// A container with more mounts than this gets an index of their paths.
const MAX_SCANNED_MOUNTS: usize = 16;

pub struct MountsByVolume<'a>(HashMap<&'a str, Vec<Mount<'a>>>);

/// One entry of a container's `volumeMounts`.
#[derive(Clone, Copy)]
pub struct Mount<'a> {
    pub container: Container<'a>,
    indexes: &'a ContainerIndexes,
    index: usize,
    pub json: &'a Value,
}

/// Each is built when one of the container's mounts first needs it.
#[derive(Default)]
pub struct ContainerIndexes {
    /// The positions in `env`, sorted by name and then by position.
    variables: OnceCell<Vec<usize>>,
    /// The positions in `volumeMounts`, sorted by path, so that the mounts inside a folder follow it.
    paths: OnceCell<Vec<usize>>,
}

impl ContainerIndexes {
    /// One for each container of the pod.
    pub fn of(pod: Pod<'_>) -> Vec<Self> {
        pod.all_containers().map(|_| Self::default()).collect()
    }
}

impl<'a> MountsByVolume<'a> {
    pub fn of(pod: Pod<'a>, indexes: &'a [ContainerIndexes]) -> Self {
        let mut by_volume = HashMap::<_, Vec<_>>::new();
        for (container, indexes) in pod.all_containers().zip(indexes) {
            for (index, json) in container.mounts().iter().enumerate() {
                let mount = Mount { container, indexes, index, json };
                by_volume.entry(text(&mount.json["name"])).or_default().push(mount);
            }
        }
        Self(by_volume)
    }

    pub fn has_volume(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Removes a volume's mounts, and returns them in the order of the pod's containers.
    pub fn take(&mut self, name: &str) -> Vec<Mount<'a>> {
        self.0.remove(name).unwrap_or_default()
    }
}

impl<'a> Mount<'a> {
    pub fn field(self, name: &'static str) -> Path {
        self.container.path().join(&path!["volumeMounts", self.index, name])
    }

    /// The position of the last variable of this name that comes before `end` in the container's `env`.
    pub fn variable(self, name: &str, end: usize) -> Option<usize> {
        let env = self.container.env();
        let key = |position: &usize| (text(&env[*position]["name"]), *position);
        let sorted = self.indexes.variables.get_or_init(|| sorted_positions(env.len(), key));
        let earlier = &sorted[..sorted.partition_point(|position| key(position) < (name, end))];
        earlier.last().copied().filter(|position| key(position).0 == name)
    }

    /// The path of another of the container's mounts that lies inside this one.
    pub fn inner_mount(self) -> Option<&'a str> {
        let (mounts, outer) = (self.container.mounts(), text(&self.json["mountPath"]));
        let path = |position: &usize| text(&mounts[*position]["mountPath"]);
        if mounts.len() <= MAX_SCANNED_MOUNTS {
            return (0..mounts.len()).map(|position| path(&position)).find(|inner| is_below(inner, outer));
        }
        let key = |position: &usize| Vec::from_iter(steps(path(position)));
        let sorted = self.indexes.paths.get_or_init(|| sorted_positions(mounts.len(), key));
        let next = sorted.get(sorted.partition_point(|position| steps(path(position)).le(steps(outer))));
        next.map(path).filter(|inner| is_below(inner, outer))
    }
}

fn sorted_positions<K: Ord>(count: usize, key: impl FnMut(&usize) -> K) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..count);
    positions.sort_by_cached_key(key);
    positions
}

pub fn is_below(inner: &str, outer: &str) -> bool {
    let mut inner = steps(inner);
    steps(outer).all(|step| inner.next() == Some(step)) && inner.next().is_some()
}

fn steps(path: &str) -> impl Iterator<Item = &OsStr> {
    std::path::Path::new(path).iter().filter(|step| *step != ".")
}
