//! Keeps a workload's gates from being removed while its running pods are being reassigned. Both fill the same
//! templates, and each has a key of its own in the work queue.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use futures::lock::{Mutex, OwnedMutexGuard};

/// One lock for each workload that is being worked on, by uid.
#[derive(Default)]
pub struct Locks(parking_lot::Mutex<HashMap<String, Weak<Mutex<()>>>>);

impl Locks {
    pub async fn lock(&self, uid: &str) -> OwnedMutexGuard<()> {
        self.of(uid).lock_owned().await
    }

    fn of(&self, uid: &str) -> Arc<Mutex<()>> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(uid).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(uid.to_owned(), Arc::downgrade(&lock));
        lock
    }
}
