//! DatasetUsageInjector: lists a pod's datasets in an annotation.

use crate::editor::PodEditor;
use crate::keys::DATASETS_IN_USE;
use crate::lookup::DatasetPvc;

pub fn apply<'a>(datasets: impl Iterator<Item = &'a DatasetPvc<'a>>, editor: &mut PodEditor<'_>) {
    let mut names: Vec<_> = datasets.map(|pvc| &*pvc.dataset.name).collect();
    if names.is_empty() {
        return;
    }
    let listed = editor.pod.get(&DATASETS_IN_USE).unwrap_or_default();
    names.extend(listed.split(',').map(str::trim).filter(|name| !name.is_empty()));
    names.sort_unstable();
    names.dedup();
    editor.reply.patch.set_key(&DATASETS_IN_USE, names.join(","));
}
