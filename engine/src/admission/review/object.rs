//! Parses only as much of a review's object as may be needed. Building values is most of what a request costs.

use podsmith_api::keys::PREFIX;
use serde_json::{Map, Value};

use super::BadReview;
use super::json::{self, Cursor, Read};

/// An object without `status` and `managedFields`, its two largest parts, which no plugin needs by default.
#[derive(Default)]
pub struct Trimmed<'a> {
    pub parsed: Value,
    /// The `spec` of an object that has no key of podsmith's, which most likely no plugin will read.
    pub unread_spec: Option<&'a str>,
}

impl<'a> Trimmed<'a> {
    /// If the object is known to ask for a plugin, no part of it is put off.
    pub fn read(cursor: &mut Cursor<'a>, field: &'static str, mut asks: bool) -> Read<Self> {
        let (mut object, mut unread_spec) = (Map::new(), None);
        cursor.entries(field, "a Kubernetes object", |cursor, key| {
            let value = match key {
                "status" => return cursor.skip(),
                "spec" if !asks => return cursor.text().map(|text| unread_spec = Some(text)),
                "metadata" => cursor.optional(metadata)?.unwrap_or_default(),
                _ => cursor.value()?,
            };
            match key {
                "metadata" => asks = asks || has_own_key(&value),
                "spec" => unread_spec = None,
                _ => {}
            }
            object.insert(key.to_owned(), value);
            Ok(())
        })?;
        Ok(Self { parsed: Value::Object(object), unread_spec })
    }

    /// Parses the spec after all, if the metadata came after it and asks, or if its text cannot be searched.
    pub fn catch_up(&mut self) -> Result<(), BadReview> {
        let is_needed = |spec: &mut &str| has_own_key(&self.parsed["metadata"]) || may_hide_a_name(spec);
        if let Some(spec) = self.unread_spec.take_if(is_needed) {
            self.parsed["spec"] = read_spec(spec)?;
        }
        Ok(())
    }
}

/// Parses a spec that was left as text.
pub fn read_spec(text: &str) -> Result<Value, BadReview> {
    json::read(text, Cursor::value)
}

fn metadata(cursor: &mut Cursor<'_>) -> Read<Value> {
    let mut metadata = Map::new();
    cursor.entries("metadata", "a map", |cursor, key| match key {
        "managedFields" => cursor.skip_flat_list(),
        _ => cursor.value().map(|value| _ = metadata.insert(key.to_owned(), value)),
    })?;
    Ok(Value::Object(metadata))
}

fn has_own_key(metadata: &Value) -> bool {
    let maps = ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object());
    maps.flat_map(Map::keys).any(|key| key.starts_with(PREFIX))
}

/// Whether an escape could keep a name from a search of the text. The API server writes `<`, `>` and `&` as escapes,
/// but no name has those.
fn may_hide_a_name(text: &str) -> bool {
    memchr::memchr_iter(b'\\', text.as_bytes()).any(|backslash| match &text.as_bytes()[backslash + 1..] {
        [b'u', code @ ..] => ![b"003c", b"003e", b"0026"].iter().any(|harmless| code.starts_with(*harmless)),
        rest => rest.starts_with(b"/"),
    })
}
