//! Finds a key in a JSON map. A scan passes over most keys by their length, which in a small map beats a search.

use serde_json::{Map, Value};

const MOST_SCANNED: usize = 24;

pub(crate) trait Lookup {
    /// As indexing: `null` if there is no such key, or this is not a map.
    fn at(&self, key: &str) -> &Value;
}

impl Lookup for Value {
    fn at(&self, key: &str) -> &Value {
        let found = self.as_object().and_then(|map| match map.len() {
            ..=MOST_SCANNED => map.iter().find(|(name, _)| *name == key).map(|(_, value)| value),
            _ => map.get(key),
        });
        found.unwrap_or(&Value::Null)
    }
}

pub(crate) fn get_mut<'m>(map: &'m mut Map<String, Value>, key: &str) -> Option<&'m mut Value> {
    match map.len() {
        ..=MOST_SCANNED => map.iter_mut().find(|(name, _)| *name == key).map(|(_, value)| value),
        _ => map.get_mut(key),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_indexing_would_in_a_map_of_any_size() {
        for size in [0, 1, MOST_SCANNED, MOST_SCANNED + 1] {
            let mut map: Map<_, _> = (0..size).map(|number| (number.to_string(), number.into())).collect();
            let value = Value::Object(map.clone());
            for key in (0..=size).map(|number| number.to_string()) {
                assert_eq!(value.at(&key), &value[&key]);
                assert_eq!(get_mut(&mut map, &key).as_deref(), value.get(&key));
            }
        }
        assert!(Value::from("text").at("a").is_null());
    }
}
