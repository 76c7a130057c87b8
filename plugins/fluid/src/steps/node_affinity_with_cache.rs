//! NodeAffinityWithCache: draws a pod to where its datasets are cached.

use podsmith_api::Refusal;
use podsmith_api::json::text;
use serde_json::Value;

use crate::admission::{Affinity, Claimed, Draft, has_label, preference};
use crate::profile::Localities;

pub fn apply(
    localities: &Localities,
    datasets: &[Claimed<'_>],
    draft: &mut Draft<'_>,
    affinity: &mut Affinity<'_>,
) -> Result<(), Refusal> {
    let selected = draft.pod.spec()["nodeSelector"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    if let Some(key) = affinity.keys().chain(selected).find(|key| localities.names(key)) {
        draft.reply.explain(format_args!("NodeAffinityWithCache does nothing: the pod chooses by {key} already"));
        return Ok(());
    }
    let mut preferred = Vec::new();
    for claimed in datasets {
        if draft.pod.label(&["fluid.io/dataset.", &claimed.claim, ".sched"].concat()) == Some("required") {
            let alternatives = candidates(claimed, |name| localities.requires(name).then_some(()));
            affinity.require(&alternatives.map(|((), expression)| vec![expression]).collect::<Vec<_>>())?;
        } else {
            let weighted = candidates(claimed, |name| localities.weight(name));
            preferred.extend(weighted.map(|(weight, expression)| preference(weight, expression)));
        }
    }
    affinity.prefer(preferred);
    Ok(())
}

/// The ways of being near a dataset for whose names `setting` has something, each with that.
fn candidates<T>(
    claimed: &Claimed<'_>,
    setting: impl Fn(&str) -> Option<T> + Copy,
) -> impl Iterator<Item = (T, Value)> {
    let built_in = [("fluid.io/node", &claimed.dataset.worker_label), ("fluid.io/fuse", &claimed.dataset.fuse_label)];
    let built_in =
        built_in.into_iter().filter_map(move |(name, label)| Some((setting(name)?, has_label(label, "true"))));
    let stated = claimed.runtime.cache_affinity.iter();
    built_in.chain(stated.filter_map(move |expression| Some((setting(text(&expression["key"]))?, expression.clone()))))
}
