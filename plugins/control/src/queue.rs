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

use crate::{Change, Context, Controller, Error, Item, Next, contain};

const WORKERS: usize = 16;
const RESYNC: Duration = Duration::from_secs(300);
/// After a change whose items are unknown because `affected` panicked.
const EARLY_RESYNC: Duration = Duration::from_secs(5);
const CHANGE_TO: &str = "a change to";
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Runs a controller until the future is dropped, which cancels its reconciliations.
pub async fn run(name: &'static str, controller: Arc<dyn Controller>, context: Context) {
    run_from(name, controller, context, Vec::new()).await;
}

/// As [`run`], with items to start from that no cached object stands for.
pub async fn run_from(name: &'static str, controller: Arc<dyn Controller>, mut context: Context, initial: Vec<Item>) {
    let mut aside;
    (context.aside, aside) = watch::channel(0);
    let mut changes = context.host.subscribe();
    let mut resync = tokio::time::interval(RESYNC);
    let mut queue = Queue::default();
    queue.extend(initial);
    let mut workers = JoinSet::new();
    let affected = |changes: &[Change]| affected_items(name, controller.as_ref(), &context, changes);
    let mut is_resync_near = false;
    loop {
        let room = WORKERS + *aside.borrow_and_update();
        while workers.len() < room
            && let Some(item) = queue.start()
        {
            workers.spawn(reconcile(name, controller.clone(), context.clone(), item));
        }
        tokio::select! {
            _ = resync.tick() => {
                is_resync_near = false;
                // An object's deletion is not seen by a controller that has fallen behind.
                context.host.panics().remove_prefixed(name, CHANGE_TO);
                queue.extend(affected(&context.host.replay()).0);
            }
            change = changes.recv() => match change {
                Ok(change) => {
                    // New labels may bring a namespace into podsmith's scope, or change what its pods get.
                    if let [Some(old), Some(new)] = change.of(&NAMESPACES) && old != new {
                        let mut inside = context.host.replay();
                        inside.retain(|object| object.namespace == new.name);
                        queue.extend(affected(&inside).0);
                    }
                    let (items, needs_resync) = affected(&[change]);
                    queue.extend(items);
                    if needs_resync && !std::mem::replace(&mut is_resync_near, true) {
                        resync.reset_after(EARLY_RESYNC);
                    }
                }
                Err(RecvError::Lagged(_)) => resync.reset_immediately(),
                Err(RecvError::Closed) => return,
            },
            Some(Ok((item, next))) = workers.join_next() => queue.finish(item, next),
            _ = aside.changed() => {}
            Some(due) = queue.timers.next() => queue.wake(due.into_inner()),
        }
    }
}

/// The items that changes concern, and whether a panic hid some that a resync would find.
fn affected_items(
    name: &'static str,
    controller: &dyn Controller,
    context: &Context,
    changes: &[Change],
) -> (Vec<Item>, bool) {
    let reader = context.host.reader();
    let cluster = Cluster::new(reader.as_ref(), context.chain.as_ref());
    let ask = |change: &Change| contain(|| controller.affected(change, cluster));
    let (mut items, mut needs_resync) = (Vec::new(), false);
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
        items.extend(found.into_iter().flatten());
    }
    (items, needs_resync)
}

/// `None` means that it failed.
async fn reconcile(
    name: &'static str,
    controller: Arc<dyn Controller>,
    context: Context,
    item: Item,
) -> (Item, Option<Next>) {
    let attempt = async {
        if !item.namespace.is_empty() && !context.read(|cluster| cluster.acts_in(&item.namespace)).await? {
            return Ok(Next::OnChange);
        }
        controller.reconcile(&item, &context).await
    };
    let result = AssertUnwindSafe(attempt).catch_unwind().await;
    context.host.panics().set(name, || item.to_string(), result.is_err());
    let conflict = matches!(&result, Ok(Err(Error::Api(error))) if error.is_conflict());
    if let Some(observer) = context.observer.as_ref().filter(|_| !conflict) {
        observer(matches!(result, Ok(Ok(_))));
    }
    let next = match result {
        Ok(Ok(next)) => Some(next),
        Ok(Err(error)) if conflict => {
            tracing::debug!(controller = name, %item, %error, "the cache was behind; trying again");
            None
        }
        Ok(Err(error)) => {
            tracing::warn!(controller = name, %item, %error, "could not reconcile; trying again");
            None
        }
        Err(_) => {
            tracing::error!(controller = name, %item, "the controller panicked; trying again");
            None
        }
    };
    (item, next)
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Item>,
    /// Items that are in `ready`, or go there when their running reconciliation ends.
    wanted: HashSet<Item>,
    running: HashSet<Item>,
    failures: HashMap<Item, u32>,
    timers: DelayQueue<Item>,
    timer_keys: HashMap<Item, delay_queue::Key>,
}

impl Queue {
    fn extend(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            if self.wanted.insert(item.clone()) && !self.running.contains(&item) {
                self.ready.push_back(item);
            }
        }
    }

    fn wake(&mut self, item: Item) {
        self.timer_keys.remove(&item);
        self.extend([item]);
    }

    fn start(&mut self) -> Option<Item> {
        let item = self.ready.pop_front()?;
        self.wanted.remove(&item);
        self.running.insert(item.clone());
        if let Some(key) = self.timer_keys.remove(&item) {
            self.timers.try_remove(&key);
        }
        Some(item)
    }

    fn finish(&mut self, item: Item, next: Option<Next>) {
        self.running.remove(&item);
        let failures = self.failures.remove(&item).unwrap_or(0);
        let delay = match next {
            Some(Next::OnChange) => None,
            Some(Next::After(delay)) => Some(delay.min(LONGEST_WAIT)),
            None => {
                self.failures.insert(item.clone(), failures.saturating_add(1));
                Some((FIRST_RETRY * 2_u32.pow(failures.min(16))).min(LONGEST_RETRY))
            }
        };
        if self.wanted.contains(&item) {
            self.ready.push_back(item);
        } else if let Some(delay) = delay {
            self.timer_keys.insert(item.clone(), self.timers.insert(item, delay));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(name: &str) -> Item {
        Item::new("Thing", "default", name)
    }

    #[tokio::test]
    async fn an_item_that_changes_while_it_runs_is_run_once_more_afterwards() {
        let mut queue = Queue::default();
        queue.extend([item("a"), item("a"), item("b")]);
        assert_eq!(queue.start(), Some(item("a")));
        queue.extend([item("a"), item("a")]);
        assert_eq!(queue.start(), Some(item("b")));
        assert_eq!(queue.start(), None);

        queue.finish(item("a"), Some(Next::OnChange));
        assert_eq!(queue.start(), Some(item("a")));
        assert_eq!(queue.start(), None);
    }

    #[tokio::test]
    async fn a_failed_item_comes_back_and_a_success_leaves_nothing_behind() {
        let mut queue = Queue::default();
        queue.extend([item("a")]);
        queue.start();
        queue.finish(item("a"), None);
        assert_eq!(queue.start(), None);

        let due = queue.timers.next().await.unwrap();
        queue.wake(due.into_inner());
        assert_eq!(queue.start(), Some(item("a")));
        queue.finish(item("a"), Some(Next::OnChange));
        assert!(queue.failures.is_empty() && queue.timers.is_empty() && queue.timer_keys.is_empty());
    }
}
