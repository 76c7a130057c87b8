//! The live cluster view: watch caches, with a live read for what they lack.

mod live_reads;
mod reader;
mod store;

use std::sync::Arc;

use arc_swap::ArcSwap;
use futures::StreamExt;
use parking_lot::Mutex;
use podsmith_api::{AnySource, Miss, Object, Watch};
use podsmith_control::{Change, Client, Panics, Reader, Replay};
use tokio::sync::{broadcast, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::watcher::{self, Event, Scope};
use live_reads::LiveReads;
use store::{State, Store};

pub use reader::LiveReader;

/// A controller that falls more events behind than this does a full resync.
const CHANGE_BUFFER: usize = 2048;

/// Every cache of one process.
#[derive(Clone)]
pub struct Caches(Arc<Shared>);

struct Shared {
    client: Client,
    stores: ArcSwap<Vec<Arc<Store>>>,
    tasks: Mutex<Vec<(Watch, AbortOnDropHandle<()>)>>,
    changes: broadcast::Sender<Change>,
    reads: LiveReads,
    controller_panics: Panics,
    failures: mpsc::UnboundedSender<String>,
}

impl Caches {
    /// Caches that watch nothing yet, and a channel that names any watch which dies.
    pub fn new(client: Client) -> (Self, mpsc::UnboundedReceiver<String>) {
        let (failures, failed) = mpsc::unbounded_channel();
        let (changes, _) = broadcast::channel(CHANGE_BUFFER);
        let shared = Shared {
            client,
            stores: ArcSwap::default(),
            tasks: Mutex::default(),
            changes,
            reads: LiveReads::default(),
            controller_panics: Panics::default(),
            failures,
        };
        (Self(Arc::new(shared)), failed)
    }

    /// Starts the watches that are new, and ends those that are no longer wanted.
    pub fn watch(&self, wanted: Vec<Watch>) {
        let mut tasks = self.0.tasks.lock();
        tasks.retain(|(watch, _)| wanted.contains(watch));
        let before = self.0.stores.load_full();
        let store_of = |watch: Watch| {
            before.iter().find(|store| store.watch == watch).cloned().unwrap_or_else(|| {
                let store = Arc::new(Store::new(watch.clone(), self.0.changes.clone()));
                tasks.push((watch, AbortOnDropHandle::new(tokio::spawn(self.clone().supervise(store.clone())))));
                store
            })
        };
        self.0.stores.store(Arc::new(wanted.into_iter().map(store_of).collect()));
    }

    /// Waits until every watch has listed its objects, or has found that it cannot.
    pub async fn wait_for_sync(&self) {
        for store in self.0.stores.load_full().iter() {
            store.wait_for_sync().await;
        }
    }

    /// A view for one request.
    pub fn view(&self) -> LiveReader {
        LiveReader::new(self.clone())
    }

    /// The number of cached objects, by kind.
    pub fn sizes(&self) -> Vec<(&'static str, usize)> {
        self.0.stores.load().iter().map(|store| (store.watch.source.resource.kind, store.len())).collect()
    }

    /// A message for each object on which a plugin's cache or controller currently panics.
    pub fn contained_panics(&self) -> Vec<String> {
        let mut panics: Vec<_> = self.0.stores.load().iter().flat_map(|store| store.panics()).collect();
        panics.extend(self.0.controller_panics.list());
        panics
    }

    fn with_store<T>(&self, source: &AnySource, namespace: &str, read: impl FnOnce(&Arc<Store>) -> T) -> Option<T> {
        let covers = |store: &&Arc<Store>| {
            store.watch.source == source && store.watch.namespace.as_ref().is_none_or(|only| only == namespace)
        };
        self.0.stores.load().iter().find(covers).map(read)
    }

    /// Reports the end of a watch, which ends the process: a cache that stopped silently would be stale for ever.
    async fn supervise(self, store: Arc<Store>) {
        futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(self.fill(&store))).await.ok();
        self.0.failures.send(format!("the watch of {} ended", store.watch.source.resource)).ok();
    }

    async fn fill(&self, store: &Store) {
        let Watch { source, namespace, .. } = store.watch.clone();
        let scope = Scope {
            resource: source.resource,
            namespace: namespace.unwrap_or_default(),
            labels: source.selector.to_owned(),
            fields: String::new(),
        };
        let mut events = std::pin::pin!(watcher::watch_objects(&self.0.client, scope, store.retry_now.clone()));
        while let Some(event) = events.next().await {
            if let Event::Applied(json) | Event::Deleted(json) = &event {
                let (namespace, name) = (Object::new(json).namespace().into(), Object::new(json).name().into());
                self.0.reads.invalidate(&Miss::Object { source, namespace, name });
            }
            match event {
                Event::ListStarted => store.begin_listing(),
                Event::Applied(json) => store.put(json),
                Event::Deleted(json) => store.remove(Object::new(&json).namespace(), Object::new(&json).name()),
                Event::ListDone => {
                    self.0.reads.invalidate_source(source);
                    store.end_listing(State::Synced);
                }
                Event::NotServed => store.end_listing(State::NotServed),
                Event::Forbidden(reason) => store.end_listing(State::Forbidden(reason)),
            }
        }
    }
}

impl podsmith_control::Caches for Caches {
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(self.view())
    }

    fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.0.changes.subscribe()
    }

    fn replay(&self, namespace: Option<&str>, wanted: &dyn Fn(&AnySource) -> bool) -> Replay {
        let stores = self.0.stores.load();
        let stores = stores.iter().filter(|store| wanted(store.watch.source));
        Box::new(stores.map(|store| store.clone().replay(namespace)).collect::<Vec<_>>().into_iter().flatten())
    }

    fn panics(&self) -> &Panics {
        &self.0.controller_panics
    }
}
