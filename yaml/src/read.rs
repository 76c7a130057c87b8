//! Splits a text into documents and reads them.

use serde_json::Value;

use crate::tree::{self, ParseOptions};
use crate::{Document, Error, json};

pub(crate) const BOM: char = '\u{feff}';

/// Reads YAML or JSON manifests as kubectl does, and skips empty documents. A `List` stays one document.
///
/// Nesting deeper than 200 levels is an error, and so are aliases that expand to more than 32 MiB plus 32 times the
/// size of the text.
pub fn documents(text: &str) -> Result<Vec<Document>, Error> {
    stream(text).collect()
}

/// As [`documents`], but it parses one document at a time, so that a large file is never in memory as values.
pub fn stream(text: &str) -> impl Iterator<Item = Result<Document, Error>> {
    let mut options = ParseOptions::manifests(text);
    sections(text).flat_map(move |(line, section)| {
        let parsed = match json::starts_like_object(section).then(|| json::documents(section, line)) {
            Some(Ok(found)) => Ok(found),
            Some(Err(error)) => yaml_documents(section, line, &mut options).map_err(|_| error),
            None => yaml_documents(section, line, &mut options),
        };
        let (found, error) = parsed.map_or_else(|error| (Vec::new(), Some(error)), |found| (found, None));
        found.into_iter().map(Ok).chain(error.map(Err))
    })
}

/// Reads one document of podsmith's own settings, which may come from anyone who can create a workload.
///
/// Values mean what they do in [`documents`]. Keys stay as written, so `on` is not "true", and a key written beside
/// `<<` always wins. A duplicate key, a second document, nesting deeper than 48 levels and aliases that add more
/// than about 1 MiB are errors. An empty text is null.
pub fn strict(text: &str) -> Result<Value, Error> {
    let mut options = ParseOptions::strict();
    let mut only = None;
    for (line, section) in sections(text) {
        for Document { value, line } in yaml_documents(section, line, &mut options)? {
            if only.replace(value).is_some() {
                let message = "a second document starts here; remove the `---` above it and keep one document".into();
                return Err(Error { line: Some(line), column: None, message });
            }
        }
    }
    Ok(only.unwrap_or_default())
}

fn yaml_documents(text: &str, first_line: usize, options: &mut ParseOptions) -> Result<Vec<Document>, Error> {
    let roots = tree::parse(text, first_line, options)?;
    Ok(roots.into_iter().map(|root| Document { value: root.node.into_value(), line: root.line }).collect())
}

/// The parts between `---` lines, each with the number of its first line. Like kubectl, this splits before it parses,
/// so every part may start with a byte-order mark, or be JSON.
pub(crate) fn sections(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = Some(text);
    let mut next_line = 1;
    std::iter::from_fn(move || {
        let (text, first_line) = (rest.take()?.trim_start_matches(BOM), next_line);
        let mut length = 0;
        // A directive such as `%YAML 1.2` belongs to the `---` that follows it.
        let mut in_directives = false;
        for line in text.split_inclusive('\n') {
            next_line += 1;
            if is_separator(line) && !in_directives {
                rest = Some(&text[length + line.len()..]);
                break;
            }
            in_directives = line.starts_with("%YAML ") || line.starts_with("%TAG ") || in_directives && is_blank(line);
            length += line.len();
        }
        Some((first_line, &text[..length]))
    })
}

fn is_separator(line: &str) -> bool {
    line.trim_start_matches(BOM).strip_prefix("---").is_some_and(is_blank)
}

fn is_blank(text: &str) -> bool {
    matches!(text.trim_start().chars().next(), None | Some('#'))
}
