//! What a controller works with.

use std::sync::Arc;

use async_trait::async_trait;
use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::cluster::{Chain, View};
use podsmith_api::resources::MUTATING_WEBHOOK_CONFIGURATION;
use podsmith_api::{AnySource, Cluster, Error, Miss, Result, Workload};
use tokio::sync::{broadcast, watch};

use crate::{ApiError, Change, Client, Event, InvolvedObject, Panics};

/// The name of podsmith's MutatingWebhookConfiguration.
pub const REGISTRATION_NAME: &str = "podsmith";

/// The cluster view of one request or one reconciliation step. It can fetch what the caches lack.
#[async_trait]
pub trait Reader: View {
    /// Fetches what a read missed. If that fails, the same read then returns the error.
    async fn fetch(&mut self, miss: Miss);
}

/// Cached objects, each as a change with no `old`.
pub type Replay = Box<dyn Iterator<Item = Change> + Send>;

/// The caches, as the core provides them.
pub trait Caches: Send + Sync {
    /// A new view. Its live reads accept only results that were requested after this call.
    fn reader(&self) -> Box<dyn Reader>;

    /// Changes from now on.
    fn subscribe(&self) -> broadcast::Receiver<Change>;

    /// The cached objects of the wanted sources, in one namespace or in all.
    fn replay(&self, namespace: Option<&str>, wanted: &dyn Fn(&AnySource) -> bool) -> Replay;

    /// The record of controllers' panics.
    fn panics(&self) -> &Panics;
}

impl dyn Caches + '_ {
    /// Every cached workload.
    pub fn workloads(&self) -> impl Iterator<Item = Arc<Workload>> + use<> {
        let changes = self.replay(None, &|source| WORKLOADS.iter().any(|workloads| workloads.erased() == source));
        changes.filter_map(|change| WORKLOADS.iter().find_map(|source| change.of(source)[1].take()))
    }
}

/// Calls `query`, and after each cache miss fetches what is missing and calls it again.
pub async fn read<T>(
    reader: &mut dyn Reader,
    chain: &dyn Chain,
    mut query: impl FnMut(Cluster<'_>) -> Result<T>,
) -> Result<T> {
    /// The reader keeps what it fetches, so only a plugin that never stops asking for new objects reaches this.
    const MAX_FETCHES: usize = 512;
    for _ in 0..MAX_FETCHES {
        let miss = match query(Cluster::new(reader, chain)) {
            Err(Error::Miss(miss)) => miss,
            done => return done,
        };
        reader.fetch(miss).await;
    }
    Err(Error::Failed(format!("gave up after reading {MAX_FETCHES} objects from the API server")))
}

/// A controller's access to the cluster.
#[derive(Clone)]
pub struct Context {
    client: Client,
    pub(crate) caches: Arc<dyn Caches>,
    pub(crate) chain: Arc<dyn Chain>,
    pub(crate) observer: Option<Arc<dyn Fn(bool) + Send + Sync>>,
    /// How many reconciliations are in [`Context::without_worker_slot`].
    pub(crate) released_slots: watch::Sender<usize>,
}

impl Context {
    /// For the core.
    pub fn new(client: Client, caches: Arc<dyn Caches>, chain: Arc<dyn Chain>) -> Self {
        Self { client, caches, chain, observer: None, released_slots: watch::Sender::new(0) }
    }

    /// For the core's metrics: `observer` is told whether each reconciliation succeeded.
    #[must_use]
    pub fn observed_by(self, observer: Arc<dyn Fn(bool) + Send + Sync>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// For the core: the same caches, with another chain.
    #[must_use]
    pub fn with_chain(self, chain: Arc<dyn Chain>) -> Self {
        Self { chain, ..self }
    }

    /// When podsmith's registration was created, read live. A pod that is older may never have been sent to podsmith.
    pub async fn registered_at(&self) -> Result<Option<jiff::Timestamp>, ApiError> {
        let stored = self.client.at(MUTATING_WEBHOOK_CONFIGURATION, "").get(REGISTRATION_NAME).await?;
        Ok(stored.and_then(|stored| stored["metadata"]["creationTimestamp"].as_str()?.parse().ok()))
    }

    /// Every cached object, as a change with no `old`.
    pub fn cached(&self) -> Vec<Change> {
        self.caches.replay(None, &|_| true).collect()
    }

    /// Every cached workload.
    pub fn workloads(&self) -> Vec<Arc<Workload>> {
        self.caches.workloads().collect()
    }

    /// For writes, and for reads that no cache covers.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Reads the cluster as a plugin does. `query` is called again after each miss.
    pub async fn read<T>(&self, query: impl FnMut(Cluster<'_>) -> Result<T>) -> Result<T> {
        read(self.caches.reader().as_mut(), self.chain.as_ref(), query).await
    }

    /// Awaits something slow outside the cluster, and meanwhile lets another reconciliation use this worker's slot.
    pub async fn without_worker_slot<T>(&self, slow: impl Future<Output = T>) -> T {
        struct SlotGuard<'a>(&'a watch::Sender<usize>);
        impl Drop for SlotGuard<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.released_slots.send_modify(|count| *count += 1);
        let _guard = SlotGuard(&self.released_slots);
        slow.await
    }

    /// Records an event for `kubectl describe`; the same one again raises its count. A failure is only logged.
    pub async fn record(&self, object: impl Into<InvolvedObject>, event: Event) {
        self.client.record(object.into(), event).await;
    }
}
