//! FuseSidecar: replaces a serverless pod's dataset claims with a copy of each dataset's fuse container.

mod app_check;
mod container;
mod inject;
mod naming;
mod options;
mod plan;

use crate::editor::{ContainerList, PodEditor};
use crate::error::MutationError;
use crate::lookup::{DatasetPvc, Lookup};
use crate::{Config, keys};
use options::Options;
use plan::SidecarPlan;

/// What the name of every fuse container starts with.
pub const CONTAINER_PREFIX: &str = "fluid-fuse";

/// Returns the datasets that have a sidecar now. Some may be used only by another dataset's sidecar.
pub fn apply<'a>(
    config: &Config,
    lookup: &Lookup<'a>,
    datasets: &[DatasetPvc<'a>],
    editor: &mut PodEditor<'_>,
) -> Result<Vec<DatasetPvc<'a>>, MutationError> {
    let mut injected = Vec::new();
    // A profile may list FuseSidecar for serverful pods too. They only get the labels.
    if !datasets.is_empty() && lookup.is_serverless() {
        let options = Options::of(config, editor.pod)?;
        let plan = SidecarPlan::new(&options, lookup, datasets, editor)?;
        inject_all(&options, lookup, &plan, datasets, editor)?;
        injected = plan.into_datasets();
    }
    editor.reply.patch.set_key(&keys::DONE, "true");
    editor.reply.patch.set_key(&keys::MANAGED_BY, "fluid");
    Ok(injected)
}

/// Injects in rounds, since a sidecar may mount another dataset's claim. The plan has no cycle, so the loop ends.
fn inject_all(
    options: &Options,
    lookup: &Lookup<'_>,
    plan: &SidecarPlan<'_>,
    datasets: &[DatasetPvc<'_>],
    editor: &mut PodEditor<'_>,
) -> Result<(), MutationError> {
    let mut number =
        editor.containers(ContainerList::Main).iter().filter(|it| it.name.starts_with(CONTAINER_PREFIX)).count();
    let mut round: Vec<_> = datasets.iter().collect();
    while !round.is_empty() {
        app_check::add(options, lookup, &round, editor)?;
        for pvc in round {
            number = naming::unused_number(editor, number);
            if let Some(sidecar) = plan.sidecar(&pvc.name) {
                inject::sidecar(options, lookup, sidecar, number, editor);
            }
            number += 1;
        }
        round = plan.datasets().filter(|pvc| !editor.mounts_of(&pvc.name).is_empty()).collect();
    }
    Ok(())
}
