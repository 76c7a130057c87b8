//! Reads from the API server after a cache miss. Concurrent requests share one read, and its result is kept briefly.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use podsmith_api::{AnySource, CachedObject, Miss};

use super::Caches;
use super::store::Parsed;

const MAX_RESULTS: usize = 1024;
const TTL: Duration = Duration::from_secs(5);
/// Short, so that a workload applied right after its CRD is not refused.
const MISSING_KIND_TTL: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(5);

/// What a live read found.
#[derive(Clone)]
pub enum Found {
    Object(Option<CachedObject>),
    Served(bool),
    Listed,
}

#[derive(Clone)]
pub struct LiveRead {
    /// When the read began. The result is at least this recent.
    pub started_at: Instant,
    pub found: Result<Found, String>,
}

#[derive(Default)]
pub struct LiveReads {
    /// Locked before `results`.
    in_flight: Mutex<HashMap<Miss, InFlight>>,
    results: Mutex<HashMap<Miss, LiveRead>>,
}

struct InFlight {
    live_read: Shared<BoxFuture<'static, LiveRead>>,
    /// The watch has delivered an event for the object since the read began, so the result may be stale.
    is_outdated: bool,
}

impl LiveReads {
    pub fn cached(&self, miss: &Miss) -> Option<Found> {
        self.results.lock().get(miss).filter(|live_read| live_read.is_recent())?.found.clone().ok()
    }

    pub fn invalidate(&self, miss: &Miss) {
        let mut in_flight = self.in_flight.lock();
        in_flight.get_mut(miss).into_iter().for_each(|read| read.is_outdated = true);
        self.results.lock().remove(miss);
    }

    /// Invalidates every object of a source. A relist needs this, because it does not name deleted objects.
    pub fn invalidate_source(&self, listed: &AnySource) {
        let is_listed = |miss: &Miss| matches!(miss, Miss::Object { source, .. } if *source == listed);
        let mut in_flight = self.in_flight.lock();
        in_flight.iter_mut().for_each(|(miss, read)| read.is_outdated |= is_listed(miss));
        self.results.lock().retain(|miss, _| !is_listed(miss));
    }

    fn finish(&self, miss: Miss, live_read: &LiveRead) {
        let mut in_flight = self.in_flight.lock();
        if in_flight.remove(&miss).is_some_and(|read| !read.is_outdated) && live_read.found.is_ok() {
            self.store_result(miss, live_read.clone());
        }
    }

    fn store_result(&self, miss: Miss, live_read: LiveRead) {
        let mut results = self.results.lock();
        if results.len() >= MAX_RESULTS {
            results.retain(|_, live_read| live_read.is_recent());
        }
        if results.len() >= MAX_RESULTS {
            results.retain(|_, _| fastrand::bool());
        }
        results.insert(miss, live_read);
    }
}

impl LiveRead {
    fn is_recent(&self) -> bool {
        let ttl = if matches!(self.found, Ok(Found::Served(false))) { MISSING_KIND_TTL } else { TTL };
        self.started_at.elapsed() < ttl
    }
}

impl Caches {
    /// Joins the read that is in flight, or starts one. It runs to its end even if every request gives up on it.
    pub(super) fn read(&self, miss: &Miss) -> impl Future<Output = LiveRead> + use<> {
        let start = || {
            let (caches, miss, started_at) = (self.clone(), miss.clone(), Instant::now());
            let task = tokio::spawn(async move {
                let call = std::panic::AssertUnwindSafe(tokio::time::timeout(TIMEOUT, caches.read_from_api(&miss)));
                let found = match call.catch_unwind().await {
                    Ok(Ok(found)) => found,
                    Ok(Err(_)) => Err(format!("the API server did not answer in {TIMEOUT:?}")),
                    Err(_) => Err("reading it panicked".to_owned()),
                };
                let live_read =
                    LiveRead { started_at, found: found.map_err(|cause| format!("cannot read {miss}: {cause}")) };
                caches.0.reads.finish(miss, &live_read);
                live_read
            });
            let live_read = task
                .map(move |done| done.unwrap_or_else(|error| LiveRead { started_at, found: Err(error.to_string()) }));
            InFlight { live_read: live_read.boxed().shared(), is_outdated: false }
        };
        self.0.reads.in_flight.lock().entry(miss.clone()).or_insert_with(start).live_read.clone()
    }

    async fn read_from_api(&self, miss: &Miss) -> Result<Found, String> {
        let stores = self.0.stores.load_full();
        match miss {
            Miss::Object { source, namespace, name } => {
                let json =
                    self.0.client.at(source.resource, namespace).get(name).await.map_err(|error| error.message)?;
                let parsed = json.map_or(Ok(None), |json| Parsed::read(source, json));
                let Some(parsed) = parsed.map_err(|_| "reading it panicked")? else { return Ok(Found::Object(None)) };
                let object = parsed.object.clone();
                self.with_store(source, namespace, |store| store.advance(namespace, name, parsed));
                Ok(Found::Object(Some(object)))
            }
            Miss::Listing(source) => {
                for store in stores.iter().filter(|store| store.watch.source == *source) {
                    store.wait_for_sync().await;
                }
                Ok(Found::Listed)
            }
            Miss::Kind(resource) => {
                let served = self.0.client.serves(*resource).await.map_err(|error| error.message)?;
                for store in stores.iter().filter(|store| served && store.watch.source.resource == *resource) {
                    store.retry_now.notify_one();
                }
                Ok(Found::Served(served))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use podsmith_api::cluster::sources::JOBS;

    use super::*;

    #[test]
    fn a_watch_event_invalidates_a_live_reads_result() {
        let miss = Miss::Object { source: JOBS.erased(), namespace: "shop".into(), name: "a".into() };
        let is_kept = |during: &dyn Fn(&LiveReads), after: &dyn Fn(&LiveReads)| {
            let (reads, live_read) =
                (LiveReads::default(), LiveRead { started_at: Instant::now(), found: Ok(Found::Object(None)) });
            let read = InFlight { live_read: std::future::pending().boxed().shared(), is_outdated: false };
            reads.in_flight.lock().insert(miss.clone(), read);
            during(&reads);
            reads.finish(miss.clone(), &live_read);
            after(&reads);
            reads.results.lock().contains_key(&miss)
        };
        assert!(is_kept(&|_| {}, &|_| {}));
        let reports: [&dyn Fn(&LiveReads); 2] =
            [&|reads| reads.invalidate(&miss), &|reads| reads.invalidate_source(JOBS.erased())];
        for report in reports {
            assert!(!is_kept(report, &|_| {}) && !is_kept(&|_| {}, report));
        }
    }
}
