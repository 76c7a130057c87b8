//! Starts and stops the controllers, which run only on the leader.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use podsmith_control::{Caches as _, Client, Context, catch_panic};
use podsmith_engine::admission::Chain;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{labeller, policy, rbac, release};
use crate::cache::Caches;
use crate::config_source::store_last_good;
use crate::controller_registry::ControllerRegistry;
use crate::metrics::Metrics;

/// Runs the controllers while this replica leads, and restarts them whenever the chain changes.
pub struct Controllers {
    pub client: Client,
    pub registry: ControllerRegistry,
    pub caches: Caches,
    pub chain: watch::Receiver<Arc<Chain>>,
    pub leading: watch::Receiver<bool>,
    pub metrics: Arc<Metrics>,
    /// Where the missing permissions are published, for the leader's status.
    pub permissions: Arc<parking_lot::Mutex<rbac::Report>>,
    pub config_is_from_file: bool,
    /// Whether podsmith has an address to register. Without one it writes no admission policy either.
    pub registers: bool,
}

impl Controllers {
    /// Ends only if a controller does.
    pub async fn run(mut self) -> anyhow::Result<()> {
        loop {
            let (chain, leading) = (self.chain.borrow_and_update().clone(), *self.leading.borrow_and_update());
            self.metrics.set_leading(leading);
            let mut running = JoinSet::new();
            if leading {
                self.start(&chain, &mut running);
            }
            tokio::select! {
                changed = self.chain.changed() => changed?,
                changed = self.leading.changed() => changed?,
                Some(ended) = running.join_next() => bail!("the {} controller ended", ended?),
            }
            running.shutdown().await;
            self.caches.panics().clear();
        }
    }

    fn start(&self, chain: &Arc<Chain>, running: &mut JoinSet<&'static str>) {
        let context = Context::new(self.client.clone(), Arc::new(self.caches.clone()), chain.clone());
        for plugin in chain.plugins().filter(|plugin| plugin.enforces() && plugin.blocked.is_none()) {
            let (name, caches, metrics) = (plugin.name, self.caches.clone(), self.metrics.clone());
            let Some(controller) = catch_panic(|| self.registry.create(plugin)) else {
                caches.panics().set(name, || "its start".to_owned(), true);
                continue;
            };
            let Some(controller) = controller else { continue };
            let context = context.clone().observed_by(Arc::new(move |succeeded| metrics.reconciled(name, succeeded)));
            running.spawn(async move {
                caches.wait_for_sync().await;
                podsmith_control::run(name, controller, context).await;
                name
            });
        }
        if chain.plugins().any(|plugin| plugin.enforces()) {
            let labeller = labeller::run(chain.clone(), context.clone(), self.caches.subscribe());
            running.spawn(async move {
                labeller.await;
                "labelling"
            });
        }
        if self.registers && chain.config().manages_registration {
            let writing = policy::run(self.client.clone(), chain.config().clone(), self.metrics.clone());
            running.spawn(async move {
                writing.await;
                "policy"
            });
        }
        let reporting = rbac::keep_reporting(self.client.clone(), chain.clone(), self.permissions.clone());
        running.spawn(async move {
            reporting.await;
            "permissions"
        });
        let (caches, releasing) = (self.caches.clone(), release::run(chain.clone(), context));
        running.spawn(async move {
            caches.wait_for_sync().await;
            releasing.await;
            "releasing"
        });
        let (client, config, is_from_file) = (self.client.clone(), chain.config().clone(), self.config_is_from_file);
        running.spawn(async move {
            while let Err(error) = store_last_good(&client, &config, is_from_file).await {
                tracing::warn!(%error, "cannot store the last good config; trying again");
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            std::future::pending().await
        });
    }
}
