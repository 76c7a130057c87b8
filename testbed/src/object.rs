//! Small helpers for objects.

use podsmith_api::json::items;
use serde_json::Value;

/// Parses one YAML document.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    match serde_saphyr::from_str(text) {
        Ok(value) => value,
        Err(error) => panic!("not YAML: {error}"),
    }
}

/// Parses a stream of YAML documents, with each `List` replaced by its items.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    let parsed: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("not YAML: {error}"));
    let objects = |it: Value| if it["kind"] == "List" { items(&it["items"]).to_vec() } else { vec![it] };
    parsed.into_iter().filter(|it| !it.is_null()).flat_map(objects).collect()
}

/// An object's `metadata.name`.
#[track_caller]
pub fn name(object: &Value) -> &str {
    match object["metadata"]["name"].as_str() {
        Some(name) => name,
        None => panic!("no metadata.name in {object}"),
    }
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(crate) fn has_condition(object: &Value, kind: &str) -> bool {
    items(&object["status"]["conditions"]).iter().any(|it| it["type"] == kind && it["status"] == "True")
}
