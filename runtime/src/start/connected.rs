//! Starts the parts that need a cluster.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use podsmith_control::Client;
use podsmith_engine::config::{Config, Loader};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{ClusterView, Replica, Started};
use crate::active_chain::ActiveChain;
use crate::cache::Caches;
use crate::certificates::local_names;
use crate::config_source::load_from_cluster;
use crate::controllers::Controllers;
use crate::leader::{Election, LeaderStatus};
use crate::registration::{Address, NAME, RegistrationController, follow_required_names, published_bundle};

const RESIGN_TIMEOUT: Duration = Duration::from_secs(3);
/// The report is an annotation, and a Lease whose annotations are too large cannot be renewed.
const MAX_REPORTED_PANICS: usize = 20;

/// A handle for giving up the leadership.
pub struct Leadership {
    resign: CancellationToken,
    resigned: oneshot::Receiver<()>,
}

impl Leadership {
    /// Stops the controllers, and lets another replica lead at once.
    pub async fn resign(self) {
        self.resign.cancel();
        tokio::time::timeout(RESIGN_TIMEOUT, self.resigned).await.ok();
    }
}

impl Replica {
    pub(super) async fn start_connected(
        &mut self,
        kube: kube::Config,
        address: Option<Address>,
        listen: SocketAddr,
    ) -> anyhow::Result<Started> {
        let client = Client::new(kube).context("cannot set up the client of the API server")?;
        let config = match self.file_config.take() {
            Some(config) => config,
            None => read_config(&self.options.loader, &client).await?,
        };
        let namespace = config.environment.namespace.clone();
        let configs = self.follow_config(config, Some(client.clone()));

        let (caches, mut dead_watches) = Caches::new(client.clone());
        self.tasks.spawn("a cache", async move { Err(anyhow!(dead_watches.recv().await.unwrap_or_default())) });
        self.metrics.report_caches(caches.clone());
        let active =
            ActiveChain::start(configs, Some((client.clone(), caches.clone())), self.metrics.clone(), &mut self.tasks)
                .await;
        let (synced, health) = (caches.clone(), self.health.clone());
        self.tasks.spawn("syncing the caches", async move {
            synced.wait_for_sync().await;
            health.set_synced();
            std::future::pending().await
        });

        // Read the published CAs first, so that a newly created CA does not replace the one that other replicas are
        // using.
        let stored = client.typed("").get(NAME).await.ok().flatten();
        let (published, published_now) = watch::channel(stored.as_ref().and_then(published_bundle));
        let names = address.as_ref().map_or_else(|| local_names(listen), Address::hosts);
        let bundle = self.options.certificates.start_connected(
            &client,
            &namespace,
            names,
            published_now,
            &self.serving,
            &mut self.tasks,
        )?;

        let (found_required, required) = watch::channel(None);
        let following = follow_required_names(caches.clone(), active.chain.clone(), found_required);
        self.tasks.spawn("listing the required objects", following);

        let (leading, is_leading) = watch::channel(false);
        let registers = address.is_some();
        let registration = RegistrationController {
            client: client.clone(),
            address,
            chain: active.chain.clone(),
            required,
            leading: is_leading.clone(),
            bundle,
            published,
            serving: self.serving.clone(),
            health: self.health.clone(),
        };
        self.tasks.spawn("keeping the registration", async move {
            registration.run().await;
            Ok(())
        });

        let controllers = Controllers {
            registry: self.options.controllers.clone(),
            client: client.clone(),
            caches: caches.clone(),
            chain: active.chain.clone(),
            leading: is_leading,
            metrics: self.metrics.clone(),
            permissions: Arc::default(),
            config_is_from_file: self.options.config_file.is_some(),
            registers,
        };
        let status = self.status_reporter(&active, &controllers);
        let leadership =
            self.lead(Election { client, namespace, identity: identity(listen), leading, status }, controllers);
        Ok(Started { active, view: ClusterView::Live(caches), leadership: Some(leadership) })
    }

    fn status_reporter(
        &self,
        active: &ActiveChain,
        controllers: &Controllers,
    ) -> Box<dyn Fn() -> LeaderStatus + Send + Sync> {
        let (chain, health, serving) = (active.chain.clone(), self.health.clone(), self.serving.clone());
        let (metrics, caches, permissions) =
            (self.metrics.clone(), controllers.caches.clone(), controllers.permissions.clone());
        Box::new(move || {
            let permissions = permissions.lock().clone();
            let chain = chain.borrow().clone();
            let mut panics = caches.contained_panics();
            let more_panics = panics.len().saturating_sub(MAX_REPORTED_PANICS);
            panics.truncate(MAX_REPORTED_PANICS);
            LeaderStatus {
                panics,
                more_panics,
                user: permissions.user,
                lacking_in_namespaces: permissions.in_namespaces,
                version: env!("CARGO_PKG_VERSION").into(),
                image: chain.config().environment.image.clone(),
                ready: health.is_ready(),
                registration_failing: health.is_registration_failing(),
                config_rejected: !metrics.is_config_valid(),
                certificate_expiry: serving.expires_at().and_then(|at| at.try_into().ok()),
                blocked: chain
                    .plugins()
                    .filter_map(|plugin| Some((plugin.name.into(), plugin.blocked.clone()?)))
                    .collect(),
            }
        })
    }

    fn lead(&mut self, election: Election, controllers: Controllers) -> Leadership {
        let (resign, (has_resigned, resigned)) = (CancellationToken::new(), oneshot::channel());
        let asked_to_resign = resign.clone();
        self.tasks.spawn("leading", async move {
            tokio::select! {
                () = election.run() => return Ok(()),
                ended = controllers.run() => return ended,
                () = asked_to_resign.cancelled() => {}
            }
            if let Err(error) = election.resign().await {
                tracing::warn!(%error, "cannot give up the Lease; it will expire");
            }
            has_resigned.send(()).ok();
            std::future::pending().await
        });
        Leadership { resign, resigned }
    }
}

/// Retries while the API server is unreachable, but fails at once on a 401 or a 403.
async fn read_config(loader: &Loader, client: &Client) -> anyhow::Result<Config> {
    loop {
        match load_from_cluster(loader, client).await {
            Ok(config) => return Ok(config?),
            Err(error) if matches!(error.code, 401 | 403) => return Err(error).context("cannot read the ConfigMap"),
            Err(error) => tracing::warn!(%error, "cannot read the ConfigMap; trying again"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// No two running replicas have both the same host and the same port.
fn identity(listen: SocketAddr) -> String {
    format!("{}_{listen}", gethostname::gethostname().to_string_lossy())
}
