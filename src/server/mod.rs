//! `podsmith serve`: the HTTPS webhook, its probes and metrics, and the tasks behind them.

mod active;
mod body;
mod certificates;
mod connected;
mod health;
mod listener;
mod metrics;
mod ops;
mod room;
mod routes;
mod runtime;
mod tasks;
mod waiting;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use podsmith_certs::ServingCert;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use certificates::Certificates;
pub(crate) use health::Health;
pub(crate) use metrics::Metrics;
pub(crate) use runtime::runtime;

use crate::cluster::Files;
pub use crate::cluster::registration::Address;
use crate::config::reload::Reloader;
use crate::config::{Config, Loader};
use active::Active;
use routes::{Backend, Webhook};
use tasks::Tasks;

/// How to serve.
pub struct Settings {
    /// The plugins, and where podsmith runs.
    pub loader: Loader,
    /// The config file, in place of the ConfigMap.
    pub config_file: Option<PathBuf>,
    /// The webhook's address.
    pub listen: SocketAddr,
    /// The address of the probes and metrics.
    pub ops_listen: SocketAddr,
    /// The cluster.
    pub cluster: Setting,
    /// Where the serving certificate comes from.
    pub certificates: Certificates,
    /// How long to go on accepting connections once told to stop, while the cluster learns of it.
    pub shutdown_delay: Duration,
}

/// The cluster that podsmith serves.
pub enum Setting {
    /// None: objects from files stand in for it.
    Alone(Files),
    /// A real one.
    Connected {
        /// How podsmith reaches the API server.
        kube: Box<kube::Config>,
        /// How the API server reaches podsmith. With `None`, podsmith leaves the registration alone.
        address: Option<Address>,
    },
}

/// A server whose ports are open.
pub struct Server {
    settings: Settings,
    file_config: Option<Config>,
    serving: Arc<ServingCert>,
    tls: Arc<rustls::ServerConfig>,
    webhook: TcpListener,
    ops: TcpListener,
}

/// What all parts of a running server share.
struct Parts {
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    serving: Arc<ServingCert>,
    tasks: Tasks,
}

impl Parts {
    fn webhook(&self, active: Active, backend: Backend) -> Webhook {
        Webhook::new(active, backend, self.metrics.clone(), self.health.clone())
    }
}

impl Server {
    /// Checks the config file and the clients' CA, and opens both ports.
    pub async fn bind(settings: Settings) -> anyhow::Result<Self> {
        let from_file = settings.config_file.is_some() || matches!(settings.cluster, Setting::Alone(_));
        let file_config = from_file.then(|| settings.loader.load(settings.config_file.as_deref(), None)).transpose()?;
        let serving = ServingCert::empty();
        let tls = settings.certificates.tls_config(serving.clone())?;
        let open = async |address: SocketAddr, flag: &str| {
            TcpListener::bind(address)
                .await
                .with_context(|| format!("cannot listen on {address}; choose another {flag}"))
        };
        let (webhook, ops) =
            (open(settings.listen, "--listen").await?, open(settings.ops_listen, "--ops-listen").await?);
        Ok(Self { settings, file_config, serving, tls, webhook, ops })
    }

    /// The addresses of the webhook and of the probes, with the ports that were given for port 0.
    pub fn addresses(&self) -> std::io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.webhook.local_addr()?, self.ops.local_addr()?))
    }

    /// Serves until `stop` is cancelled, then drains; `hurry` cuts the shutdown delay short. A background task that ends is an error.
    pub async fn run(self, stop: CancellationToken, hurry: CancellationToken) -> anyhow::Result<()> {
        let (listen, ops_listen) = self.addresses()?;
        let Self { settings, file_config, serving, tls, webhook, ops } = self;
        let health = Arc::new(Health::default());
        let metrics = Arc::new(Metrics::new(health.clone(), serving.clone()));
        let mut parts = Parts { health: health.clone(), metrics: metrics.clone(), serving, tasks: Tasks::default() };
        parts.tasks.spawn("the probes' server", ops::serve(ops, health.clone(), metrics.clone()));

        let Some(started) = stop.run_until_cancelled(start(&settings, file_config, listen, &mut parts)).await else {
            return Ok(());
        };
        let (webhook_state, connected) = started?;
        let accepting = CancellationToken::new();
        let serving = listener::serve(webhook, tls, routes::router(webhook_state), metrics, accepting.clone());
        tracing::info!(%listen, %ops_listen, version = env!("CARGO_PKG_VERSION"), "serving");

        let winding_down = async {
            tokio::select! {
                death = parts.tasks.first_death() => return Err(death),
                () = stop.cancelled() => {}
            }
            tracing::info!(delay = ?settings.shutdown_delay, "stopping: no longer ready, but still accepting for a while");
            health.stop();
            let resigned = async {
                if let Some(connected) = connected {
                    connected.resign().await;
                }
            };
            tokio::join!(resigned, tokio::time::timeout(settings.shutdown_delay, hurry.cancelled()).map(drop));
            accepting.cancel();
            Ok(())
        };
        let serving = async { tokio::spawn(serving).await.context("the webhook's listener ended") };
        tokio::try_join!(serving, winding_down).map(drop)
    }
}

async fn start(
    settings: &Settings,
    file_config: Option<Config>,
    listen: SocketAddr,
    parts: &mut Parts,
) -> anyhow::Result<(Webhook, Option<connected::Connected>)> {
    let files = match &settings.cluster {
        Setting::Alone(files) => files.clone(),
        Setting::Connected { kube, address } => {
            let (webhook, connected) =
                connected::start(settings, (**kube).clone(), address.clone(), file_config, listen, parts).await?;
            return Ok((webhook, Some(connected)));
        }
    };
    let configs = follow_config(settings, file_config.context("there is no config")?, None, parts);
    let active = Active::start(configs, None, parts).await;
    settings.certificates.start_alone(listen, parts)?;
    parts.health.set_trusted(true);
    parts.health.set_synced();
    Ok((parts.webhook(active, Backend::Files(files)), None))
}

fn follow_config(
    settings: &Settings,
    first: Config,
    client: Option<podsmith_control::Client>,
    parts: &mut Parts,
) -> watch::Receiver<Arc<Config>> {
    let (current, configs) = watch::channel(Arc::new(first));
    let reloader = Reloader { loader: settings.loader.clone(), current, metrics: parts.metrics.clone() };
    let file = settings.config_file.clone();
    parts.tasks.spawn("following the config", async move {
        match (file, client) {
            (Some(file), _) => reloader.follow_file(file).await,
            (None, Some(client)) => reloader.follow_config_map(client).await,
            (None, None) => std::future::pending().await,
        }
        Ok(())
    });
    configs
}
