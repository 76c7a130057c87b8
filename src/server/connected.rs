//! Starts the parts that need a cluster.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use podsmith_control::Client;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::active::Active;
use super::routes::{Backend, Webhook};
use super::{Address, Parts, Settings, follow_config};
use crate::cluster::controllers::Controllers;
use crate::cluster::leadership::{Election, Report};
use crate::cluster::live::Caches;
use crate::cluster::registration::{NAME, REGISTRATION, Registrar, follow_required_names, published_bundle};
use crate::config::{Config, Loader};

const RESIGN_TIMEOUT: Duration = Duration::from_secs(3);
/// The report is an annotation, and a Lease whose annotations are too large cannot be renewed.
const MOST_REPORTED_PANICS: usize = 20;

/// A replica's hold on the leadership.
pub struct Connected {
    resign: CancellationToken,
    resigned: oneshot::Receiver<()>,
}

impl Connected {
    /// Stops the controllers, and lets another replica lead at once.
    pub async fn resign(self) {
        self.resign.cancel();
        tokio::time::timeout(RESIGN_TIMEOUT, self.resigned).await.ok();
    }
}

pub async fn start(
    settings: &Settings,
    kube: kube::Config,
    address: Option<Address>,
    file_config: Option<Config>,
    listen: SocketAddr,
    parts: &mut Parts,
) -> anyhow::Result<(Webhook, Connected)> {
    let client = Client::new(kube).context("cannot set up the client of the API server")?;
    let config = match file_config {
        Some(config) => config,
        None => read_config(&settings.loader, &client).await?,
    };
    let namespace = config.environment.namespace.clone();
    let configs = follow_config(settings, config, Some(client.clone()), parts);

    let (caches, mut dead_watches) = Caches::new(client.clone());
    parts.tasks.spawn("a cache", async move { Err(anyhow!(dead_watches.recv().await.unwrap_or_default())) });
    parts.metrics.report_caches(caches.clone());
    let active = Active::start(configs, Some((client.clone(), caches.clone())), parts).await;
    let (synced, health) = (caches.clone(), parts.health.clone());
    parts.tasks.spawn("syncing the caches", async move {
        synced.settled().await;
        health.set_synced();
        std::future::pending().await
    });

    // Known before a CA is made, so that a new one does not push out the one that other replicas are using.
    let stored = client.at(REGISTRATION, "").get(NAME).await.ok().flatten();
    let (published, published_now) = watch::channel(stored.as_ref().and_then(published_bundle));
    let bundle =
        settings.certificates.start_connected(&client, &namespace, address.as_ref(), listen, published_now, parts)?;

    let (found_required, required) = watch::channel(None);
    let following = follow_required_names(caches.clone(), active.chain.clone(), found_required);
    parts.tasks.spawn("finding the objects that fail closed", following);

    let (leading, is_leading) = watch::channel(false);
    let registers = address.is_some();
    let registrar = Registrar {
        client: client.clone(),
        address,
        chain: active.chain.clone(),
        required,
        leading: is_leading.clone(),
        bundle,
        published,
        serving: parts.serving.clone(),
        health: parts.health.clone(),
    };
    parts.tasks.spawn("keeping the registration", async move {
        registrar.run().await;
        Ok(())
    });

    let controllers = Controllers {
        client: client.clone(),
        caches: caches.clone(),
        chain: active.chain.clone(),
        leading: is_leading,
        metrics: parts.metrics.clone(),
        config_is_a_file: settings.config_file.is_some(),
        registers,
    };
    let connected = lead(
        Election {
            client,
            namespace,
            identity: identity(listen),
            leading,
            report: reporter(&active, caches.clone(), parts),
        },
        controllers,
        parts,
    );
    Ok((parts.webhook(active, Backend::Live(caches)), connected))
}

fn reporter(active: &Active, caches: Caches, parts: &Parts) -> Box<dyn Fn() -> Report + Send + Sync> {
    let (chain, health, serving) = (active.chain.clone(), parts.health.clone(), parts.serving.clone());
    let metrics = parts.metrics.clone();
    Box::new(move || {
        let chain = chain.borrow().clone();
        let mut panics = caches.contained_panics();
        let more_panics = panics.len().saturating_sub(MOST_REPORTED_PANICS);
        panics.truncate(MOST_REPORTED_PANICS);
        Report {
            panics,
            more_panics,
            version: env!("CARGO_PKG_VERSION").into(),
            image: chain.config().environment.image.clone(),
            ready: health.is_ready(),
            registration_failing: health.is_registration_failing(),
            config_rejected: !metrics.is_config_valid(),
            certificate_expiry: serving.expires_at().and_then(|at| at.try_into().ok()),
            blocked: chain.links().filter_map(|link| Some((link.name.into(), link.blocked.clone()?))).collect(),
        }
    })
}

fn lead(election: Election, controllers: Controllers, parts: &mut Parts) -> Connected {
    let (resign, (has_resigned, resigned)) = (CancellationToken::new(), oneshot::channel());
    let asked_to_resign = resign.clone();
    parts.tasks.spawn("leading", async move {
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
    Connected { resign, resigned }
}

/// Waits out an API server that is down, but not one that says no.
async fn read_config(loader: &Loader, client: &Client) -> anyhow::Result<Config> {
    loop {
        match loader.load_from_cluster(client).await {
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
