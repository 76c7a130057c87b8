//! Edits a pod's volumes and containers.
//!
//! The patch is applied only after podsmith's plugin returns, but each Fluid plugin has to see what the earlier ones
//! did. To avoid copying the pod, the editor keeps a summary of its volumes and containers, and updates both the
//! summary and the patch.

use std::borrow::Cow;

use podsmith_api::json::{items, text};
use podsmith_api::{Path, Pod, Reply, path};
use serde_json::Value;

pub struct PodEditor<'a> {
    /// The pod before any edit.
    pub pod: Pod<'a>,
    pub reply: &'a mut Reply,
    volumes: Vec<Volume<'a>>,
    containers: [Vec<Container<'a>>; 2],
}

/// One of a pod's two lists of containers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContainerList {
    Init,
    Main,
}

pub struct Volume<'a> {
    pub name: Cow<'a, str>,
    claim: Option<Cow<'a, str>>,
    is_read_only: bool,
}

pub struct Container<'a> {
    pub name: Cow<'a, str>,
    /// Whether it has no postStart hook, and Kubernetes would allow one.
    pub can_add_post_start: bool,
    pub mounts: Vec<Mount<'a>>,
}

pub struct Mount<'a> {
    volume: Cow<'a, str>,
    pub path: Cow<'a, str>,
    pub has_propagation: bool,
    is_recursively_read_only: bool,
}

/// The position of a volume mount. Inserting a container invalidates it.
#[derive(Clone, Copy)]
pub struct MountRef {
    pub list: ContainerList,
    pub container: usize,
    pub index: usize,
    /// Whether the mount's volume sets `readOnly` on its claim.
    pub is_read_only: bool,
}

impl<'a> PodEditor<'a> {
    pub fn new(pod: Pod<'a>, reply: &'a mut Reply) -> Self {
        let summarize = |list: ContainerList| {
            items(&pod.spec()[list.field()]).iter().map(|json| Container::of(json, list, Cow::Borrowed)).collect()
        };
        let volumes = pod.volumes().iter().map(|json| Volume::of(json, Cow::Borrowed)).collect();
        Self { pod, reply, volumes, containers: [ContainerList::Init, ContainerList::Main].map(summarize) }
    }

    pub fn containers(&self, list: ContainerList) -> &[Container<'a>] {
        &self.containers[list as usize]
    }

    pub fn container_names(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().flatten().map(|container| &*container.name)
    }

    pub fn volume_names(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().map(|volume| &*volume.name)
    }

