//! A cache of parsed lists, so that a list is not parsed again for each pod.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use podsmith_api::Result;

use super::{List, document};

/// In bytes of text. A parsed list takes some twenty times as much.
const CAPACITY: usize = 2 << 20;
/// Added to each list's size, so that many tiny lists fill the cache too.
const OVERHEAD: usize = 128;
/// The same, for the table of a list that has percentages.
const SPLIT_OVERHEAD: usize = 256;

/// A bounded cache of lists by their text. Mistakes are remembered too.
#[derive(Default)]
pub struct ListCache(RwLock<Lists>);

#[derive(Default)]
struct Lists {
    by_text: HashMap<Box<str>, (Result<Arc<List>>, usize)>,
    weight: usize,
}

impl ListCache {
    pub fn get(&self, text: &str) -> Result<Arc<List>> {
        if let Some((list, _)) = self.0.read().by_text.get(text) {
            return list.clone();
        }
        let document = document(text);
        // Aliases can make a short text into a large document.
        let weight = OVERHEAD + text.len().max(document.as_ref().map_or(0, |document| document.to_string().len()));
        let list = document.map_err(Into::into).and_then(|document| List::read(&document)).map(Arc::new);
        let weight =
            weight + list.as_ref().map_or(0, |list| usize::from(list.split.has_percentages()) * SPLIT_OVERHEAD);

        let Lists { by_text, weight: total } = &mut *self.0.write();
        // A HashMap iterates in random order, so this evicts random entries.
        let mut evicted = by_text.extract_if(|_, _| true);
        while *total + weight > CAPACITY
            && let Some((_, (_, freed))) = evicted.next()
        {
            *total -= freed;
        }
        drop(evicted);
        if by_text.insert(text.into(), (list.clone(), weight)).is_none() {
            *total += weight;
        }
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_parsed_once_and_the_cache_stays_bounded() {
        let cache = ListCache::default();
        assert!(Arc::ptr_eq(&cache.get("- name: a").unwrap(), &cache.get("- name: a").unwrap()));
        for number in 0..50 {
            cache.get(&format!("- name: t{number} # {}", "x".repeat(100_000))).unwrap();
        }
        let lists = cache.0.read();
        assert!((CAPACITY / 2..=CAPACITY).contains(&lists.weight));
        assert_eq!(lists.weight, lists.by_text.values().map(|(_, weight)| weight).sum::<usize>());
    }
}
