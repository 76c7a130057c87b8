//! Parses only as much of a review's object as may be needed. Building values is most of what a request costs.

use podsmith_api::keys::PREFIX;
use serde_json::{Map, Value};

use super::BadReview;
use super::json::{self, Cursor, ReadResult};

/// An object without `status` and `managedFields`, its two largest parts, which no plugin needs by default.
#[derive(Default)]
pub struct TrimmedObject<'a> {
    pub parsed: Value,
    /// The `spec` of an object that has no key of podsmith's, which most likely no plugin will read.
    pub unparsed_spec: Option<&'a str>,
}

impl<'a> TrimmedObject<'a> {
    /// Leaves `spec` as text, unless `parse_spec_now` is set or a podsmith key comes before it.
    pub fn read(cursor: &mut Cursor<'a>, field: &'static str, mut parse_spec_now: bool) -> ReadResult<Self> {
        let (mut object, mut unparsed_spec) = (Map::new(), None);
        cursor.entries(field, "a Kubernetes object", |cursor, key| {
            let value = match key {
                "status" => return cursor.skip(),
                "spec" if !parse_spec_now => return cursor.text().map(|text| unparsed_spec = Some(text)),
                "metadata" => cursor.optional(metadata)?.unwrap_or_default(),
                _ => cursor.value()?,
            };
            match key {
                "metadata" => parse_spec_now = parse_spec_now || has_podsmith_key(&value),
                "spec" => unparsed_spec = None,
                _ => {}
            }
            object.insert(key.to_owned(), value);
            Ok(())
        })?;
        Ok(Self { parsed: Value::Object(object), unparsed_spec })
    }

    /// Parses the spec if a podsmith key came after it, or if escapes make a text search of it unreliable.
    pub fn parse_spec_if_needed(&mut self) -> Result<(), BadReview> {
        let is_needed = |spec: &mut &str| has_podsmith_key(&self.parsed["metadata"]) || has_escaped_name(spec);
        if let Some(spec) = self.unparsed_spec.take_if(is_needed) {
            self.parsed["spec"] = parse_spec(spec)?;
        }
        Ok(())
    }
}

/// Parses a spec that was left as text.
pub fn parse_spec(text: &str) -> Result<Value, BadReview> {
    json::read(text, Cursor::value)
}

fn metadata(cursor: &mut Cursor<'_>) -> ReadResult<Value> {
    let mut metadata = Map::new();
    cursor.entries("metadata", "a map", |cursor, key| match key {
        "managedFields" => cursor.skip_flat_list(),
        _ => cursor.value().map(|value| _ = metadata.insert(key.to_owned(), value)),
    })?;
    Ok(Value::Object(metadata))
}

fn has_podsmith_key(metadata: &Value) -> bool {
    let maps = ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object());
    maps.flat_map(Map::keys).any(|key| key.starts_with(PREFIX))
}

/// Whether a JSON escape could hide a name from a text search. The API server escapes `<`, `>` and `&`, but no name has
/// those.
fn has_escaped_name(text: &str) -> bool {
    memchr::memchr_iter(b'\\', text.as_bytes()).any(|backslash| match &text.as_bytes()[backslash + 1..] {
        [b'u', code @ ..] => ![b"003c", b"003e", b"0026"].iter().any(|harmless| code.starts_with(*harmless)),
        rest => rest.starts_with(b"/"),
    })
}
