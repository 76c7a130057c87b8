//! The objects of one watch.

mod index;
mod packed;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::RwLock;
use podsmith_api::{AnySource, CachedObject, Object, SharedName, Watch, names};
use podsmith_control::{Change, catch_panic};
use serde_json::Value;
use tokio::sync::{Notify, broadcast, watch};

use index::NamespaceIndex;
use packed::{Packed, Recent};

/// How many objects a replay takes each time that it holds the lock.
const REPLAY_PAGE: usize = 256;

/// The sync state of a watch.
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
    recent: Recent,
    changes: broadcast::Sender<Change>,
}

#[derive(Default)]
struct Content {
    namespaces: HashMap<Box<str>, NamespaceIndex>,
    /// The number of the current list, by which objects that it did not include are found.
    listing: u32,
    is_listing: bool,
    /// The objects whose latest version made their plugin panic, by namespace and name, each with its list number. An
    /// earlier version stays in `namespaces`, so that no controller thinks that they were deleted.
    unreadable: BTreeMap<(String, String), u32>,
}

struct Stored {
    /// [`Packed`], for a source that is.
    object: CachedObject,
    version: ObjectVersion,
    /// The number of the list during or after which the watch last delivered it. A live read does not update this,
    /// because it also finds an object that no longer matches the watch's selector.
    listing: u32,
}

/// One version of an object, as its plugin reads it.
pub struct Parsed {
    pub object: CachedObject,
    index: Vec<String>,
    version: ObjectVersion,
    /// Set for a packed source.
    text: Option<Box<str>>,
}

/// The plugin's code panicked on an object.
#[derive(Debug)]
pub struct Panicked;

impl Parsed {
    /// `None` if the object reads as absent.
    pub fn read(source: &AnySource, mut json: Value) -> Result<Option<Self>, Panicked> {
        let (version, text) = (ObjectVersion::of(&json), source.is_packed.then(|| Packed::text_of(&mut json)));
        catch_panic(|| (source.read)(json).map(|object| Self { index: object.index(), object, version, text }))
            .ok_or(Panicked)
    }
}

/// Which version of which object.
#[derive(Clone, Copy, PartialEq, Eq)]
// Leaves no padding beside `Stored::listing`.
#[repr(Rust, packed(4))]
struct ObjectVersion {
    /// A hash, which only has to tell an object from its predecessor of the same name.
    uid: u32,
    resource_version: u64,
}

