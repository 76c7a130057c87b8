//! The objects of one watch.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;
use podsmith_api::cluster::{AnySource, Entry};
use podsmith_api::{Object, Watch, names};
use podsmith_control::{Change, contain};
use serde_json::Value;
use tokio::sync::{Notify, broadcast, watch};

/// How far a watch has come.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    Starting,
    Synced,
    NotServed,
    Forbidden(String),
}

pub struct Store {
    pub watch: Watch,
    pub retry_now: Arc<Notify>,
    state: watch::Sender<State>,
    content: RwLock<Content>,
    changes: broadcast::Sender<Change>,
}

#[derive(Default)]
struct Content {
    namespaces: HashMap<Box<str>, Shelf>,
    /// Counts listings, so that one can tell what it did not bring.
    listing: u32,
    is_listing: bool,
    /// The objects whose latest version made their plugin panic, by namespace and name, with the listing that
    /// brought them. An earlier version stays in `namespaces`, so that no controller takes them for deleted.
    unreadable: BTreeMap<(String, String), u32>,
}

#[derive(Default)]
struct Shelf {
    by_name: BTreeMap<Arc<str>, Slot>,
    by_index: HashMap<String, BTreeSet<Arc<str>>>,
}

struct Slot {
    entry: Entry,
    stamp: Stamp,
    /// The last listing during or after which the watch brought it. A live read does not count: it also finds an
    /// object that has left the watch's selector.
    listing: u32,
}

/// One version of an object, as its plugin reads it.
pub struct Parsed {
    pub entry: Entry,
    index: Vec<String>,
    stamp: Stamp,
}

/// The plugin's code panicked on an object.
#[derive(Debug)]
pub struct Panicked;

impl Parsed {
    /// `None` if the object reads as absent.
    pub fn read(source: &AnySource, json: Value) -> Result<Option<Self>, Panicked> {
        let stamp = Stamp::of(&json);
        contain(|| (source.read)(json).map(|entry| Self { index: entry.index(), entry, stamp })).ok_or(Panicked)
    }
}

/// Which version of which object.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    uid: u64,
    version: u64,
}

