//! Live reads. Requests that want the same thing share one, and its answer is remembered for a moment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use podsmith_api::Miss;
use podsmith_api::{AnySource, CachedObject};

use super::Caches;
use super::store::Parsed;

const MAX_REMEMBERED: usize = 1024;
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
/// Short, so that a workload applied right after its CRD is not refused.
const MISSING_KIND_REMEMBERED_FOR: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(5);

/// What a live read found.
#[derive(Clone)]
pub enum Found {
    Object(Option<CachedObject>),
    Served(bool),
    Listed,
}

#[derive(Clone)]
pub struct Answer {
    /// The answer is at least this new.
    pub asked_at: Instant,
    pub found: Result<Found, String>,
}

#[derive(Default)]
pub struct LiveReads {
    /// Locked before `remembered`.
    in_flight: Mutex<HashMap<Miss, InFlight>>,
    remembered: Mutex<HashMap<Miss, Answer>>,
}

struct InFlight {
    answer: Shared<BoxFuture<'static, Answer>>,
    /// The watch has reported on the object since the read began, so the answer may be the older of the two.
    is_outdated: bool,
}

impl LiveReads {
    pub fn recall(&self, miss: &Miss) -> Option<Found> {
        self.remembered.lock().get(miss).filter(|answer| answer.is_recent())?.found.clone().ok()
    }

    pub fn forget(&self, miss: &Miss) {
        let mut in_flight = self.in_flight.lock();
        in_flight.get_mut(miss).into_iter().for_each(|read| read.is_outdated = true);
        self.remembered.lock().remove(miss);
    }

    /// For the end of a listing, which does not name the objects that have gone.
    pub fn forget_source(&self, listed: &AnySource) {
        let is_listed = |miss: &Miss| matches!(miss, Miss::Object { source, .. } if *source == listed);
        let mut in_flight = self.in_flight.lock();
        in_flight.iter_mut().for_each(|(miss, read)| read.is_outdated |= is_listed(miss));
        self.remembered.lock().retain(|miss, _| !is_listed(miss));
    }

    fn finish(&self, miss: Miss, answer: &Answer) {
        let mut in_flight = self.in_flight.lock();
        if in_flight.remove(&miss).is_some_and(|read| !read.is_outdated) && answer.found.is_ok() {
            self.remember(miss, answer.clone());
        }
    }

    fn remember(&self, miss: Miss, answer: Answer) {
        let mut remembered = self.remembered.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.retain(|_, answer| answer.is_recent());
        }
        if remembered.len() >= MAX_REMEMBERED {
            remembered.retain(|_, _| fastrand::bool());
        }
        remembered.insert(miss, answer);
    }
}

impl Answer {
    fn is_recent(&self) -> bool {
        let kept =
            if matches!(self.found, Ok(Found::Served(false))) { MISSING_KIND_REMEMBERED_FOR } else { REMEMBERED_FOR };
        self.asked_at.elapsed() < kept
    }
}

impl Caches {
    /// Joins the read that is under way, or starts one. It runs on even if every request gives up on it.
    pub(super) fn read(&self, miss: &Miss) -> impl Future<Output = Answer> + use<> {
        let start = || {
            let (caches, miss, asked_at) = (self.clone(), miss.clone(), Instant::now());
            let task = tokio::spawn(async move {
                let asked = std::panic::AssertUnwindSafe(tokio::time::timeout(TIMEOUT, caches.ask(&miss)));
                let found = match asked.catch_unwind().await {
                    Ok(Ok(found)) => found,
                    Ok(Err(_)) => Err(format!("the API server did not answer in {TIMEOUT:?}")),
                    Err(_) => Err("reading it panicked".to_owned()),
                };
                let answer = Answer { asked_at, found: found.map_err(|cause| format!("cannot read {miss}: {cause}")) };
                caches.0.reads.finish(miss, &answer);
                answer
            });
            let answer =
                task.map(move |done| done.unwrap_or_else(|error| Answer { asked_at, found: Err(error.to_string()) }));
            InFlight { answer: answer.boxed().shared(), is_outdated: false }
        };
        self.0.reads.in_flight.lock().entry(miss.clone()).or_insert_with(start).answer.clone()
    }

    async fn ask(&self, miss: &Miss) -> Result<Found, String> {
        let stores = self.0.stores.load_full();
        match miss {
            Miss::Object { source, namespace, name } => {
                let json =
                    self.0.client.at(source.resource, namespace).get(name).await.map_err(|error| error.message)?;
                let parsed = json.map_or(Ok(None), |json| Parsed::read(source, json));
                let Some(parsed) = parsed.map_err(|_| "reading it panicked")? else { return Ok(Found::Object(None)) };
                let entry = parsed.entry.clone();
                self.with_store(source, namespace, |store| store.advance(namespace, name, parsed));
                Ok(Found::Object(Some(entry)))
            }
            Miss::Listing(source) => {
                for store in stores.iter().filter(|store| store.watch.source == *source) {
                    store.settled().await;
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
    fn an_answer_is_not_remembered_past_what_the_watch_reports() {
        let miss = Miss::Object { source: JOBS.erased(), namespace: "shop".into(), name: "a".into() };
        let is_remembered = |during: &dyn Fn(&LiveReads), after: &dyn Fn(&LiveReads)| {
            let (reads, answer) =
                (LiveReads::default(), Answer { asked_at: Instant::now(), found: Ok(Found::Object(None)) });
            let read = InFlight { answer: std::future::pending().boxed().shared(), is_outdated: false };
            reads.in_flight.lock().insert(miss.clone(), read);
            during(&reads);
            reads.finish(miss.clone(), &answer);
            after(&reads);
            reads.remembered.lock().contains_key(&miss)
        };
        assert!(is_remembered(&|_| {}, &|_| {}));
        let reports: [&dyn Fn(&LiveReads); 2] =
            [&|reads| reads.forget(&miss), &|reads| reads.forget_source(JOBS.erased())];
        for report in reports {
            assert!(!is_remembered(report, &|_| {}) && !is_remembered(&|_| {}, report));
        }
    }
}
