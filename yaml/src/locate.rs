//! Finds the line of a field, for error messages.

use crate::json;
use crate::read::{BOM, sections};
use crate::scalar::Scalar;
use crate::tree::{self, Content, Located, ParseOptions};

/// One segment of a path into a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Child<'a> {
    /// A map's key.
    Key(&'a str),
    /// A position in a list, from 0.
    Index(usize),
}

/// The line of the deepest node that exists on `path`, in the document that starts on `document_line`.
///
/// A map entry's line is that of its key. A value that comes from an alias has the line of its anchor. Each call parses
/// only that document. If it cannot be parsed, the result is `document_line`.
pub fn locate(text: &str, document_line: usize, path: &[Child<'_>]) -> usize {
    let Some(root) = parse_document(text, document_line) else { return document_line.max(1) };
    let mut found = &root;
    for segment in path {
        let child = match (&found.node.content, *segment) {
            (Content::List(items), Child::Index(index)) => items.get(index),
            // `strict` keeps a key such as `on` as written, but this tree stores it as "true".
            (Content::Map(entries), Child::Key(text)) => {
                entries.get(text).or_else(|| entries.get(&Scalar { text, quoted: false, tag: None }.key().ok()?))
            }
            _ => None,
        };
        let Some(child) = child else { break };
        found = child;
    }
    found.line
}

/// Parses the first document at or after `document_line`.
fn parse_document(text: &str, document_line: usize) -> Option<Located> {
    let skipped: usize = text.split_inclusive('\n').take(document_line.saturating_sub(1)).map(str::len).sum();
    let rest = text[skipped..].trim_start_matches(BOM);
    let mut options = ParseOptions::manifests(text);
    let mut parse = |(line, section): (usize, &str)| {
        let roots = tree::parse(section, document_line.max(1) + line - 1, &mut options);
        roots.map(|roots| roots.into_iter().next()).transpose()
    };
    let root = match json::first_object(rest) {
        Some(object) => parse((1, object)),
        None => sections(rest).find_map(parse),
    };
    root?.ok()
}
