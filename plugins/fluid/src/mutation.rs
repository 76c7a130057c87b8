//! Mutates one pod: finds whether it is serverless or serverful, resolves its datasets, and runs Fluid's plugins.

use podsmith_api::{Error, PodRequest, Reply, Result};

use crate::editor::PodEditor;
use crate::error::MutationError;
use crate::keys::{self, is_true};
use crate::lookup::Lookup;
use crate::{Fluid, fluid_plugins};

pub fn mutate_pod(plugin: &Fluid, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let pod = request.pod;
    let is_serverless = is_true(pod, &keys::SERVERLESS) || is_true(pod, &keys::OBSOLETE_SERVERLESS);
    if !is_serverless && !is_true(pod, &keys::SERVERFUL) {
        reply.explain(format_args!("it has neither {}=true nor {}=true", keys::SERVERLESS.name, keys::SERVERFUL.name));
        return Ok(());
    }
    if pod.get(&keys::ENABLE_INJECTION) == Some("false") || is_true(pod, &keys::DONE) {
        reply.explain(format_args!("it has {}=false or {}=true", keys::ENABLE_INJECTION.name, keys::DONE.name));
        return Ok(());
    }
    // A workload is often applied together with its Dataset, so the cluster's state can refuse only real pods.
    let is_preview = request.preview.is_some();
    let warning = match run(plugin, request, is_serverless, reply) {
        Ok(()) => return Ok(()),
        Err(MutationError::NotReady(refusal)) if is_preview => {
            format!("its pods are refused for now: {}", refusal.problem)
        }
        Err(MutationError::Other(Error::Failed(cause))) if is_preview => {
            format!("its pods could not be checked: {cause}")
        }
        Err(MutationError::NotReady(refusal)) => return Err(refusal.into()),
        Err(MutationError::Other(error)) => return Err(error),
    };
    reply.patch = podsmith_api::Patch::default();
    reply.warn(warning);
    Ok(())
}

fn run(plugin: &Fluid, request: &PodRequest<'_>, is_serverless: bool, reply: &mut Reply) -> Result<(), MutationError> {
    let lookup = Lookup::new(request, is_serverless);
    let datasets = lookup.datasets(reply)?;
    let lists = if is_serverless { &plugin.profile.serverless } else { &plugin.profile.serverful };
    let list = if datasets.is_empty() { &lists.without_dataset } else { &lists.with_dataset };
    let class = if is_serverless { "serverless" } else { "serverful" };
    reply.explain(format_args!("it is {class}, with {} dataset claims; the profile lists {list:?}", datasets.len()));
    fluid_plugins::run(list, &plugin.config, &plugin.profile, &lookup, &datasets, PodEditor::new(request.pod, reply))
}