impl Stamp {
    fn of(json: &Value) -> Self {
        let version = json["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        Self { uid: names::hash(&[Object::new(json).uid()]), version: version.unwrap_or(0) }
    }

    fn is_before(self, other: Self) -> bool {
        self.uid == other.uid && self.version < other.version
    }
}

impl Store {
    pub fn new(watch: Watch, changes: broadcast::Sender<Change>) -> Self {
        Self {
            watch,
            retry_now: Arc::default(),
            state: watch::Sender::new(State::Starting),
            content: RwLock::default(),
            changes,
        }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub async fn settled(&self) {
        self.state.subscribe().wait_for(|state| *state != State::Starting).await.ok();
    }

    pub fn len(&self) -> usize {
        self.content.read().namespaces.values().map(|shelf| shelf.by_name.len()).sum()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Entry> {
        Some(self.content.read().namespaces.get(namespace)?.by_name.get(name)?.entry.clone())
    }

    pub fn is_unreadable(&self, namespace: &str, name: &str) -> bool {
        let unreadable = &self.content.read().unreadable;
        !unreadable.is_empty() && unreadable.contains_key(&(namespace.to_owned(), name.to_owned()))
    }

    /// One sentence for each object that cannot be read.
    pub fn panics(&self) -> Vec<String> {
        self.content.read().unreadable.keys().map(|(namespace, name)| self.describe_panic(namespace, name)).collect()
    }

    pub fn describe_panic(&self, namespace: &str, name: &str) -> String {
        format!("reading {} panicked", self.watch.source.resource.describe(namespace, name))
    }

    pub fn list(&self, namespace: &str, index: Option<&str>) -> Vec<Entry> {
        let content = self.content.read();
        let Some(shelf) = content.namespaces.get(namespace) else { return Vec::new() };
        let entry = |slot: &Slot| slot.entry.clone();
        match index {
            None => shelf.by_name.values().map(entry).collect(),
            Some(key) => shelf
                .by_index
                .get(key)
                .into_iter()
                .flatten()
                .filter_map(|name| shelf.by_name.get(name))
                .map(entry)
                .collect(),
        }
    }

    pub fn replay(&self) -> Vec<Change> {
        let content = self.content.read();
        let slots = content
            .namespaces
            .iter()
            .flat_map(|(namespace, shelf)| shelf.by_name.iter().map(move |slot| (namespace, slot)));
        slots.map(|(namespace, (name, slot))| self.change(namespace, name, None, Some(slot.entry.clone()))).collect()
    }

    pub fn begin_listing(&self) {
        let mut content = self.content.write();
        (content.listing, content.is_listing) = (content.listing.wrapping_add(1), true);
    }

    /// Drops what the listing did not bring; after a failure, that is everything.
    pub fn end_listing(&self, state: State) {
        let mut content = self.content.write();
        content.is_listing = false;
        let current = content.listing;
        let was_brought = |listing: u32| listing == current && state == State::Synced;
        content.unreadable.retain(|_, listing| was_brought(*listing));
        let mut gone = Vec::new();
        for (namespace, shelf) in &content.namespaces {
            gone.extend(
                shelf
                    .by_name
                    .iter()
                    .filter(|(_, slot)| !was_brought(slot.listing))
                    .map(|(name, _)| (namespace.clone(), name.clone())),
            );
        }
        drop(content);
        self.state.send_replace(state);
        gone.iter().for_each(|(namespace, name)| self.remove(namespace, name));
    }

    /// Takes a version that the watch brought.
    pub fn put(&self, json: Value) {
        let (namespace, name) = (Object::new(&json).namespace().to_owned(), Object::new(&json).name().to_owned());
        let Some(parsed) = Parsed::read(self.watch.source, json).transpose() else {
            return self.remove(&namespace, &name);
        };
        let mut content = self.content.write();
        let (listing, is_listing) = (content.listing, content.is_listing);
        let held = content.slot(&namespace, &name).map(|slot| {
            slot.listing = listing;
            slot.stamp
        });
        let Ok(parsed) = parsed else {
            tracing::error!("{}; other objects are not affected", self.describe_panic(&namespace, &name));
            content.unreadable.insert((namespace, name), listing);
            return;
        };
        content.mark_readable(&namespace, &name);
        // A listing is always believed: after etcd is restored from a backup, versions go down.
        if held.is_none_or(|held| held != parsed.stamp && (is_listing || !parsed.stamp.is_before(held))) {
            self.write(&mut content, &namespace, &name, parsed, listing);
        }
    }

    /// Takes a version that a live read brought, if the watch has an older one of the same object.
    pub fn advance(&self, namespace: &str, name: &str, parsed: Parsed) {
        let mut content = self.content.write();
        let older = content.slot(namespace, name).filter(|slot| slot.stamp.is_before(parsed.stamp));
        if let Some(listing) = older.map(|slot| slot.listing) {
            self.write(&mut content, namespace, name, parsed, listing);
        }
    }

    pub fn remove(&self, namespace: &str, name: &str) {
        let mut content = self.content.write();
        content.mark_readable(namespace, name);
        let Some(shelf) = content.namespaces.get_mut(namespace) else { return };
        let Some(old) = shelf.take(name) else { return };
        if shelf.by_name.is_empty() {
            content.namespaces.remove(namespace);
        }
        self.changes.send(self.change(namespace, name, Some(old), None)).ok();
    }

    fn write(&self, content: &mut Content, namespace: &str, name: &str, parsed: Parsed, listing: u32) {
        let Parsed { entry, index, stamp } = parsed;
        let shelf = content.namespaces.entry(namespace.into()).or_default();
        let (old, shared_name) = (shelf.take(name), Arc::<str>::from(name));
        for key in index {
            shelf.by_index.entry(key).or_default().insert(shared_name.clone());
        }
        shelf.by_name.insert(shared_name, Slot { entry: entry.clone(), stamp, listing });
        self.changes.send(self.change(namespace, name, old, Some(entry))).ok();
    }

    fn change(&self, namespace: &str, name: &str, old: Option<Entry>, new: Option<Entry>) -> Change {
        Change { source: self.watch.source, namespace: namespace.into(), name: name.into(), old, new }
    }
}

impl Content {
    fn slot(&mut self, namespace: &str, name: &str) -> Option<&mut Slot> {
        self.namespaces.get_mut(namespace)?.by_name.get_mut(name)
    }

    fn mark_readable(&mut self, namespace: &str, name: &str) {
        if !self.unreadable.is_empty() {
            self.unreadable.remove(&(namespace.to_owned(), name.to_owned()));
        }
    }
}

impl Shelf {
    fn take(&mut self, name: &str) -> Option<Entry> {
        let entry = self.by_name.remove(name)?.entry;
        for key in entry.index() {
            if self.by_index.get_mut(&key).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.by_index.remove(&key);
            }
        }
        Some(entry)
    }
}

#[cfg(test)]
mod tests;
