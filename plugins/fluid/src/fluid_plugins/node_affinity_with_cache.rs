//! NodeAffinityWithCache: prefers or requires the nodes near a pod's cached datasets.

use podsmith_api::Refusal;
use podsmith_api::json::{pairs, text};
use serde_json::Value;

use crate::affinity::{Affinity, has_label, preference};
use crate::editor::PodEditor;
use crate::lookup::DatasetPvc;
use crate::profile::TieredLocality;

pub fn apply(
    locality: &TieredLocality,
    datasets: &[DatasetPvc<'_>],
    editor: &mut PodEditor<'_>,
    affinity: &mut Affinity<'_>,
) -> Result<(), Refusal> {
    let selected = pairs(&editor.pod.spec()["nodeSelector"]).map(|(key, _)| key.as_str());
    if let Some(key) = affinity.keys().chain(selected).find(|key| locality.has_label(key)) {
        editor
            .reply
            .explain(format_args!("NodeAffinityWithCache does nothing: the pod already selects nodes by {key}"));
        return Ok(());
    }
    let mut preferred = Vec::new();
    for pvc in datasets {
        if editor.pod.label(&["fluid.io/dataset.", &pvc.name, ".sched"].concat()) == Some("required") {
            let alternatives = candidates(pvc, |name| locality.requires(name).then_some(()));
            affinity.require(&alternatives.map(|((), expression)| vec![expression]).collect::<Vec<_>>())?;
        } else {
            let weighted = candidates(pvc, |name| locality.weight(name));
            preferred.extend(weighted.map(|(weight, expression)| preference(weight, expression)));
        }
    }
    affinity.prefer(preferred);
    Ok(())
}

/// The node expressions that mean "near this dataset", each with its value from `setting`. Labels for which `setting`
/// returns `None` are skipped.
fn candidates<T>(pvc: &DatasetPvc<'_>, setting: impl Fn(&str) -> Option<T> + Copy) -> impl Iterator<Item = (T, Value)> {
    let built_in = [("fluid.io/node", &pvc.dataset.worker_label), ("fluid.io/fuse", &pvc.dataset.fuse_label)];
    let built_in =
        built_in.into_iter().filter_map(move |(name, label)| Some((setting(name)?, has_label(label, "true"))));
    let stated = pvc.runtime.cache_affinity.iter();
    built_in.chain(stated.filter_map(move |expression| Some((setting(text(&expression["key"]))?, expression.clone()))))
}
