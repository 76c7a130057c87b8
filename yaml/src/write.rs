//! Writes block YAML in kubectl's style.

use serde_json::Value;

use crate::scalar::{ScalarKind, classify};

/// Parsers reject a longer key unless it is written in the explicit `? key` form.
const MAX_PLAIN_KEY: usize = 1000;

/// Writes one document: keys sorted, text of several lines as a literal block, and no line folded.
///
/// kubectl and [`documents`](crate::documents) read it back to the same value, except that a whole float comes back
/// as an integer.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    out
}

/// Writes from the cursor to the end of the node's last line. Lines after the first get `indent` spaces.
fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            for (position, (key, value)) in entries.into_iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_block_scalar(text) => block(out, text, indent),
        Value::String(text) => out.extend([&inline(text), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > MAX_PLAIN_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let (on_next_line, indent) = match value {
        Value::Object(entries) => (!entries.is_empty(), indent + 2),
        Value::Array(items) => (!items.is_empty(), indent),
        _ => (false, indent + 2),
    };
    out.push_str(if on_next_line { ":\n" } else { ": " });
    pad(out, if on_next_line { indent } else { 0 });
    node(out, value, indent);
}

fn pad(out: &mut String, spaces: usize) {
    out.extend(std::iter::repeat_n(' ', spaces));
}

/// Text with trailing spaces is quoted instead, so that the spaces are visible and no editor trims them.
fn fits_block_scalar(text: &str) -> bool {
    text.contains('\n')
        && !text.trim().is_empty()
        && text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c))
        && !text.split('\n').any(|line| line.ends_with([' ', '\t']))
}

fn block(out: &mut String, text: &str, indent: usize) {
    let indentation = if text.starts_with([' ', '\t', '\n']) { "2" } else { "" };
    let ending = match text.len() - text.trim_end_matches('\n').len() {
        0 => "-",
        1 => "",
        _ => "+",
    };
    out.extend(["|", indentation, ending, "\n"]);
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.extend([line, "\n"]);
    }
}

fn inline(text: &str) -> String {
    if !text.chars().all(is_printable) || reads_as_another_type(text) {
        double_quoted(text)
    } else if reads_as_syntax(text) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text.into()
    }
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Includes dates and base-60 numbers, which are text to kubectl but not to other YAML 1.1 readers.
fn reads_as_another_type(text: &str) -> bool {
    let is_date =
        matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', ..]);
    let is_base_60 = text.contains(':') && text.chars().all(|c| c.is_ascii_digit() || "+-_:.".contains(c));
    classify(text) != ScalarKind::Text || is_date || is_base_60 || text == "<<" || text == "="
}

fn reads_as_syntax(text: &str) -> bool {
    let opens_entry = text
        .strip_prefix(['-', '?', ':'])
        .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ',', '[', ']', '{', '}']));
    opens_entry
        || text.starts_with(|c| " ,[]{}#&*!|>'\"%@`".contains(c))
        || text.starts_with("---")
        || text.starts_with("...")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

fn double_quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if is_printable(c) => out.push(c),
            _ => out.push_str(&format!("\\u{:04X}", u32::from(c))),
        }
    }
    out + "\""
}
