//! Decodes what a user wrote, with errors in the user's terms.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment as SerdeSegment;

use crate::{Path, Refusal, Segment};

/// Decodes a value.
///
/// # Errors
/// The first mistake, with its field, and for an unknown name the nearest known one.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, Refusal> {
    decode_from(value)
}

/// As [`decode`], through a deserializer that makes checks of its own.
///
/// # Errors
/// As [`decode`].
pub fn decode_from<'de, T: DeserializeOwned>(deserializer: impl serde::Deserializer<'de>) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(deserializer).map_err(|error| {
        let segment = |segment: &SerdeSegment| match segment {
            SerdeSegment::Seq { index } => Some(Segment::Index(*index)),
            SerdeSegment::Map { key } | SerdeSegment::Enum { variant: key } => Some(Segment::from(key)),
            SerdeSegment::Unknown => None,
        };
        let field = Path::from(error.path().iter().filter_map(segment).collect::<Vec<_>>());
        let (problem, fix) = reword(&error.inner().to_string());
        Refusal::new(field, problem, fix)
    })
}

/// The known name that `name` is most likely a typo of, if any is close.
pub fn closest_match<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    // Edit distance is quadratic, so compare only the start of a very long name.
    let name = name.get(..name.floor_char_boundary(128))?.to_lowercase();
    let length = name.chars().count();
    let if_close = |candidate: &'k str| {
        let most = candidate.len().div_ceil(3).min(4);
        // The distance is at least the difference in length, which is much cheaper to find.
        (candidate.chars().count().abs_diff(length) <= most)
            .then(|| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
            .filter(|(distance, _)| *distance <= most)
    };
    known.into_iter().filter_map(if_close).min().map(|(_, name)| name)
}

/// Splits one of serde's messages into a problem and a fix.
fn reword(message: &str) -> (String, String) {
    for (prefix, what) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        let Some(rest) = message.strip_prefix(prefix) else { continue };
        let (name, expected) = rest.rsplit_once("`, expected ").or(rest.rsplit_once("`, ")).unwrap_or((rest, ""));
        let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
        let fix = match closest_match(name, known.iter().copied()) {
            Some(name) => format!("did you mean {name:?}?"),
            None if known.is_empty() => "remove it".to_owned(),
            None => format!("use one of: {}", known.join(", ")),
        };
        return (format!("unknown {what} {name:?}"), fix);
    }
    if let Some(name) = message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        return (format!("{name} is missing"), "add it".to_owned());
    }
    let mismatch = message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    let Some((found, expected)) = mismatch.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return (message.to_owned(), String::new());
    };
    let found = match found {
        "sequence" => "a list".to_owned(),
        "map" => "a map".to_owned(),
        "null" | "unit value" => "nothing".to_owned(),
        scalar => format!("the {}", scalar.replace('`', "").replace("floating point", "number")),
    };
    let expected = match expected {
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a string" if found.starts_with("the ") => "a string, in quotes",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "string or map" => "a string",
        other if other.starts_with("struct ") => "a map",
        other => other,
    };
    (format!("found {found}"), format!("write {expected}"))
}
