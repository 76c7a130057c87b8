//! Catches a plugin's panic, so that it affects only the object that caused it.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Calls a plugin's code. `None` means that it panicked, which the panic hook has logged.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok()
}

/// For each controller, the objects on which its latest attempt panicked.
#[derive(Clone, Default)]
pub struct Panics(Arc<Mutex<BTreeMap<&'static str, BTreeSet<String>>>>);

impl Panics {
    /// A message for each panic.
    pub fn list(&self) -> Vec<String> {
        let describe = |name, subject| format!("the {name} controller panicked on {subject}");
        let controllers = self.lock();
        controllers
            .iter()
            .flat_map(|(name, subjects)| subjects.iter().map(move |it| describe(*name, it.clone())))
            .collect()
    }

    /// Forgets all panics. Call it when the controllers stop.
    pub fn clear(&self) {
        self.lock().clear();
    }

    /// Records whether the latest attempt panicked. `subject` is called only if there is something to add or remove.
    pub fn set(&self, controller: &'static str, subject: impl FnOnce() -> String, panicked: bool) {
        let mut controllers = self.lock();
        if panicked {
            controllers.entry(controller).or_default().insert(subject());
        } else if let Some(subjects) = controllers.get_mut(controller).filter(|subjects| !subjects.is_empty()) {
            subjects.remove(&subject());
        }
    }

    /// Removes a controller's subjects that start with `prefix`.
    pub(crate) fn remove_prefixed(&self, controller: &'static str, prefix: &str) {
        self.lock().entry(controller).or_default().retain(|subject| !subject.starts_with(prefix));
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<&'static str, BTreeSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
