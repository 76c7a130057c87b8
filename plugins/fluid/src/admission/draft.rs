//! The pod as the steps so far have left it.
//!
//! A patch is applied only after the plugin returns, yet each step has to see what the earlier ones did. Rather than
//! copy the pod, a draft keeps an outline of its volumes and containers, and changes both outline and patch.

use std::borrow::Cow;

use podsmith_api::json::{items, text};
use podsmith_api::{Path, Pod, Reply, path};
use serde_json::Value;

pub struct Draft<'a> {
    /// The pod before any step.
    pub pod: Pod<'a>,
    pub reply: &'a mut Reply,
    volumes: Vec<Volume<'a>>,
    containers: [Vec<Container<'a>>; 2],
}

/// One of a pod's two lists of containers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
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
    pub takes_hook: bool,
    pub mounts: Vec<Mount<'a>>,
}

pub struct Mount<'a> {
    volume: Cow<'a, str>,
    pub path: Cow<'a, str>,
    pub has_propagation: bool,
    is_recursively_read_only: bool,
}

/// Where a mount stands, until a container is added.
#[derive(Clone, Copy)]
pub struct MountAt {
    pub list: List,
    pub container: usize,
    pub index: usize,
    /// Whether its volume asks for the claim read-only.
    pub is_read_only: bool,
}

impl<'a> Draft<'a> {
    pub fn new(pod: Pod<'a>, reply: &'a mut Reply) -> Self {
        let outline = |which: List| {
            items(&pod.spec()[which.field()]).iter().map(|json| Container::of(json, which, Cow::Borrowed)).collect()
        };
        let volumes = pod.volumes().iter().map(|json| Volume::of(json, Cow::Borrowed)).collect();
        Self { pod, reply, volumes, containers: [List::Init, List::Main].map(outline) }
    }

    pub fn containers(&self, list: List) -> &[Container<'a>] {
        &self.containers[list as usize]
    }

    pub fn has_container(&self, name: &str) -> bool {
        self.containers.iter().flatten().any(|container| container.name == name)
    }

    pub fn has_volume(&self, name: &str) -> bool {
        self.volumes.iter().any(|volume| volume.name == name)
    }

    pub fn volumes_of(&self, claim: &str) -> impl Iterator<Item = &Volume<'a>> {
        self.volumes.iter().filter(move |volume| volume.claim.as_deref() == Some(claim))
    }

    /// Every mount of a claim, those of init containers first.
    pub fn mounts_of(&self, claim: &str) -> Vec<MountAt> {
        let volumes: Vec<_> = self.volumes_of(claim).collect();
        let mut found = Vec::new();
        for list in [List::Init, List::Main] {
            for (container, Container { mounts, .. }) in self.containers(list).iter().enumerate() {
                for (index, mount) in mounts.iter().enumerate() {
                    let Some(volume) = volumes.iter().find(|volume| volume.name == mount.volume) else { continue };
                    found.push(MountAt { list, container, index, is_read_only: volume.is_read_only });
                }
            }
        }
        found
    }

    pub fn mount(&self, at: MountAt) -> &Mount<'a> {
        &self.containers(at.list)[at.container].mounts[at.index]
    }

    pub fn add_volume(&mut self, volume: Value) {
        self.volumes.push(Volume::of(&volume, owned));
        self.reply.patch.add(path!["spec", "volumes"], "name", volume);
    }

    /// Gives each volume of a claim another source.
    pub fn replace_claim(&mut self, claim: &str, source: &'static str, value: &Value) {
        for (index, volume) in self.volumes.iter_mut().enumerate() {
            if volume.claim.take_if(|name| name == claim).is_some() {
                self.reply.patch.remove(path!["spec", "volumes", index, "persistentVolumeClaim"]);
                self.reply.patch.set(path!["spec", "volumes", index, source], value.clone());
            }
        }
    }

    pub fn insert_container(&mut self, list: List, position: usize, container: Value) {
        self.containers[list as usize].insert(position, Container::of(&container, list, owned));
        self.reply.patch.insert(path!["spec", list.field()], position, "name", container);
    }

    /// Appends a mount, unless the container has one at that path.
    pub fn add_mount(&mut self, list: List, container: usize, mount: Value) {
        let mounts = &mut self.containers[list as usize][container].mounts;
        if !mounts.iter().any(|other| mount["mountPath"] == *other.path) {
            mounts.push(Mount::of(&mount, owned));
            self.reply.patch.add(path!["spec", list.field(), container, "volumeMounts"], "mountPath", mount);
        }
    }

    pub fn set_post_start(&mut self, list: List, container: usize, hook: Value) {
        self.containers[list as usize][container].takes_hook = false;
        self.reply.patch.set(path!["spec", list.field(), container, "lifecycle", "postStart"], hook);
    }

    /// Lets a mount follow the node's, so that it shows a file system which is mounted later, or again.
    pub fn follow_host(&mut self, at: MountAt) {
        let mount = &mut self.containers[at.list as usize][at.container].mounts[at.index];
        if mount.is_recursively_read_only {
            let path = &mount.path;
            self.reply.warn(format!("{path}: recursiveReadOnly rules out propagation, so a remount will not show"));
            return;
        }
        mount.has_propagation = true;
        self.reply.patch.set(at.field("mountPropagation"), "HostToContainer");
    }
}

impl List {
    fn field(self) -> &'static str {
        match self {
            Self::Init => "initContainers",
            Self::Main => "containers",
        }
    }
}

impl MountAt {
    pub fn field(self, name: &'static str) -> Path {
        path!["spec", self.list.field(), self.container, "volumeMounts", self.index, name]
    }
}

/// How an outline keeps a name: borrowed from the request, or copied from what goes into the patch.
type Keep<'j, 'a> = fn(&'j str) -> Cow<'a, str>;

fn owned<'a>(name: &str) -> Cow<'a, str> {
    Cow::Owned(name.to_owned())
}

impl<'a> Volume<'a> {
    fn of<'j>(json: &'j Value, keep: Keep<'j, 'a>) -> Self {
        let source = &json["persistentVolumeClaim"];
        let claim = source["claimName"].as_str().map(keep);
        Self { name: keep(text(&json["name"])), claim, is_read_only: source["readOnly"] == true }
    }
}

impl<'a> Container<'a> {
    fn of<'j>(json: &'j Value, which: List, keep: Keep<'j, 'a>) -> Self {
        let keeps_running = which == List::Main || json["restartPolicy"] == "Always";
        Self {
            name: keep(text(&json["name"])),
            takes_hook: keeps_running && json["lifecycle"]["postStart"].is_null(),
            mounts: items(&json["volumeMounts"]).iter().map(|mount| Mount::of(mount, keep)).collect(),
        }
    }
}

impl<'a> Mount<'a> {
    fn of<'j>(json: &'j Value, keep: Keep<'j, 'a>) -> Self {
        Self {
            volume: keep(text(&json["name"])),
            path: keep(text(&json["mountPath"])),
            has_propagation: !json["mountPropagation"].is_null(),
            is_recursively_read_only: matches!(text(&json["recursiveReadOnly"]), "Enabled" | "IfPossible"),
        }
    }
}
