//! RequireNodeWithFuse: restricts a pod to the nodes on which the fuse daemons of all its datasets may run.

use std::collections::BTreeMap;

use podsmith_api::Refusal;

use crate::affinity::{Affinity, has_label};
use crate::editor::PodEditor;
use crate::lookup::DatasetPvc;

pub fn apply(
    datasets: &[DatasetPvc<'_>],
    editor: &mut PodEditor<'_>,
    affinity: &mut Affinity<'_>,
) -> Result<(), Refusal> {
    let mut needs = BTreeMap::new();
    for DatasetPvc { dataset, runtime, .. } in datasets.iter().filter(|it| !it.runtime.fuse_selector.is_empty()) {
        for (key, value) in &runtime.fuse_selector {
            let (first, needed) = *needs.entry(key).or_insert((&dataset.name, value));
            if needed != value {
                let second = &dataset.name;
                editor.reply.warn(format!("no node can match: {first} needs {key}={needed}, {second} needs {value}"));
            }
        }
        affinity.require(&[runtime.fuse_selector.iter().map(|(key, value)| has_label(key, value)).collect()])?;
    }
    Ok(())
}
