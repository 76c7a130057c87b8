//! The objects of one namespace, by name and by index key.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use podsmith_api::{CachedObject, SharedName};

use super::Stored;

#[derive(Default)]
pub struct NamespaceIndex {
    pub by_name: BTreeMap<SharedName, Stored>,
    /// Each list is sorted. It takes half the memory of a set.
    by_key: HashMap<Box<str>, Vec<SharedName>>,
    /// The size at which `by_name` is rebuilt next.
    repack_at: usize,
}

impl NamespaceIndex {
    /// All objects, or those with an index key, by name.
    pub fn list(&self, key: Option<&str>) -> Vec<CachedObject> {
        let object = |stored: &Stored| stored.object.clone();
        match key {
            None => self.by_name.values().map(object).collect(),
            Some(key) => self
                .by_key
                .get(key)
                .into_iter()
                .flatten()
                .filter_map(|name| self.by_name.get(name))
                .map(object)
                .collect(),
        }
    }

    /// Up to `count` objects whose names come after this one.
    pub fn page_after(&self, name: &str, count: usize) -> Vec<(SharedName, CachedObject)> {
        let after = self.by_name.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        after.take(count).map(|(name, stored)| (name.clone(), stored.object.clone())).collect()
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, name: &str, stored: Stored, keys: Vec<String>) -> Option<CachedObject> {
        self.repack_if_grown();
        let name = SharedName::from(name);
        let old = self.by_name.insert(name.clone(), stored).map(|old| old.object);
        for key in old.iter().flat_map(|old| old.index()).filter(|key| !keys.contains(key)) {
            self.remove_key(&key, &name);
        }
        for key in keys {
            let names = self.by_key.entry(key.into()).or_default();
            if let Err(position) = names.binary_search(&name) {
                names.insert(position, name.clone());
            }
        }
        old
    }

    pub fn remove(&mut self, name: &str) -> Option<CachedObject> {
        let object = self.by_name.remove(name)?.object;
        object.index().iter().for_each(|key| self.remove_key(key, name));
        Some(object)
    }

    /// A list comes sorted, and sorted insertions leave a B-tree's nodes half empty. A tree that is built at once has
    /// full nodes.
    fn repack_if_grown(&mut self) {
        const MIN_GROWTH: usize = 16;
        let length = self.by_name.len();
        if length >= self.repack_at {
            self.by_name = std::mem::take(&mut self.by_name).into_iter().collect();
            self.repack_at = length + MIN_GROWTH.max(length / 8);
        }
    }

    fn remove_key(&mut self, key: &str, name: &str) {
        let Some(names) = self.by_key.get_mut(key) else { return };
        if let Ok(position) = names.binary_search_by(|known| (**known).cmp(name)) {
            names.remove(position);
        }
        if names.is_empty() {
            self.by_key.remove(key);
        }
    }
}
