//! The controller that releases leftovers, after each config change and each change to a namespace's labels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use podsmith_api::cluster::sources::{self, NAMESPACES, WORKLOADS};
use podsmith_api::{Cluster, Workload, WorkloadKind};
use podsmith_control::{Action, Change, Context, Controller, Error, ReconcileKey, async_trait};
use podsmith_engine::admission::Chain;
use podsmith_engine::config::ConfiguredPlugin;
use tokio::time::Instant;

use super::role::{apply_role, namespaces_with_role, remove_role};
use super::{find_status_keys, gates_and_finalizers, has_gates_or_finalizers, is_configured_for, is_served};

/// A replica that has not seen the change yet may still gate a pod, so a namespace is looked at again for this long.
const RECHECK_FOR: Duration = Duration::from_secs(20);
const RECHECK: Duration = Duration::from_secs(2);
/// A namespace's Roles may be granted at any time, and no watch shows that.
const RETRY_FORBIDDEN: Duration = Duration::from_secs(30);

/// Runs for ever.
pub async fn run(chain: Arc<Chain>, context: Context) {
    let with_role = loop {
        match namespaces_with_role(context.client()).await {
            Ok(namespaces) => break namespaces,
            Err(error) => tracing::warn!(%error, "cannot list podsmith's RoleBindings; trying again"),
        }
        tokio::time::sleep(RECHECK).await;
    };
    let releaser = Releaser::new(chain, with_role);
    let initial = releaser.namespaces.iter().map(|namespace| key(NAMESPACE, namespace, "")).collect();
    podsmith_control::run_from("release", Arc::new(releaser), context, initial).await;
}

const NAMESPACE: &str = "Namespace";

/// The namespace goes into the key's name, because the queue skips keys in namespaces where podsmith does not act.
fn key(kind: &'static str, namespace: &str, name: &str) -> ReconcileKey {
    ReconcileKey::new(kind, "", format!("{namespace}/{name}"))
}

struct Releaser {
    chain: Arc<Chain>,
    /// Where gates and finalizers may be. An empty name stands for every namespace.
    namespaces: BTreeSet<String>,
    /// When each of those namespaces was first found to be no longer served.
    left_at: parking_lot::Mutex<BTreeMap<String, Instant>>,
}

impl Releaser {
    fn new(chain: Arc<Chain>, mut namespaces: BTreeSet<String>) -> Self {
        for plugin in chain.config().plugins.iter().filter(|plugin| has_gates_or_finalizers(plugin)) {
            namespaces.extend(plugin.interest.served_namespaces.clone().unwrap_or_else(|| vec![String::new()]));
        }
        Self { chain, namespaces, left_at: Default::default() }
    }

    fn plugins(&self) -> impl Iterator<Item = &ConfiguredPlugin> {
        self.chain.config().plugins.iter()
    }

    async fn release_workload(&self, workload: &Workload, context: &Context) -> Result<(), Error> {
        for plugin in self.plugins() {
            if let Some(leftover) = find_status_keys(&plugin.interest.status_keys, workload)
                && !context.read(|cluster| is_served(plugin, workload.namespace(), cluster)).await?
            {
                leftover.remove(context.client()).await?;
            }
        }
        Ok(())
    }

    async fn release_namespace(&self, namespace: &str, context: &Context) -> Result<Action, Error> {
        let (client, plugins) = (context.client(), || self.plugins().filter(|it| has_gates_or_finalizers(it)));
        let mut has_left = false;
        for plugin in plugins() {
            let is_served_throughout = match namespace {
                "" => plugin.enforces() && self.chain.config().namespace_selector.is_empty(),
                _ => context.read(|cluster| is_served(plugin, namespace, cluster)).await?,
            };
            if is_served_throughout {
                continue;
            }
            let leftovers = match gates_and_finalizers(plugin, client, namespace).await {
                // podsmith never had its Role there, or the namespace is being deleted. `podsmith status` looks too.
                Err(error) if error.is_forbidden() => continue,
                found => found?,
            };
            has_left = true;
            for leftover in leftovers {
                if !context.read(|cluster| is_served(plugin, &leftover.namespace, cluster)).await? {
                    leftover.remove(client).await?;
                    tracing::info!(plugin = plugin.name, "removed {leftover}");
                }
            }
        }
        if !has_left {
            self.left_at.lock().remove(namespace);
        } else if self.left_at.lock().entry(namespace.to_owned()).or_insert_with(Instant::now).elapsed() < RECHECK_FOR {
            return Ok(Action::Requeue(RECHECK));
        }
        if namespace.is_empty() {
            return Ok(Action::AwaitChange);
        }
        let has_namespace_list = |plugin: &&ConfiguredPlugin| plugin.interest.served_namespaces.is_some();
        let listing: Vec<_> =
            plugins().filter(has_namespace_list).filter(|it| is_configured_for(it, namespace)).collect();
        let outcome = match listing.as_slice() {
            [] => remove_role(client, namespace).await,
            plugins => apply_role(client, namespace, plugins).await,
        };
        match outcome {
            Err(error) if error.is_forbidden() || error.is_not_found() => {
                tracing::debug!(namespace, %error, "cannot keep the Role podsmith-release");
                Ok(Action::Requeue(RETRY_FORBIDDEN))
            }
            other => Ok(other.map(|()| Action::AwaitChange)?),
        }
    }
}

#[async_trait]
impl Controller for Releaser {
    fn map_event(&self, change: &Change, _: Cluster<'_>) -> Vec<ReconcileKey> {
        let mut keys = Vec::new();
        if let [old, Some(new)] = change.of(&NAMESPACES) {
            if self.namespaces.contains(&new.name) {
                keys.push(key(NAMESPACE, &new.name, ""));
            }
            if self.namespaces.contains("") && old.is_some_and(|old| self.chain.covers(&old) != self.chain.covers(&new))
            {
                self.left_at.lock().remove("");
                keys.push(key(NAMESPACE, "", ""));
            }
        }
        for workload in WORKLOADS.iter().filter_map(|source| change.of(source)[1].clone()) {
            let mut status_keys = self.plugins().flat_map(|plugin| &plugin.interest.status_keys);
            if status_keys.any(|key| workload.object().get(key).is_some()) {
                keys.push(key(workload.kind().resource().kind, &change.namespace, &change.name));
            }
        }
        keys
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let (namespace, name) = key.name.split_once('/').unwrap_or_default();
        let kind = WorkloadKind::ALL.into_iter().find(|kind| kind.resource().kind == key.kind);
        let Some(source) = kind.and_then(sources::workloads) else {
            return self.release_namespace(namespace, context).await;
        };
        if let Some(workload) = context.read(|cluster| Ok(cluster.peek(source, namespace, name))).await? {
            self.release_workload(&workload, context).await?;
        }
        Ok(Action::AwaitChange)
    }
}
