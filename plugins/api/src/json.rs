//! Lenient reads of raw JSON: a value that is absent or of another type reads as empty.

use serde_json::{Map, Value};

const MAX_SCANNED: usize = 24;

/// The string, or `""`.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A whole number that is not negative, such as `replicas`.
pub fn count(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// The items of a list, or none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The keys and values of a map, or none.
pub fn pairs(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// What it costs to copy a value: one for each map, list and scalar in it, and one more for each 256 bytes of a text.
pub fn size(value: &Value) -> usize {
    const BYTES_PER_VALUE: usize = 256;
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_VALUE,
        Value::Array(list) => list.iter().map(size).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() / BYTES_PER_VALUE + size(value)).sum(),
        _ => 0,
    }
}

/// Finds a key by a linear scan. Most keys differ in length, so in a small map that is faster than the map's search.
pub(crate) trait Lookup {
    /// As indexing: `null` if there is no such key, or this is not a map.
    fn at(&self, key: &str) -> &Value;
}

impl Lookup for Value {
    fn at(&self, key: &str) -> &Value {
        let found = self.as_object().and_then(|map| match map.len() {
            ..=MAX_SCANNED => map.iter().find(|(name, _)| *name == key).map(|(_, value)| value),
            _ => map.get(key),
        });
        found.unwrap_or(&Value::Null)
    }
}

pub(crate) fn get_mut<'m>(map: &'m mut Map<String, Value>, key: &str) -> Option<&'m mut Value> {
    match map.len() {
        ..=MAX_SCANNED => map.iter_mut().find(|(name, _)| *name == key).map(|(_, value)| value),
        _ => map.get_mut(key),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_agrees_with_indexing_in_a_map_of_any_size() {
        for size in [0, 1, MAX_SCANNED, MAX_SCANNED + 1] {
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
