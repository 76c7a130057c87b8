//! Finds podsmith's gates, finalizers and status marks across a cluster, with the user's rights.

use anyhow::Context as _;
use podsmith_control::{ApiError, Client, Context};

use super::live::Live;
use podsmith_engine::config::Configured;
use podsmith_runtime::release::{self, Leftover};

/// What is still there where its plugin no longer enforces, with the plugin's name.
pub async fn stranded(live: &Live, context: &Context) -> anyhow::Result<Vec<(&'static str, Leftover)>> {
    let workloads = context.workloads();
    let mut stranded = Vec::new();
    for plugin in &live.chain.config().plugins {
        let mut found = gates_and_finalizers(plugin, &live.client).await.context("cannot list gates and finalizers")?;
        found.extend(workloads.iter().filter_map(|it| release::status_marks(&plugin.interest.status_keys, it)));
        for leftover in found {
            if !context.read(|cluster| release::is_served(plugin, &leftover.namespace, cluster)).await? {
                stranded.push((plugin.name, leftover));
            }
        }
    }
    Ok(stranded)
}

/// A plugin's gates and finalizers. A user who may not look everywhere, such as the chart's hook, finds those in the
/// namespaces that podsmith serves or has served.
pub async fn gates_and_finalizers(plugin: &Configured, client: &Client) -> Result<Vec<Leftover>, ApiError> {
    match release::gates_and_finalizers(plugin, client, "").await {
        Err(error) if error.is_forbidden() => {}
        everywhere => return everywhere,
    }
    let listed = plugin.interest.served_namespaces.clone().unwrap_or_default();
    let mut namespaces = release::namespaces_with_role(client).await?;
    namespaces.extend(listed.iter().cloned());
    let mut found = Vec::new();
    for namespace in namespaces {
        match release::gates_and_finalizers(plugin, client, &namespace).await {
            Err(error) if error.is_forbidden() && !(plugin.enforces() && listed.contains(&namespace)) => {}
            inside => found.extend(inside?),
        }
    }
    Ok(found)
}
