//! A controller's work queue. It maps watch events to keys, and never reconciles a key twice at once.

use std::collections::{HashMap, HashSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use podsmith_api::Cluster;
use podsmith_api::cluster::sources::NAMESPACES;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::time::{DelayQueue, delay_queue};

use crate::{Action, Backoff, Change, Context, Controller, Error, ReconcileKey, catch_panic};

const WORKERS: usize = 16;
const REPLAY_BATCH: usize = 64;
const RESYNC: Duration = Duration::from_secs(300);
/// How soon to resync after `map_event` panicked, since the keys of that change are unknown.
const EARLY_RESYNC: Duration = Duration::from_secs(5);
const CHANGE_TO: &str = "a change to";
const RETRY: Backoff = Backoff { first: Duration::from_millis(50), max: Duration::from_secs(30) };
const MAX_REQUEUE_DELAY: Duration = Duration::from_secs(24 * 3600);

/// Runs a controller until the future is dropped, which cancels its reconciliations.
pub async fn run(name: &'static str, controller: Arc<dyn Controller>, context: Context) {
    run_from(name, controller, context, Vec::new()).await;
}

/// As [`run`], with initial keys that no cached object maps to.
pub async fn run_from(
    name: &'static str,
    controller: Arc<dyn Controller>,
    mut context: Context,
    initial: Vec<ReconcileKey>,
) {
    let mut released_slots;
    (context.released_slots, released_slots) = watch::channel(0);
    let mut changes = context.caches.subscribe();
    let mut resync = tokio::time::interval(RESYNC);
    let mut queue = Queue::default();
    queue.extend(initial);
    let mut workers = JoinSet::new();
    let map_event = |changes: &[Change]| keys_for(name, controller.as_ref(), &context, changes);
    let replay = async |namespace: Option<String>| {
        let (mut objects, mut keys) = (context.caches.replay(namespace.as_deref(), &|_| true), HashSet::new());
        // Yield between batches, so that a large cluster's resync keeps no admission request from this thread.
        while let batch @ [_, ..] = objects.by_ref().take(REPLAY_BATCH).collect::<Vec<_>>().as_slice() {
            keys.extend(map_event(batch).0);
            tokio::task::yield_now().await;
        }
        keys
    };
    let mut is_early_resync_scheduled = false;
    loop {
        let max_workers = WORKERS + *released_slots.borrow_and_update();
        while workers.len() < max_workers
            && let Some(key) = queue.start()
        {
            workers.spawn(reconcile(name, controller.clone(), context.clone(), key));
        }
        tokio::select! {
            _ = resync.tick() => {
                is_early_resync_scheduled = false;
                // A lagging controller can miss a deletion, so forget its `map_event` panics. The replay records those
                // that remain.
                context.caches.panics().remove_prefixed(name, CHANGE_TO);
                queue.extend(replay(None).await);
            }
            change = changes.recv() => match change {
                Ok(change) => {
                    // New labels may bring a namespace into podsmith's scope, or change what its pods get.
                    if let [Some(old), Some(new)] = change.of(&NAMESPACES) && old != new {
                        queue.extend(replay(Some(new.name.clone())).await);
                    }
                    let (keys, needs_resync) = map_event(&[change]);
                    queue.extend(keys);
                    if needs_resync && !std::mem::replace(&mut is_early_resync_scheduled, true) {
                        resync.reset_after(EARLY_RESYNC);
                    }
                }
                Err(RecvError::Lagged(_)) => resync.reset_immediately(),
                Err(RecvError::Closed) => return,
            },
            Some(Ok((key, action))) = workers.join_next() => queue.finish(key, action),
            _ = released_slots.changed() => {}
            Some(due) = queue.timers.next() => queue.wake(due.into_inner()),
        }
    }
}

/// The keys for some changes, and whether a panic lost keys that a resync would find.
fn keys_for(
    name: &'static str,
    controller: &dyn Controller,
    context: &Context,
    changes: &[Change],
) -> (Vec<ReconcileKey>, bool) {
    let reader = context.caches.reader();
    let cluster = Cluster::new(reader.as_ref(), context.chain.as_ref());
    let map_event = |change: &Change| catch_panic(|| controller.map_event(change, cluster));
    let (mut keys, mut needs_resync) = (Vec::new(), false);
    for change in changes {
        let subject = || format!("{CHANGE_TO} {}", change.source.resource.describe(&change.namespace, &change.name));
        let mut found = map_event(change);
        if found.is_none() {
            tracing::error!(controller = name, "the controller panicked on {}", subject());
            // The old version may have caused the panic, so try again without it.
            if change.old.is_some() {
                found = if change.new.is_some() {
                    map_event(&Change { old: None, ..change.clone() })
                } else {
                    Some(Vec::new())
                };
                needs_resync |= found.is_some();
            }
        }
        context.caches.panics().set(name, subject, found.is_none());
        keys.extend(found.into_iter().flatten());
    }
    (keys, needs_resync)
}

/// The action is `None` if the reconciliation failed.
async fn reconcile(
    name: &'static str,
    controller: Arc<dyn Controller>,
    context: Context,
    key: ReconcileKey,
) -> (ReconcileKey, Option<Action>) {
    let attempt = async {
        if !key.namespace.is_empty() && !context.read(|cluster| cluster.acts_in(&key.namespace)).await? {
            return Ok(Action::AwaitChange);
        }
        controller.reconcile(&key, &context).await
    };
    let result = AssertUnwindSafe(attempt).catch_unwind().await;
    context.caches.panics().set(name, || key.to_string(), result.is_err());
    let conflict = matches!(&result, Ok(Err(Error::Api(error))) if error.is_conflict());
    if let Some(observer) = context.observer.as_ref().filter(|_| !conflict) {
        observer(matches!(result, Ok(Ok(_))));
    }
    let action = match result {
        Ok(Ok(action)) => Some(action),
        Ok(Err(error)) if conflict => {
            tracing::debug!(controller = name, %key, %error, "the cache was behind; trying again");
            None
        }
        Ok(Err(error)) => {
            tracing::warn!(controller = name, %key, %error, "could not reconcile; trying again");
            None
        }
        Err(_) => {
            tracing::error!(controller = name, %key, "the controller panicked; trying again");
            None
        }
    };
    (key, action)
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<ReconcileKey>,
    /// Keys that are in `ready`, or that go there when their current reconciliation ends.
    dirty: HashSet<ReconcileKey>,
    processing: HashSet<ReconcileKey>,
    failures: HashMap<ReconcileKey, u32>,
    timers: DelayQueue<ReconcileKey>,
    timer_keys: HashMap<ReconcileKey, delay_queue::Key>,
}

impl Queue {
    fn extend(&mut self, keys: impl IntoIterator<Item = ReconcileKey>) {
        for key in keys {
            if self.dirty.insert(key.clone()) && !self.processing.contains(&key) {
                self.ready.push_back(key);
            }
        }
    }

    fn wake(&mut self, key: ReconcileKey) {
        self.timer_keys.remove(&key);
        self.extend([key]);
    }

    fn start(&mut self) -> Option<ReconcileKey> {
        let key = self.ready.pop_front()?;
        self.dirty.remove(&key);
        self.processing.insert(key.clone());
        if let Some(timer) = self.timer_keys.remove(&key) {
            self.timers.try_remove(&timer);
        }
        Some(key)
    }

    fn finish(&mut self, key: ReconcileKey, action: Option<Action>) {
        self.processing.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or(0);
        let delay = match action {
            Some(Action::AwaitChange) => None,
            Some(Action::Requeue(delay)) => Some(delay.min(MAX_REQUEUE_DELAY)),
            None => {
                self.failures.insert(key.clone(), failures.saturating_add(1));
                Some(RETRY.delay(failures))
            }
        };
        if self.dirty.contains(&key) {
            self.ready.push_back(key);
        } else if let Some(delay) = delay {
            self.timer_keys.insert(key.clone(), self.timers.insert(key, delay));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> ReconcileKey {
        ReconcileKey::new("Thing", "default", name)
    }

    #[tokio::test]
    async fn a_key_that_is_queued_while_processing_is_processed_once_more() {
        let mut queue = Queue::default();
        queue.extend([key("a"), key("a"), key("b")]);
        assert_eq!(queue.start(), Some(key("a")));
        queue.extend([key("a"), key("a")]);
        assert_eq!(queue.start(), Some(key("b")));
        assert_eq!(queue.start(), None);

        queue.finish(key("a"), Some(Action::AwaitChange));
        assert_eq!(queue.start(), Some(key("a")));
        assert_eq!(queue.start(), None);
    }

    #[tokio::test]
    async fn a_failed_key_is_retried_and_a_success_clears_its_state() {
        let mut queue = Queue::default();
        queue.extend([key("a")]);
        queue.start();
        queue.finish(key("a"), None);
        assert_eq!(queue.start(), None);

        let due = queue.timers.next().await.unwrap();
        queue.wake(due.into_inner());
        assert_eq!(queue.start(), Some(key("a")));
        queue.finish(key("a"), Some(Action::AwaitChange));
        assert!(queue.failures.is_empty() && queue.timers.is_empty() && queue.timer_keys.is_empty());
    }
}
