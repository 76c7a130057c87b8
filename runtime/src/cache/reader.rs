//! One request's view of the live cluster.

use std::time::Instant;

use podsmith_api::cluster::{Freshness, View};
use podsmith_api::{AnySource, CachedObject};
use podsmith_api::{Error, Miss, Resource, Result};
use podsmith_control::{Reader, async_trait};

use super::Caches;
use super::live_reads::{Answer, Found};
use super::store::State;

/// The caches, and what this request has had fetched.
pub struct LiveReader {
    caches: Caches,
    started: Instant,
    fetched: Vec<(Miss, Answer)>,
}

impl LiveReader {
    pub(super) fn new(caches: Caches) -> Self {
        Self { caches, started: Instant::now(), fetched: Vec::new() }
    }

    /// What was fetched for this request. A read that it only joined may have begun too early to count as live.
    fn fetched(&self, wanted: impl Fn(&Miss) -> bool, freshness: Freshness) -> Result<Option<Found>> {
        let counts = |answer: &Answer| freshness != Freshness::Live || answer.asked_at >= self.started;
        let answer = self.fetched.iter().rev().find(|(miss, answer)| wanted(miss) && counts(answer));
        answer.map(|(_, answer)| answer.found.clone().map_err(Error::Failed)).transpose()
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
        let is_it = |miss: &Miss| matches!(miss, Miss::Object { source: s, namespace: ns, name: n } if *s == source && ns == namespace && n == name);
        if let Some(Found::Object(entry)) = self.fetched(is_it, freshness)? {
            return Ok(entry);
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
        if let Some(entry) = cached.transpose()?.flatten() {
            return Ok(Some(entry));
        }
        let miss = miss();
        match (self.caches.0.reads.recall(&miss), freshness) {
            (Some(Found::Object(entry)), _) => Ok(entry),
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
        match self.fetched(|fetched| *fetched == miss, Freshness::Recent)?.or_else(|| self.caches.0.reads.recall(&miss))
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
        let answer = self.caches.read(&miss).await;
        self.fetched.push((miss, answer));
    }
}
