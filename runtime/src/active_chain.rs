//! The chain in use: the current config, with the plugins that lack RBAC permissions marked as blocked.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use podsmith_control::Client;
use podsmith_engine::admission::Chain;
use podsmith_engine::config::Config;
use tokio::sync::watch;

use crate::cache::Caches;
use crate::metrics::Metrics;
use crate::rbac;
use crate::registration::{Webhook, webhooks};
use crate::tasks::Tasks;

const RECHECK_WHILE_BLOCKED: Duration = Duration::from_secs(3);
const RECHECK: Duration = Duration::from_secs(300);
/// An edit takes effect even if the API server is slow to answer the permission checks.
const CHECK_TIMEOUT_AFTER_EDIT: Duration = Duration::from_secs(1);
/// Long enough for a busy API server, or a missing permission would never be reported there.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

type Blocked = BTreeMap<&'static str, String>;

/// The chain and the webhooks of one config.
pub struct Routing {
    /// The enabled plugins.
    pub chain: Arc<Chain>,
    /// The registration's webhooks, by the last part of their path.
    pub webhooks: HashMap<String, Webhook>,
}

/// The chain of the current config.
#[derive(Clone)]
pub struct ActiveChain {
    /// The current chain and webhooks, for request handlers.
    pub routing: Arc<ArcSwap<Routing>>,
    /// The current chain, for tasks that react when it changes.
    pub chain: watch::Receiver<Arc<Chain>>,
}

struct Activator {
    cluster: Option<(Client, Caches)>,
    metrics: Arc<Metrics>,
    blocked: Blocked,
    /// Whether the API server answered the last permission check.
    is_checked: bool,
    /// The result of the last check. An API server that is starting denies everything, so a plugin is blocked only when
    /// two checks in a row fail.
    last_missing: Option<Blocked>,
}

impl ActiveChain {
    /// Activates the current config, and each later one.
    pub(crate) async fn start(
        mut configs: watch::Receiver<Arc<Config>>,
        cluster: Option<(Client, Caches)>,
        metrics: Arc<Metrics>,
        tasks: &mut Tasks,
    ) -> Self {
        let mut activator =
            Activator { cluster, metrics, blocked: Blocked::new(), is_checked: true, last_missing: None };
        let mut config = configs.borrow_and_update().clone();
        activator.check_permissions(&config, CHECK_TIMEOUT).await;
        let first = activator.activate(&config);
        let (chains, chain) = watch::channel(first.chain.clone());
        let active = Self { routing: Arc::new(ArcSwap::from_pointee(first)), chain };

        let routing = active.routing.clone();
        tasks.spawn("activating configs", async move {
            loop {
                let has_all_permissions =
                    activator.is_checked && activator.last_missing.as_ref().is_none_or(Blocked::is_empty);
                let recheck = if has_all_permissions { RECHECK } else { RECHECK_WHILE_BLOCKED };
                let rechecked = async {
                    tokio::time::sleep(recheck).await;
                    activator.check_permissions(&config, CHECK_TIMEOUT).await
                };
                let (edited, blocked_changed) = tokio::select! {
                    edit = configs.changed() => edit.map(|()| (true, false))?,
                    changed = rechecked => (false, changed),
                };
                if edited {
                    config = configs.borrow_and_update().clone();
                    activator.check_permissions(&config, CHECK_TIMEOUT_AFTER_EDIT).await;
                }
                if edited || blocked_changed {
                    let next = Arc::new(activator.activate(&config));
                    routing.store(next.clone());
                    chains.send_replace(next.chain.clone());
                }
            }
        });
        active
    }
}

impl Activator {
    /// Returns whether the set of blocked plugins changed. If the check gets no answer, it stays as it was.
    async fn check_permissions(&mut self, config: &Config, timeout: Duration) -> bool {
        let Some((client, _)) = &self.cluster else { return false };
        let missing = tokio::time::timeout(timeout, rbac::missing(client, config)).await.ok().and_then(Result::ok);
        self.is_checked = missing.is_some();
        let Some(mut missing) = missing else { return false };
        if let Some(before) = self.last_missing.replace(missing.clone()) {
            missing.retain(|plugin, _| before.contains_key(plugin));
        }
        std::mem::replace(&mut self.blocked, missing) != self.blocked
    }

    fn activate(&self, config: &Arc<Config>) -> Routing {
        let chain = Arc::new(Chain::with_blocked(config.clone(), &self.blocked));
        if let Some((_, caches)) = &self.cluster {
            caches.watch(chain.watches());
        }
        for (plugin, reason) in &self.blocked {
            tracing::error!(plugin, "the plugin {reason}; objects that ask for it are denied until that is granted");
        }
        let names = |enforcing| {
            chain
                .plugins()
                .filter(|plugin| plugin.enforces() == enforcing)
                .map(|plugin| plugin.name)
                .collect::<Vec<_>>()
                .join(",")
        };
        tracing::info!(enforcing = names(true), auditing = names(false), "the config is in use");
        self.metrics.set_plugins(&chain);
        Routing { webhooks: webhooks(config).into_iter().map(|webhook| (webhook.id.clone(), webhook)).collect(), chain }
    }
}