impl ObjectVersion {
    fn of(json: &Value) -> Self {
        let version = json["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        Self { uid: names::hash(&[Object::new(json).uid()]) as u32, resource_version: version.unwrap_or(0) }
    }

    fn is_before(self, other: Self) -> bool {
        self.uid == other.uid && self.resource_version < other.resource_version
    }
}

impl Store {
    pub fn new(watch: Watch, changes: broadcast::Sender<Change>) -> Self {
        Self {
            watch,
            retry_now: Arc::default(),
            state: watch::Sender::new(State::Starting),
            content: RwLock::default(),
            recent: Recent::default(),
            changes,
        }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub async fn wait_for_sync(&self) {
        self.state.subscribe().wait_for(|state| *state != State::Starting).await.ok();
    }

    pub fn len(&self) -> usize {
        self.content.read().namespaces.values().map(|in_namespace| in_namespace.by_name.len()).sum()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<CachedObject> {
        let stored = self.content.read().namespaces.get(namespace)?.by_name.get(name)?.object.clone();
        self.unpack(stored)
    }

    pub fn is_unreadable(&self, namespace: &str, name: &str) -> bool {
        let unreadable = &self.content.read().unreadable;
        !unreadable.is_empty() && unreadable.contains_key(&(namespace.to_owned(), name.to_owned()))
    }

    /// A message for each object that cannot be read.
    pub fn panics(&self) -> Vec<String> {
        self.content.read().unreadable.keys().map(|(namespace, name)| self.describe_panic(namespace, name)).collect()
    }

    pub fn describe_panic(&self, namespace: &str, name: &str) -> String {
        format!("reading {} panicked", self.watch.source.resource.describe(namespace, name))
    }

    pub fn list(&self, namespace: &str, index: Option<&str>) -> Vec<CachedObject> {
        let stored = self.content.read().namespaces.get(namespace).map(|it| it.list(index)).unwrap_or_default();
        stored.into_iter().filter_map(|object| self.unpack(object)).collect()
    }

    /// The objects of one namespace, or of all. They are read in pages, so that a large store is never copied.
    pub fn replay(self: Arc<Self>, only: Option<&str>) -> impl Iterator<Item = Change> + Send + use<> {
        let namespaces: Vec<Box<str>> = match only {
            Some(namespace) => vec![namespace.into()],
            None => self.content.read().namespaces.keys().cloned().collect(),
        };
        namespaces.into_iter().flat_map(move |namespace| {
            let (store, mut page, mut last) = (self.clone(), Vec::new().into_iter(), SharedName::default());
            std::iter::from_fn(move || {
                if page.len() == 0 {
                    page = store.content.read().namespaces.get(&namespace)?.page_after(&last, REPLAY_PAGE).into_iter();
                }
                let object;
                (last, object) = page.next()?;
                Some(store.change(&namespace, &last, None, store.unpack(object)))
            })
        })
    }

    pub fn begin_listing(&self) {
        let mut content = self.content.write();
        (content.listing, content.is_listing) = (content.listing.wrapping_add(1), true);
    }

    /// Removes the objects that the list did not include. After a failed list, that is all of them.
    pub fn end_listing(&self, state: State) {
        let mut content = self.content.write();
        content.is_listing = false;
        let current = content.listing;
        let was_listed = |listing: u32| listing == current && state == State::Synced;
        content.unreadable.retain(|_, listing| was_listed(*listing));
        let mut gone = Vec::new();
        for (namespace, in_namespace) in &content.namespaces {
            gone.extend(
                in_namespace
                    .by_name
                    .iter()
                    .filter(|(_, stored)| !was_listed(stored.listing))
                    .map(|(name, _)| (namespace.clone(), name.clone())),
            );
        }
        drop(content);
        self.state.send_replace(state);
        gone.iter().for_each(|(namespace, name)| self.remove(namespace, name));
    }

    /// Stores a version from the watch.
    pub fn put(&self, json: Value) {
        let (namespace, name) = (Object::new(&json).namespace().to_owned(), Object::new(&json).name().to_owned());
        let Some(parsed) = Parsed::read(self.watch.source, json).transpose() else {
            return self.remove(&namespace, &name);
        };
        let mut content = self.content.write();
        let (listing, is_listing) = (content.listing, content.is_listing);
        let held = content.stored(&namespace, &name).map(|stored| {
            stored.listing = listing;
            stored.version
        });
        let Ok(parsed) = parsed else {
            tracing::error!("{}; other objects are not affected", self.describe_panic(&namespace, &name));
            content.unreadable.insert((namespace, name), listing);
            return;
        };
        content.mark_readable(&namespace, &name);
        // A list wins even with a lower resourceVersion, since versions go down when etcd is restored from a backup.
        if held.is_none_or(|held| held != parsed.version && (is_listing || !parsed.version.is_before(held))) {
            self.write(&mut content, &namespace, &name, parsed, listing);
        }
    }

    /// Stores a version from a live read, if the store has an older one of the same object.
    pub fn advance(&self, namespace: &str, name: &str, parsed: Parsed) {
        let mut content = self.content.write();
        let older = content.stored(namespace, name).filter(|stored| stored.version.is_before(parsed.version));
        if let Some(listing) = older.map(|stored| stored.listing) {
            self.write(&mut content, namespace, name, parsed, listing);
        }
    }

    pub fn remove(&self, namespace: &str, name: &str) {
        let mut content = self.content.write();
        content.mark_readable(namespace, name);
        let Some(in_namespace) = content.namespaces.get_mut(namespace) else { return };
        let Some(old) = in_namespace.remove(name) else { return };
        if in_namespace.by_name.is_empty() {
            content.namespaces.remove(namespace);
        }
        self.publish(namespace, name, Some(old), None);
    }

    fn write(&self, content: &mut Content, namespace: &str, name: &str, parsed: Parsed, listing: u32) {
        let Parsed { object, index, version, text } = parsed;
        let stored = text.map_or(object.clone(), |text| Arc::new(Packed::new(text, index.clone(), &object)));
        let in_namespace = content.namespaces.entry(namespace.into()).or_default();
        let old = in_namespace.insert(name, Stored { object: stored, version, listing }, index);
        self.publish(namespace, name, old, Some(object));
    }

    fn publish(&self, namespace: &str, name: &str, old: Option<CachedObject>, new: Option<CachedObject>) {
        if self.changes.receiver_count() > 0 {
            self.changes.send(self.change(namespace, name, old.and_then(|old| self.unpack(old)), new)).ok();
        }
    }

    fn unpack(&self, stored: CachedObject) -> Option<CachedObject> {
        if self.watch.source.is_packed { self.recent.unpack(self.watch.source, stored) } else { Some(stored) }
    }

    fn change(&self, namespace: &str, name: &str, old: Option<CachedObject>, new: Option<CachedObject>) -> Change {
        Change { source: self.watch.source, namespace: namespace.into(), name: name.into(), old, new }
    }
}

impl Content {
    fn stored(&mut self, namespace: &str, name: &str) -> Option<&mut Stored> {
        self.namespaces.get_mut(namespace)?.by_name.get_mut(name)
    }

    fn mark_readable(&mut self, namespace: &str, name: &str) {
        if !self.unreadable.is_empty() {
            self.unreadable.remove(&(namespace.to_owned(), name.to_owned()));
        }
    }
}

#[cfg(test)]
mod tests;
