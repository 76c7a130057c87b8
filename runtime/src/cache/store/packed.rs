//! Keeps the objects of a [packed](podsmith_api::Source::packed) source as text.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use podsmith_api::{AnySource, Cached, CachedObject};
use podsmith_control::catch_panic;
use serde_json::Value;

/// How many objects of a source stay parsed while nothing uses them. A workload's pods come in bursts.
const RECENT: usize = 64;

/// An object as text. It takes the object's place in the store.
pub struct Packed {
    text: Box<str>,
    index: Vec<String>,
    parsed: Mutex<Weak<dyn Cached>>,
}

impl Cached for Packed {
    fn read(_: Value) -> Option<Self> {
        None
    }

    fn index(&self) -> Vec<String> {
        self.index.clone()
    }
}

impl Packed {
    /// Removes the two largest fields of an object, which no cache needs, and returns the rest as text.
    pub fn text_of(json: &mut Value) -> Box<str> {
        for (map, key) in [("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)] {
            json.pointer_mut(map).and_then(Value::as_object_mut).map(|map| map.remove(key));
        }
        // A copy has no spare capacity.
        json.to_string().as_str().into()
    }

    pub fn new(text: Box<str>, index: Vec<String>, parsed: &CachedObject) -> Self {
        Self { text, index, parsed: Mutex::new(Arc::downgrade(parsed)) }
    }
}

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The objects that were parsed last.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<CachedObject>>);

impl Recent {
    /// The object that a stored one stands for.
    pub fn unpack(&self, source: &AnySource, stored: CachedObject) -> Option<CachedObject> {
        let Some(packed) = (&*stored as &dyn std::any::Any).downcast_ref::<Packed>() else { return Some(stored) };
        let mut parsed = packed.parsed.lock();
        if let Some(object) = parsed.upgrade() {
            return Some(object);
        }
        // The same text was read without a panic when it was stored.
        let object = catch_panic(|| (source.read)(serde_json::from_str(&packed.text).ok()?))??;
        *parsed = Arc::downgrade(&object);
        let mut recent = self.0.lock();
        let evicted = if recent.len() < RECENT { None } else { recent.pop_front() };
        recent.push_back(object.clone());
        // Free the evicted object after unlocking.
        drop((recent, parsed, evicted));
        Some(object)
    }
}
