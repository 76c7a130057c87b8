//! Removes what podsmith has put into the cluster and no running pod needs, for disabled plugins too.

use std::collections::BTreeSet;
use std::io::{Write, stdout};
use std::time::Duration;

use anstream::eprintln;
use podsmith_api::keys::MANAGED;
use podsmith_api::{Workload, WorkloadKind};
use podsmith_control::{ApiError, Context, Error};
use podsmith_runtime::release::{Leftover, find_status_keys, namespaces_with_role, remove_role};

use crate::cli::live::LiveCluster;
use crate::cli::{ERROR, WARNING, leftovers};

/// A removed key can come back: the API server calls podsmith for a moment after the registration is deleted, and a
/// Deployment copies its annotations to its ReplicaSet.
const MAX_ROUNDS: usize = 6;
const PAUSE: Duration = Duration::from_millis(500);

/// Returns whether everything that could block pods or deletions is gone.
pub async fn run(live: &LiveCluster, context: &Context, dry_run: bool) -> anyhow::Result<bool> {
    let (client, mut is_complete) = (&live.client, true);
    for plugin in &live.chain.config().plugins {
        let name = plugin.name;
        let find = || leftovers::gates_and_finalizers(plugin, client);
        if let Some(error) = remove_all(live, find, &format!("{name}: lift"), dry_run).await? {
            eprintln!("{ERROR}error:{ERROR:#} {name} could not release everything: {error}; run this again");
            is_complete = false;
        }
        let Some(controller) = live.controllers.create(plugin) else { continue };
        match controller.release(context, dry_run).await {
            Ok(lines) => lines.iter().try_for_each(|line| writeln!(stdout(), "{name}: {line}"))?,
            // The chart's hook has only the permissions that the config needs, and must not fail for lack of others.
            Err(Error::Api(error)) if error.is_forbidden() => {
                if plugin.enabled {
                    eprintln!("{WARNING}warning:{WARNING:#} {name} may have left objects behind: {error}");
                }
            }
            Err(error) => {
                eprintln!("{ERROR}error:{ERROR:#} {name} could not remove everything: {error}; run this again");
                is_complete = false;
            }
        }
    }
    // A policy that refuses to let a workload change must not keep podsmith installed.
    if let Some(error) = remove_all(live, || workload_keys(live), "Remove", dry_run).await? {
        eprintln!("{WARNING}warning:{WARNING:#} some of podsmith's labels and annotations stay on workloads: {error}");
    }
    if is_complete {
        for namespace in namespaces_with_role(client).await? {
            if !dry_run {
                remove_role(client, &namespace).await?;
            }
            writeln!(stdout(), "Remove the Role and RoleBinding {namespace}/podsmith-release")?;
        }
    }
    Ok(is_complete)
}

/// Removes what `find` gives until it gives nothing, and prints each once. Returns why something is left.
async fn remove_all<F: Future<Output = Result<Vec<Leftover>, ApiError>>>(
    live: &LiveCluster,
    find: impl Fn() -> F,
    verb: &str,
    dry_run: bool,
) -> std::io::Result<Option<String>> {
    let (mut printed, mut cause) = (BTreeSet::new(), String::new());
    for _ in 0..MAX_ROUNDS {
        let found = match find().await {
            Ok(found) => found,
            Err(error) => return Ok(Some(error.message)),
        };
        let mut failure = None;
        for leftover in &found {
            if printed.insert(leftover.to_string()) {
                writeln!(stdout(), "{verb} {leftover}")?;
            }
            if !dry_run {
                failure = leftover.remove(&live.client).await.err().or(failure);
            }
        }
        let Some(first) = found.first().filter(|_| !dry_run) else { return Ok(None) };
        cause = failure.map_or_else(|| format!("{first} keeps coming back"), |error| error.message);
        tokio::time::sleep(PAUSE).await;
    }
    Ok(Some(cause))
}

/// Every plugin's status keys, and the label that puts a workload into podsmith's caches.
async fn workload_keys(live: &LiveCluster) -> Result<Vec<Leftover>, ApiError> {
    let plugins = live.chain.config().plugins.iter();
    let keys: Vec<_> = plugins.flat_map(|plugin| plugin.interest.status_keys.clone()).chain([MANAGED]).collect();
    let mut found = Vec::new();
    for kind in WorkloadKind::ALL {
        let workloads = live.client.at(kind.resource(), "");
        found.extend(workloads.list("", |json| find_status_keys(&keys, &Workload::new(kind, json))).await?);
    }
    Ok(found)
}
