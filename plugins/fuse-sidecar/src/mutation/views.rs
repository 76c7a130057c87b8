//! Points an app's mount at a view, and says what the other containers need for that view.

use podsmith_api::{Patch, Refusal, names};
use serde_json::{Value, json};

use super::{Mount, sub_path};
use crate::layout::{SLOT, VIEWS, View};

/// A view that the pod does not have yet.
pub struct NewView {
    pub view: View,
    /// For the install container.
    pub env: Vec<Value>,
}

impl NewView {
    /// The view for a mount as its author wrote it. `earlier` counts the views that the volume already has.
    pub fn of(mount: Mount<'_>, volume_is_read_only: bool, earlier: usize) -> Result<Self, Refusal> {
        let name = name(mount.volume(), earlier);
        let sub_path = sub_path::read(mount, &name)?;
        let read_only = volume_is_read_only || mount.json["readOnly"] == true;
        let view = View { name, volume: mount.volume().into(), read_only, sub_path: sub_path.pieces };
        Ok(Self { view, env: sub_path.env })
    }

    pub fn volume(&self) -> Value {
        json!({"name": self.view.name, "emptyDir": empty_dir()})
    }

    pub fn sidecar_mount(&self) -> Value {
        let name = &self.view.name;
        json!({"name": name, "mountPath": format!("{VIEWS}/{name}"), "mountPropagation": "Bidirectional"})
    }

    /// The second is never read. For a `subPath` the kubelet binds the still empty slot, and that bind receives
    /// whatever is mounted on the slot later. When the pod ends the kubelet unmounts its bind layer by layer, and so
    /// the slot too, however the sidecar ended.
    pub fn gate_mounts(&self) -> [Value; 2] {
        let name = &self.view.name;
        [
            json!({"name": name, "mountPath": format!("{VIEWS}/{name}")}),
            json!({"name": name, "mountPath": format!("/podsmith-fuse/held/{name}"), "subPath": SLOT, "readOnly": true}),
        ]
    }
}

/// In memory, because the kubelet then unmounts the volume before it deletes anything, which fails while something is
/// mounted inside. It would delete a volume on disk straight through a mount.
pub fn empty_dir() -> Value {
    json!({"medium": "Memory", "sizeLimit": "1Mi"})
}

pub fn name(volume: &str, earlier: usize) -> String {
    if earlier == 0 { volume.into() } else { names::fitted(&format!("podsmith-view-{volume}-{earlier}")) }
}

pub fn point(mount: Mount<'_>, view: &View, patch: &mut Patch) {
    if mount.volume() != view.name {
        patch.set(mount.field("name"), view.name.as_str());
    }
    patch.set(mount.field("subPath"), SLOT);
    // The second rules out propagation, and adds nothing here: a view has no mounts below it.
    for field in ["subPathExpr", "recursiveReadOnly"].into_iter().filter(|field| !mount.json[field].is_null()) {
        patch.remove(mount.field(field));
    }
    if mount.text("mountPropagation") != "Bidirectional" {
        patch.set(mount.field("mountPropagation"), "HostToContainer");
    }
    if view.read_only {
        patch.set(mount.field("readOnly"), true);
    }
}
