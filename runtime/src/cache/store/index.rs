//! The objects of one namespace, by name and by index key.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use podsmith_api::CachedObject;

use super::Stored;

#[derive(Default)]
pub struct NamespaceIndex {
    pub by_name: BTreeMap<Arc<str>, Stored>,
    /// Each list is sorted. It takes half the memory of a set.
    by_key: HashMap<Box<str>, Vec<Arc<str>>>,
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
    pub fn page_after(&self, name: &str, count: usize) -> Vec<(Arc<str>, CachedObject)> {
        let after = self.by_name.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        after.take(count).map(|(name, stored)| (name.clone(), stored.object.clone())).collect()
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, name: &str, stored: Stored, keys: Vec<String>) -> Option<CachedObject> {
        let name = self.by_name.get_key_value(name).map_or_else(|| Arc::from(name), |(name, _)| name.clone());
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
