//! What the commands that work on a live cluster share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use clap::Args;
use jiff::SignedDuration;
use podsmith_api::cluster::sources::Namespace;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE, POD};
use podsmith_api::{Cached, Environment};
use podsmith_control::{Client, Context};
use podsmith_engine::admission::Chain;
use podsmith_engine::config::ConfigError;
use podsmith_runtime::ControllerRegistry;
use podsmith_runtime::cache::Caches;
use podsmith_runtime::config_source::{CONFIG_MAP_NAME, LAST_GOOD_NAME, parse_config_map};
use podsmith_runtime::leader::{Holder, LeaderStatus};
use serde_json::Value;

use super::arguments::{DEFAULT_IMAGE, DEFAULT_NAMESPACE, dns_label};
use super::{config_file, kubeconfig};
use crate::config::Registry;

/// A leader that has not renewed for this long counts as gone. It is twice the Lease's duration, to allow for clock
/// skew.
pub const MAX_LEASE_AGE: SignedDuration = SignedDuration::from_secs(30);
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

/// Which cluster, by the usual kubeconfig rules.
#[derive(Args)]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Read the config from this file, and not from the cluster
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// Which cluster, and where podsmith is in it.
#[derive(Args)]
pub struct ConnectionArgs {
    #[command(flatten)]
    access: ClusterArgs,
    /// The namespace in which podsmith is installed
    #[arg(long, short, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    namespace: String,
}

/// A cluster, with the config that podsmith uses there.
pub struct LiveCluster {
    pub client: Client,
    pub namespace: String,
    pub chain: Arc<Chain>,
    pub controllers: ControllerRegistry,
    pub leader: Holder,
    /// What is wrong with the ConfigMap, if the config in use is an earlier one.
    pub config_error: Option<ConfigError>,
}

impl ConnectionArgs {
    pub async fn open(self, registry: &Registry) -> anyhow::Result<LiveCluster> {
        self.access.open(self.namespace, registry).await
    }
}

impl ClusterArgs {
    /// `namespace` is the one in which podsmith is installed.
    pub async fn open(self, namespace: String, registry: &Registry) -> anyhow::Result<LiveCluster> {
        let kube = kubeconfig::load(self.kubeconfig.as_deref(), self.context.as_deref()).await;
        let client = Client::new(kube.context("cannot tell which cluster to use; give --kubeconfig")?)?;
        let leader = Holder::read(&client, &namespace).await.context("cannot read podsmith's Lease")?;
        let image = match &leader {
            Holder::Replica { status, .. } if !status.image.is_empty() => &status.image,
            _ => DEFAULT_IMAGE,
        };
        let loader = registry.loader(Environment::new(&namespace, image));

        let read = async |name| {
            let config_map = client.at(CONFIG_MAP, &namespace).get(name).await.context("cannot read the config")?;
            anyhow::Ok(config_map.map(|config_map| parse_config_map(&loader, &config_map, None)))
        };
        let edited = read(CONFIG_MAP_NAME).await?;
        let config_error = edited.as_ref().and_then(|edited| edited.as_ref().err().cloned());
        let stored = read(LAST_GOOD_NAME).await?.and_then(Result::ok);
        let config = match stored.or(edited.and_then(Result::ok)).filter(|_| self.config.is_none()) {
            Some(config) => config,
            None => config_file::load(&loader, self.config.as_deref())?,
        };
        Ok(LiveCluster {
            controllers: registry.controllers(),
            chain: Arc::new(Chain::new(Arc::new(config))),
            client,
            namespace,
            leader,
            config_error,
        })
    }
}

impl LiveCluster {
    /// What the leader reports, if there is one.
    pub fn leader_status(&self) -> Option<&LeaderStatus> {
        match &self.leader {
            Holder::Replica { status, since_renewal, .. } if *since_renewal < MAX_LEASE_AGE => Some(status),
            _ => None,
        }
    }

    /// Fills the same caches as the server has.
    pub async fn caches(&self) -> anyhow::Result<Caches> {
        let (caches, _) = Caches::new(self.client.clone());
        caches.watch(self.chain.watches());
        let synced = tokio::time::timeout(SYNC_TIMEOUT, caches.wait_for_sync()).await;
        synced.context("the API server did not finish listing")?;
        Ok(caches)
    }

    /// What a controller works with, over new [`caches`](Self::caches).
    pub async fn context(&self) -> anyhow::Result<Context> {
        Ok(Context::new(self.client.clone(), Arc::new(self.caches().await?), self.chain.clone()))
    }

    /// Every namespace.
    pub async fn all_namespaces(&self) -> anyhow::Result<Vec<Namespace>> {
        self.client.at(NAMESPACE, "").list("", Namespace::read).await.context("cannot list namespaces")
    }

    /// The namespaces in which podsmith acts.
    pub async fn namespaces(&self) -> anyhow::Result<Vec<Namespace>> {
        Ok(self.all_namespaces().await?.into_iter().filter(|namespace| self.chain.covers(namespace)).collect())
    }

    /// A namespace's pods that have not finished, as admission would see them.
    pub async fn pods(&self, namespace: &str) -> anyhow::Result<Vec<Value>> {
        let unfinished = |mut pod: Value| {
            let status = pod.as_object_mut()?.remove("status").unwrap_or_default();
            pod.get_mut("metadata")?.as_object_mut()?.remove("managedFields");
            (status["phase"] != "Succeeded" && status["phase"] != "Failed").then_some(pod)
        };
        self.client
            .at(POD, namespace)
            .list("", unfinished)
            .await
            .with_context(|| format!("cannot list pods in {namespace}"))
    }
}