    pub fn volumes_of(&self, claim: &str) -> impl Iterator<Item = &Volume<'a>> {
        self.volumes.iter().filter(move |volume| volume.claim.as_deref() == Some(claim))
    }

    /// Every mount of a claim, those of init containers first.
    pub fn mounts_of(&self, claim: &str) -> Vec<MountRef> {
        let mut volumes: Vec<_> = self.volumes_of(claim).collect();
        volumes.sort_by_key(|volume| &volume.name);
        let mut found = Vec::new();
        for list in [ContainerList::Init, ContainerList::Main] {
            for (container, Container { mounts, .. }) in self.containers(list).iter().enumerate() {
                for (index, mount) in mounts.iter().enumerate() {
                    let Ok(volume) = volumes.binary_search_by_key(&&mount.volume, |it| &it.name) else { continue };
                    found.push(MountRef { list, container, index, is_read_only: volumes[volume].is_read_only });
                }
            }
        }
        found
    }

    pub fn mount(&self, at: MountRef) -> &Mount<'a> {
        &self.containers(at.list)[at.container].mounts[at.index]
    }

    pub fn add_volume(&mut self, volume: Value) {
        self.volumes.push(Volume::of(&volume, owned));
        self.reply.patch.add(path!["spec", "volumes"], "name", volume);
    }

    /// Replaces the source of each volume that refers to a claim.
    pub fn replace_claim(&mut self, claim: &str, source: &'static str, value: &Value) {
        for (index, volume) in self.volumes.iter_mut().enumerate() {
            if volume.claim.take_if(|name| name == claim).is_some() {
                self.reply.patch.remove(path!["spec", "volumes", index, "persistentVolumeClaim"]);
                self.reply.patch.set(path!["spec", "volumes", index, source], value.clone());
            }
        }
    }

    pub fn insert_container(&mut self, list: ContainerList, position: usize, container: Value) {
        self.containers[list as usize].insert(position, Container::of(&container, list, owned));
        self.reply.patch.insert(path!["spec", list.field()], position, "name", container);
    }

    /// Appends a mount, unless the container has one at that path.
    pub fn add_mount(&mut self, list: ContainerList, container: usize, mount: Value) {
        let mounts = &mut self.containers[list as usize][container].mounts;
        if !mounts.iter().any(|other| mount["mountPath"] == *other.path) {
            mounts.push(Mount::of(&mount, owned));
            self.reply.patch.add(path!["spec", list.field(), container, "volumeMounts"], "mountPath", mount);
        }
    }

    pub fn set_post_start(&mut self, list: ContainerList, container: usize, hook: Value) {
        self.containers[list as usize][container].can_add_post_start = false;
        self.reply.patch.set(path!["spec", list.field(), container, "lifecycle", "postStart"], hook);
    }

    /// Sets `HostToContainer`, so that the container sees a file system that is mounted later, or remounted.
    pub fn set_host_propagation(&mut self, at: MountRef) {
        let mount = &mut self.containers[at.list as usize][at.container].mounts[at.index];
        if mount.is_recursively_read_only {
            let path = &mount.path;
            self.reply.warn(format!(
                "{path}: recursiveReadOnly rules out mount propagation, so the container will not see a remount"
            ));
            return;
        }
        mount.has_propagation = true;
        self.reply.patch.set(at.field("mountPropagation"), "HostToContainer");
    }
}

impl ContainerList {
    fn field(self) -> &'static str {
        match self {
            Self::Init => "initContainers",
            Self::Main => "containers",
        }
    }
}

impl MountRef {
    pub fn field(self, name: &'static str) -> Path {
        path!["spec", self.list.field(), self.container, "volumeMounts", self.index, name]
    }
}

/// How the summary stores a string: borrowed from the request, or copied from a value that moves into the patch.
type ToCow<'j, 'a> = fn(&'j str) -> Cow<'a, str>;

fn owned<'a>(name: &str) -> Cow<'a, str> {
    Cow::Owned(name.to_owned())
}

impl<'a> Volume<'a> {
    fn of<'j>(json: &'j Value, to_cow: ToCow<'j, 'a>) -> Self {
        let source = &json["persistentVolumeClaim"];
        let claim = source["claimName"].as_str().map(to_cow);
        Self { name: to_cow(text(&json["name"])), claim, is_read_only: source["readOnly"] == true }
    }
}

impl<'a> Container<'a> {
    fn of<'j>(json: &'j Value, list: ContainerList, to_cow: ToCow<'j, 'a>) -> Self {
        let keeps_running = list == ContainerList::Main || json["restartPolicy"] == "Always";
        Self {
            name: to_cow(text(&json["name"])),
            can_add_post_start: keeps_running && json["lifecycle"]["postStart"].is_null(),
            mounts: items(&json["volumeMounts"]).iter().map(|mount| Mount::of(mount, to_cow)).collect(),
        }
    }
}

impl<'a> Mount<'a> {
    fn of<'j>(json: &'j Value, to_cow: ToCow<'j, 'a>) -> Self {
        Self {
            volume: to_cow(text(&json["name"])),
            path: to_cow(text(&json["mountPath"])),
            has_propagation: !json["mountPropagation"].is_null(),
            is_recursively_read_only: matches!(text(&json["recursiveReadOnly"]), "Enabled" | "IfPossible"),
        }
    }
}
