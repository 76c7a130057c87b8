//! Fluid's seven webhook plugins, one per module. They all run inside podsmith's one `fluid` plugin.

mod dataset_usage;
mod file_prefetcher;
mod fuse_sidecar;
mod mount_propagation;
mod node_affinity_with_cache;
mod prefer_nodes_without_cache;
mod require_node_with_fuse;

use std::ops::ControlFlow;

use crate::affinity::Affinity;
use crate::config::Config;
use crate::editor::PodEditor;
use crate::error::MutationError;
use crate::lookup::{DatasetPvc, Lookup};
use crate::profile::{FluidPlugin, Profile};

/// Runs the listed plugins in order, until one stops the list. podsmith's own chain continues either way.
pub fn run<'a>(
    list: &[FluidPlugin],
    config: &Config,
    profile: &Profile,
    lookup: &Lookup<'a>,
    datasets: &[DatasetPvc<'a>],
    mut editor: PodEditor<'_>,
) -> Result<(), MutationError> {
    let mut affinity = Affinity::of(editor.pod);
    let (mut records_usage, mut nested) = (false, Vec::new());
    for fluid_plugin in list {
        let mut flow = ControlFlow::Continue(());
        match fluid_plugin {
            // Deferred to the end, so that it also lists the nested datasets that FuseSidecar finds.
            FluidPlugin::DatasetUsageInjector => records_usage = true,
            FluidPlugin::FilePrefetcher => file_prefetcher::apply(&config.prefetcher_image, datasets, &mut editor)?,
            FluidPlugin::FuseSidecar => nested.extend(fuse_sidecar::apply(config, lookup, datasets, &mut editor)?),
            FluidPlugin::MountPropagationInjector => mount_propagation::apply(datasets, &mut editor),
            FluidPlugin::NodeAffinityWithCache => {
                node_affinity_with_cache::apply(&profile.locality, datasets, &mut editor, &mut affinity)?;
            }
            FluidPlugin::PreferNodesWithoutCache => flow = prefer_nodes_without_cache::apply(datasets, &mut affinity),
            FluidPlugin::RequireNodeWithFuse => require_node_with_fuse::apply(datasets, &mut editor, &mut affinity)?,
        }
        if flow.is_break() {
            editor.reply.explain(format_args!("{fluid_plugin:?} ends the list"));
            break;
        }
    }
    affinity.save(&mut editor.reply.patch);
    if records_usage {
        dataset_usage::apply(datasets.iter().chain(&nested), &mut editor);
    }
    Ok(())
}
