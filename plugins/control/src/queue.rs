//! Runs a controller: changes in, reconciliations out, with no item run twice at once.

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
const RESYNC: Duration = Duration::from_secs(300);
/// After a change whose items are unknown because `map_event` panicked.
const EARLY_RESYNC: Duration = Duration::from_secs(5);
const CHANGE_TO: &str = "a change to";
const RETRY: Backoff = Backoff { first: Duration::from_millis(50), max: Duration::from_secs(30) };
const MAX_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Runs a controller until the future is dropped, which cancels its reconciliations.
pub async fn run(name: &'static str, controller: Arc<dyn Controller>, context: Context) {
    run_from(name, controller, context, Vec::new()).await;
}

/// As [`run`], with items to start from that no cached object stands for.
pub async fn run_from(
    name: &'static str,
    controller: Arc<dyn Controller>,
    mut context: Context,
    initial: Vec<ReconcileKey>,
) {
    let mut released_slots;
    (context.released_slots, released_slots) = watch::channel(0);
    let mut changes = context.host.subscribe();
    let mut resync = tokio::time::interval(RESYNC);
    let mut queue = Queue::default();
    queue.extend(initial);
    let mut workers = JoinSet::new();
    let map_event = |changes: &[Change]| keys_for(name, controller.as_ref(), &context, changes);
    let mut is_resync_near = false;
    loop {
        let room = WORKERS + *released_slots.borrow_and_update();
        while workers.len() < room
            && let Some(key) = queue.start()
        {
            workers.spawn(reconcile(name, controller.clone(), context.clone(), key));
        }
        tokio::select! {
            _ = resync.tick() => {
                is_resync_near = false;
                // An object's deletion is not seen by a controller that has fallen behind.
                context.host.panics().remove_prefixed(name, CHANGE_TO);
                queue.extend(map_event(&context.host.replay()).0);
            }
            change = changes.recv() => match change {
                Ok(change) => {
                    // New labels may bring a namespace into podsmith's scope, or change what its pods get.
                    if let [Some(old), Some(new)] = change.of(&NAMESPACES) && old != new {
                        let mut inside = context.host.replay();
                        inside.retain(|object| object.namespace == new.name);
                        queue.extend(map_event(&inside).0);
                    }
                    let (keys, needs_resync) = map_event(&[change]);
                    queue.extend(keys);
                    if needs_resync && !std::mem::replace(&mut is_resync_near, true) {
                        resync.reset_after(EARLY_RESYNC);
                    }
                }
                Err(RecvError::Lagged(_)) => resync.reset_immediately(),
                Err(RecvError::Closed) => return,
            },
            Some(Ok((key, next))) = workers.join_next() => queue.finish(key, next),
            _ = released_slots.changed() => {}
            Some(due) = queue.timers.next() => queue.wake(due.into_inner()),
        }
    }
}

/// The items that changes concern, and whether a panic hid some that a resync would find.
fn keys_for(
    name: &'static str,
    controller: &dyn Controller,
    context: &Context,
    changes: &[Change],
) -> (Vec<ReconcileKey>, bool) {
    let reader = context.host.reader();
    let cluster = Cluster::new(reader.as_ref(), context.chain.as_ref());
    let ask = |change: &Change| catch_panic(|| controller.map_event(change, cluster));
    let (mut keys, mut needs_resync) = (Vec::new(), false);
    for change in changes {
        let subject = || format!("{CHANGE_TO} {}", change.source.resource.describe(&change.namespace, &change.name));
        let mut found = ask(change);
        if found.is_none() {
            tracing::error!(controller = name, "the controller panicked on {}", subject());
            // The cause may have been the earlier version, which is gone.
            if change.old.is_some() {
                found =
                    if change.new.is_some() { ask(&Change { old: None, ..change.clone() }) } else { Some(Vec::new()) };
                needs_resync |= found.is_some();
            }
        }
        context.host.panics().set(name, subject, found.is_none());
        keys.extend(found.into_iter().flatten());
    }
    (keys, needs_resync)
}

/// `None` means that it failed.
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
    context.host.panics().set(name, || key.to_string(), result.is_err());
    let conflict = matches!(&result, Ok(Err(Error::Api(error))) if error.is_conflict());
    if let Some(observer) = context.observer.as_ref().filter(|_| !conflict) {
        observer(matches!(result, Ok(Ok(_))));
    }
    let next = match result {
        Ok(Ok(next)) => Some(next),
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
    (key, next)
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<ReconcileKey>,
    /// Items that are in `ready`, or go there when their running reconciliation ends.
    wanted: HashSet<ReconcileKey>,
    running: HashSet<ReconcileKey>,
    failures: HashMap<ReconcileKey, u32>,
    timers: DelayQueue<ReconcileKey>,
    timer_keys: HashMap<ReconcileKey, delay_queue::Key>,
}

impl Queue {
    fn extend(&mut self, keys: impl IntoIterator<Item = ReconcileKey>) {
        for key in keys {
            if self.wanted.insert(key.clone()) && !self.running.contains(&key) {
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
        self.wanted.remove(&key);
        self.running.insert(key.clone());
        if let Some(timer) = self.timer_keys.remove(&key) {
            self.timers.try_remove(&timer);
        }
        Some(key)
    }

    fn finish(&mut self, key: ReconcileKey, next: Option<Action>) {
        self.running.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or(0);
        let delay = match next {
            Some(Action::AwaitChange) => None,
            Some(Action::Requeue(delay)) => Some(delay.min(MAX_WAIT)),
            None => {
                self.failures.insert(key.clone(), failures.saturating_add(1));
                Some(RETRY.delay(failures))
            }
        };
        if self.wanted.contains(&key) {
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
    async fn an_item_that_changes_while_it_runs_is_run_once_more_afterwards() {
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
    async fn a_failed_item_comes_back_and_a_success_leaves_nothing_behind() {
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
