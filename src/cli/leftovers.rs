//! Finds podsmith's gates, finalizers and status keys across a cluster, with the user's permissions.

use anyhow::Context as _;
use podsmith_control::{ApiError, Client, Context};
use podsmith_engine::config::ConfiguredPlugin;
use podsmith_runtime::release::{self, Leftover};

use super::live::LiveCluster;

/// The leftovers in namespaces where their plugin no longer enforces, each with the plugin's name.
pub async fn stranded(live: &LiveCluster, context: &Context) -> anyhow::Result<Vec<(&'static str, Leftover)>> {
    let workloads = context.workloads();
    let mut stranded = Vec::new();
    for plugin in &live.chain.config().plugins {
        let mut found = gates_and_finalizers(plugin, &live.client).await.context("cannot list gates and finalizers")?;
        found.extend(workloads.iter().filter_map(|it| release::find_status_keys(&plugin.interest.status_keys, it)));
        for leftover in found {
            if !context.read(|cluster| release::is_served(plugin, &leftover.namespace, cluster)).await? {
                stranded.push((plugin.name, leftover));
            }
        }
    }
    Ok(stranded)
}

/// A plugin's gates and finalizers. A user who may not list cluster-wide searches only the namespaces that
/// podsmith serves or has served.
pub async fn gates_and_finalizers(plugin: &ConfiguredPlugin, client: &Client) -> Result<Vec<Leftover>, ApiError> {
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
