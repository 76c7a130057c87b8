//! MountPropagationInjector: lets dataset mounts recover when the node's fuse daemon restarts.

use crate::editor::PodEditor;
use crate::lookup::DatasetPvc;

pub fn apply(datasets: &[DatasetPvc<'_>], editor: &mut PodEditor<'_>) {
    for pvc in datasets {
        for at in editor.mounts_of(&pvc.name) {
            if !editor.mount(at).has_propagation {
                editor.set_host_propagation(at);
            }
        }
    }
}
