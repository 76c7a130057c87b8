//! Points each of an app's mounts at a view of its FUSE volume. Mounts with the same sub-path and access share a view.

use std::collections::HashMap;

use podsmith_api::json::{items, text};
use podsmith_api::{Container, Patch, Refusal, names};
use podsmith_fuse_layout::{Role, Segment, View};
use serde_json::Value;

use super::mounts::{Mount, MountsByVolume};
use super::{sub_path, volume};

/// For the sub-paths of one volume. Each mount with a variable that only the kubelet knows needs its own copies.
const MAX_VARIABLES: usize = 256;
/// For a sub-path that an earlier call wrote, which each of its mounts copies. podsmith's own are shorter.
const MAX_SEGMENTS: usize = 1024;
/// One mistake in a container's variables can refuse each of its mounts, at the same cost each time.
const MAX_REFUSALS: usize = 100;

/// The views of one FUSE volume.
pub struct Views<'a> {
    volume: &'a str,
    /// The first is the whole file system, under the volume's own name.
    all: Vec<View>,
    /// How many of `all` the pod already had.
    existing: usize,
    positions: HashMap<(bool, Vec<Segment>), usize>,
    /// The variables that the sidecar needs for the added views.
    pub env: Vec<Value>,
}

impl<'a> Views<'a> {
    pub fn new(volume: &'a str, read_only: bool) -> Self {
        Self::with(volume, read_only, [])
    }

    /// The views that an earlier call gave a sidecar.
    pub fn of_sidecar(volume: &'a str, sidecar: Container<'_>) -> Self {
        let arguments = || items(&sidecar.json()["command"]).iter().filter_map(Value::as_str);
        Self::with(volume, arguments().any(|it| it == "--read-only"), arguments().filter_map(View::from_argument))
    }

    fn with(volume: &'a str, read_only: bool, others: impl IntoIterator<Item = View>) -> Self {
        let whole = View { name: volume.into(), read_only, sub_path: Vec::new() };
        let all: Vec<_> = [whole].into_iter().chain(others).collect();
        let positions = all.iter().map(|view| (view.read_only, view.sub_path.clone())).zip(0..).collect();
        Self { volume, existing: all.len(), all, positions, env: Vec::new() }
    }

    /// Returns each mount with the position of its view.
    pub fn assign<'p>(
        &mut self,
        mounts: &mut MountsByVolume<'p>,
        patch: &mut Patch,
        refusals: &mut Vec<Refusal>,
    ) -> Vec<(Mount<'p>, usize)> {
        let mut assigned = Vec::new();
        for base in 0..self.existing {
            for mount in mounts.take(&self.all[base].name) {
                if refusals.len() >= MAX_REFUSALS {
                    return assigned;
                }
                match self.view_for_mount(base, mount) {
                    Ok(position) => {
                        redirect_mount(mount, &self.all[position], patch);
                        assigned.push((mount, position));
                    }
                    Err(refusal) => refusals.push(refusal),
                }
            }
        }
        assigned
    }

    /// The view that results when a mount's own `subPath` and `readOnly` apply to the view that it names.
    fn view_for_mount(&mut self, base: usize, mount: Mount<'_>) -> Result<usize, Refusal> {
        let name = names::fitted(&format!("podsmith-view-{}-{}", self.volume, self.all.len()));
        let own = sub_path::read(mount, &name)?;
        if self.env.len() + own.env.len() > MAX_VARIABLES {
            let problem = format!("the volume's sub-paths need over {MAX_VARIABLES} variables, which is the limit");
            let fix = "mount a folder above them once, or give the variables plain values";
            return Err(Refusal::new(mount.field("subPathExpr"), problem, fix));
        }
        if self.all[base].sub_path.len() > MAX_SEGMENTS {
            let problem = format!("names a view whose sub-path has over {MAX_SEGMENTS} parts");
            return Err(Refusal::new(mount.field("name"), problem, "mount the FUSE volume itself"));
        }
        let read_only = self.all[base].read_only || mount.json["readOnly"] == true;
        let mut sub_path = self.all[base].sub_path.clone();
        if !sub_path.is_empty() && !own.segments.is_empty() {
            sub_path.push(Segment::Text("/".into()));
        }
        sub_path.extend(own.segments);
        Ok(*self.positions.entry((read_only, sub_path.clone())).or_insert_with(|| {
            self.env.extend(own.env);
            self.all.push(View { name, read_only, sub_path });
            self.all.len() - 1
        }))
    }

    pub fn get(&self, position: usize) -> &View {
        &self.all[position]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|view| view.name.as_str())
    }

    pub fn added(&self) -> &[View] {
        &self.all[self.existing..]
    }

    pub fn new_volumes(&self) -> impl Iterator<Item = Value> {
        self.added().iter().map(|view| volume::for_role(&view.name, Role::View { volume: self.volume }, view.read_only))
    }
}

fn redirect_mount(mount: Mount<'_>, view: &View, patch: &mut Patch) {
    if text(&mount.json["name"]) != view.name {
        patch.set(mount.field("name"), view.name.as_str());
    }
    // `recursiveReadOnly` is incompatible with mount propagation, and adds nothing here: a view has no mounts below it.
    for field in ["subPath", "subPathExpr", "recursiveReadOnly"] {
        if !mount.json[field].is_null() {
            patch.remove(mount.field(field));
        }
    }
    // This is how the mount of a restarted daemon reaches the container.
    if text(&mount.json["mountPropagation"]) != "Bidirectional" {
        patch.set(mount.field("mountPropagation"), "HostToContainer");
    }
    if view.read_only {
        patch.set(mount.field("readOnly"), true);
    }
}
