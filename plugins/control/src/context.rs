//! What a controller works with.

use std::sync::Arc;

use async_trait::async_trait;
use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::cluster::{Chain, View};
use podsmith_api::resources::MUTATING_WEBHOOK_CONFIGURATION;
use podsmith_api::{Cluster, Error, Miss, Result, Workload};
use tokio::sync::{broadcast, watch};

use crate::{ApiError, Change, Client, Event, InvolvedObject, Panics};

/// The name of podsmith's MutatingWebhookConfiguration.
pub const REGISTRATION_NAME: &str = "podsmith";

/// One request's, or one reconciliation step's, view of the cluster, which can fetch what it lacks.
#[async_trait]
pub trait Reader: View {
    /// Makes the view able to answer. A failed fetch is kept too, and the view then answers with that error.
    async fn fetch(&mut self, miss: Miss);
}

/// The caches, as the core provides them.
pub trait Caches: Send + Sync {
    /// A view for which "live" means from now on.
    fn reader(&self) -> Box<dyn Reader>;

    /// Changes from now on.
    fn subscribe(&self) -> broadcast::Receiver<Change>;

    /// Every cached object, as a change with no `old`.
    fn replay(&self) -> Vec<Change>;

    /// Where controllers' panics are noted.
    fn panics(&self) -> &Panics;
}

/// Calls `look` until it no longer misses, fetching in between.
pub async fn read<T>(
    reader: &mut dyn Reader,
    chain: &dyn Chain,
    mut look: impl FnMut(Cluster<'_>) -> Result<T>,
) -> Result<T> {
    /// Each fetch is kept, so only a plugin that asks for ever new objects gets this far.
    const MAX_FETCHES: usize = 512;
    for _ in 0..MAX_FETCHES {
        let miss = match look(Cluster::new(reader, chain)) {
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
    pub(crate) host: Arc<dyn Caches>,
    pub(crate) chain: Arc<dyn Chain>,
    pub(crate) observer: Option<Arc<dyn Fn(bool) + Send + Sync>>,
    /// How many reconciliations are in [`Context::without_worker_slot`].
    pub(crate) released_slots: watch::Sender<usize>,
}

impl Context {
    /// For the core.
    pub fn new(client: Client, host: Arc<dyn Caches>, chain: Arc<dyn Chain>) -> Self {
        Self { client, host, chain, observer: None, released_slots: watch::Sender::new(0) }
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
        self.host.replay()
    }

    /// Every cached workload.
    pub fn workloads(&self) -> Vec<Arc<Workload>> {
        let workload = |change: &Change| WORKLOADS.iter().find_map(|source| change.of(source)[1].take());
        self.host.replay().iter().filter_map(workload).collect()
    }

    /// For writes, and for reads that no cache covers.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Reads the cluster as a plugin does. `look` is called again after each miss.
    pub async fn read<T>(&self, look: impl FnMut(Cluster<'_>) -> Result<T>) -> Result<T> {
        read(self.host.reader().as_mut(), self.chain.as_ref(), look).await
    }

    /// Waits for something slow outside the cluster, and leaves the worker to other items meanwhile.
    pub async fn without_worker_slot<T>(&self, slow: impl Future<Output = T>) -> T {
        struct Back<'a>(&'a watch::Sender<usize>);
        impl Drop for Back<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.released_slots.send_modify(|count| *count += 1);
        let _back = Back(&self.released_slots);
        slow.await
    }

    /// Records an event for `kubectl describe`; the same one again raises its count. A failure is only logged.
    pub async fn record(&self, subject: impl Into<InvolvedObject>, event: Event) {
        self.client.record(subject.into(), event).await;
    }
}
