//! One request's view of the live cluster.

use std::time::Instant;

use podsmith_api::cluster::{Freshness, View};
use podsmith_api::{AnySource, CachedObject, Error, Miss, Resource, Result};
use podsmith_control::{Reader, async_trait};

use super::Caches;
use super::live_reads::{Found, LiveRead};
use super::store::State;

/// The caches, and the results of this request's live reads.
pub struct LiveReader {
    caches: Caches,
    started: Instant,
    fetched: Vec<(Miss, LiveRead)>,
}

impl LiveReader {
    pub(super) fn new(caches: Caches) -> Self {
        Self { caches, started: Instant::now(), fetched: Vec::new() }
    }

    /// The result of one of this request's live reads. A shared read that began before the request does not count as
    /// [`Freshness::Live`].
    fn fetched(&self, wanted: impl Fn(&Miss) -> bool, freshness: Freshness) -> Result<Option<Found>> {
        let is_fresh_enough =
            |live_read: &LiveRead| freshness != Freshness::Live || live_read.started_at >= self.started;
        let live_read = self.fetched.iter().rev().find(|(miss, live_read)| wanted(miss) && is_fresh_enough(live_read));
        live_read.map(|(_, live_read)| live_read.found.clone().map_err(Error::Failed)).transpose()
    }
}

impl View for LiveReader {
    fn get(
        &self,
        source: &'static AnySource,
        namespace: &str,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<CachedObject>> {
        let is_match = |miss: &Miss| matches!(miss, Miss::Object { source: s, namespace: ns, name: n } if *s == source && ns == namespace && n == name);
        if let Some(Found::Object(object)) = self.fetched(is_match, freshness)? {
            return Ok(object);
        }
        let miss = || Miss::Object { source, namespace: namespace.to_owned(), name: name.to_owned() };
        if freshness == Freshness::Live {
            return Err(Error::Miss(miss()));
        }
        let cached = self.caches.with_store(source, namespace, |store| {
            if freshness != Freshness::InMemory && store.is_unreadable(namespace, name) {
                return Err(Error::Failed(format!(
                    "{}; podsmith's log has the cause",
                    store.describe_panic(namespace, name)
                )));
            }
            Ok(store.get(namespace, name))
        });
        if let Some(object) = cached.transpose()?.flatten() {
            return Ok(Some(object));
        }
        let miss = miss();
        match (self.caches.0.reads.cached(&miss), freshness) {
            (Some(Found::Object(object)), _) => Ok(object),
            (_, Freshness::InMemory) => Ok(None),
            _ => Err(Error::Miss(miss)),
        }
    }

    fn list(&self, source: &'static AnySource, namespace: &str, index: Option<&str>) -> Result<Vec<CachedObject>> {
        let listed = self.caches.with_store(source, namespace, |store| match store.state() {
            State::Synced | State::NotServed => Ok(store.list(namespace, index)),
            State::Forbidden(reason) => Err(Error::Failed(reason)),
            State::Starting => {
                self.fetched(|miss| *miss == Miss::Listing(source), Freshness::Recent)?;
                Err(Error::Miss(Miss::Listing(source)))
            }
        });
        listed.unwrap_or_else(|| Err(Error::Failed(format!("{} are not watched in {namespace:?}", source.resource))))
    }

    fn serves(&self, resource: Resource) -> Result<bool> {
        let stores = self.caches.0.stores.load();
        if stores.iter().any(|store| store.watch.source.resource == resource && store.state() == State::Synced) {
            return Ok(true);
        }
        let miss = Miss::Kind(resource);
        match self.fetched(|fetched| *fetched == miss, Freshness::Recent)?.or_else(|| self.caches.0.reads.cached(&miss))
        {
            Some(Found::Served(served)) => Ok(served),
            _ => Err(Error::Miss(miss)),
        }
    }

    fn is_live(&self) -> bool {
        true
    }
}

#[async_trait]
impl Reader for LiveReader {
    async fn fetch(&mut self, miss: Miss) {
        let live_read = self.caches.read(&miss).await;
        self.fetched.push((miss, live_read));
    }
}
