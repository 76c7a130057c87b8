//! The HTTPS webhook, and the plain HTTP port for its probes and metrics.

mod body;
mod limiter;
mod listener;
mod ops;
mod response;
mod routes;
mod socket;
mod threads;
mod tls;
mod waiting;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use podsmith_runtime::{Options, Replica, Started};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use routes::ReviewHandler;

pub(crate) use threads::runtime;

/// How to serve.
pub struct Settings {
    /// The plugins, the config, the cluster and the certificates.
    pub options: Options,
    /// The webhook's address.
    pub listen: SocketAddr,
    /// The address of the probes and metrics.
    pub ops_listen: SocketAddr,
    /// How long to keep accepting connections after the signal to stop, while the Service's endpoints are updated.
    pub shutdown_delay: Duration,
}

/// A server whose ports are open.
pub struct Server {
    replica: Replica,
    shutdown_delay: Duration,
    tls: Arc<rustls::ServerConfig>,
    webhook: TcpListener,
    ops: TcpListener,
}

impl Server {
    /// Checks the config file and the clients' CA, and opens both ports.
    pub async fn bind(settings: Settings) -> anyhow::Result<Self> {
        let Settings { options, listen, ops_listen, shutdown_delay } = settings;
        let client_ca_file = options.certificates.client_ca_file.clone();
        let replica = Replica::new(options)?;
        let tls = tls::config(replica.serving.clone(), client_ca_file.as_deref())?;
        let open = |address: SocketAddr, flag: &str| {
            socket::listen(address).with_context(|| format!("cannot listen on {address}; choose another {flag}"))
        };
        let (webhook, ops) = (open(listen, "--listen")?, open(ops_listen, "--ops-listen")?);
        Ok(Self { replica, shutdown_delay, tls, webhook, ops })
    }

    /// The addresses of the webhook and of the probes, with the ports that were given for port 0.
    pub fn addresses(&self) -> std::io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.webhook.local_addr()?, self.ops.local_addr()?))
    }

    /// Serves until `stop` is cancelled, then drains. `skip_delay` cuts the shutdown delay short. It fails if a
    /// background task ends.
    pub async fn run(self, stop: CancellationToken, skip_delay: CancellationToken) -> anyhow::Result<()> {
        let (listen, ops_listen) = self.addresses()?;
        let Self { mut replica, shutdown_delay, tls, webhook, ops } = self;
        let (health, metrics) = (replica.health.clone(), replica.metrics.clone());
        replica.tasks.spawn("the probes' server", ops::serve(ops, health.clone(), metrics.clone()));
        let Some(started) = stop.run_until_cancelled(replica.start(listen)).await else { return Ok(()) };
        let Started { active, view, leadership } = started?;
        let handler = ReviewHandler::new(active, view, metrics.clone(), health.clone());

        let accepting = CancellationToken::new();
        let serving = listener::serve(webhook, tls, handler, metrics, accepting.clone());
        tracing::info!(%listen, %ops_listen, version = env!("CARGO_PKG_VERSION"), "serving");

        let shutdown = async {
            tokio::select! {
                error = replica.tasks.first_exit() => return Err(error),
                () = stop.cancelled() => {}
            }
            tracing::info!(delay = ?shutdown_delay, "stopping: no longer ready, but still accepting for a while");
            health.stop();
            let resigned = async {
                if let Some(leadership) = leadership {
                    leadership.resign().await;
                }
            };
            tokio::join!(resigned, tokio::time::timeout(shutdown_delay, skip_delay.cancelled()).map(drop));
            accepting.cancel();
            Ok(())
        };
        let serving = async { tokio::spawn(serving).await.context("the webhook's listener ended") };
        tokio::try_join!(serving, shutdown).map(drop)
    }
}
