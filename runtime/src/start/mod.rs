//! Starts a replica's background tasks, with or without a cluster.

mod connected;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use podsmith_certs::ServingCert;
use podsmith_control::Client;
use podsmith_engine::config::{Config, Loader};
use podsmith_engine::offline::Files;
use tokio::sync::watch;

use crate::active_chain::ActiveChain;
use crate::cache::Caches;
use crate::certificates::Certificates;
use crate::config_source::Reloader;
use crate::controller_registry::ControllerRegistry;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::registration::Address;
use crate::tasks::Tasks;

pub use connected::Leadership;

/// What a replica runs with.
pub struct Options {
    /// The plugins, and where podsmith runs.
    pub loader: Loader,
    /// The plugins' controllers.
    pub controllers: ControllerRegistry,
    /// The config file, in place of the ConfigMap.
    pub config_file: Option<PathBuf>,
    /// The cluster.
    pub cluster: ClusterMode,
    /// Where the serving certificate comes from.
    pub certificates: Certificates,
}

/// The cluster that podsmith serves.
pub enum ClusterMode {
    /// None: objects from files stand in for it.
    Offline(Files),
    /// A real one.
    Connected {
        /// How podsmith reaches the API server.
        kube: Box<kube::Config>,
        /// How the API server reaches podsmith. With `None`, podsmith leaves the registration alone.
        address: Option<Address>,
    },
}

/// What reviews read the cluster from.
pub enum ClusterView {
    /// Objects from files.
    Files(Files),
    /// Watch caches and live reads.
    Live(Caches),
}

/// What the server needs to answer reviews.
pub struct Started {
    /// The chain of the current config.
    pub active: ActiveChain,
    /// The cluster.
    pub view: ClusterView,
    /// `None` without a cluster.
    pub leadership: Option<Leadership>,
}

/// One running podsmith process.
pub struct Replica {
    /// Its readiness.
    pub health: Arc<Health>,
    /// Its metrics.
    pub metrics: Arc<Metrics>,
    /// The certificate that it serves.
    pub serving: Arc<ServingCert>,
    /// Its background tasks.
    pub tasks: Tasks,
    options: Options,
    /// The config to start from, unless that comes from the ConfigMap.
    file_config: Option<Config>,
}

impl Replica {
    /// Checks the config file, and starts nothing.
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let from_file = options.config_file.is_some() || matches!(options.cluster, ClusterMode::Offline(_));
        let file_config = from_file.then(|| options.loader.load(options.config_file.as_deref(), None)).transpose()?;
        let (health, serving) = (Arc::new(Health::default()), ServingCert::empty());
        let metrics = Arc::new(Metrics::new(health.clone(), serving.clone()));
        Ok(Self { health, metrics, serving, tasks: Tasks::default(), options, file_config })
    }

    /// Starts the background tasks of a server that listens at `listen`.
    pub async fn start(&mut self, listen: SocketAddr) -> anyhow::Result<Started> {
        match &self.options.cluster {
            ClusterMode::Offline(files) => self.start_offline(files.clone(), listen).await,
            ClusterMode::Connected { kube, address } => {
                self.start_connected((**kube).clone(), address.clone(), listen).await
            }
        }
    }

    async fn start_offline(&mut self, files: Files, listen: SocketAddr) -> anyhow::Result<Started> {
        let config = self.file_config.take().context("there is no config")?;
        let configs = self.follow_config(config, None);
        let active = ActiveChain::start(configs, None, self.metrics.clone(), &mut self.tasks).await;
        self.options.certificates.start_offline(listen, &self.serving, &mut self.tasks)?;
        self.health.set_trusted(true);
        self.health.set_synced();
        Ok(Started { active, view: ClusterView::Files(files), leadership: None })
    }

    fn follow_config(&mut self, first: Config, client: Option<Client>) -> watch::Receiver<Arc<Config>> {
        let (current, configs) = watch::channel(Arc::new(first));
        let reloader = Reloader { loader: self.options.loader.clone(), current, metrics: self.metrics.clone() };
        let file = self.options.config_file.clone();
        self.tasks.spawn("following the config", async move {
            match (file, client) {
                (Some(file), _) => reloader.follow_file(file).await,
                (None, Some(client)) => reloader.follow_config_map(client).await,
                (None, None) => std::future::pending().await,
            }
            Ok(())
        });
        configs
    }
}
