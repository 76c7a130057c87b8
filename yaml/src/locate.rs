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
    let skipped: usize = text.split_inclusive('\n').take(document_line.saturating_sub(1)).map(str::len).sum();
    Lines::parse(text, skipped, document_line).find(path)
}

/// The line of every node of one document, for a caller that has many paths to [`locate`] in it.
pub struct Lines {
    root: Option<Located>,
    document_line: usize,
}

impl Lines {
    /// Parses the first document at or after `document_line`, which starts at the byte `offset` of `text`.
    pub fn parse(text: &str, offset: usize, document_line: usize) -> Self {
        let document_line = document_line.max(1);
        let rest = text.get(offset..).unwrap_or_default().trim_start_matches(BOM);
        let mut options = ParseOptions::manifests(text);
        let mut parse = |(line, section): (usize, &str)| {
            let roots = tree::parse(section, document_line + line - 1, &mut options);
            roots.map(|roots| roots.into_iter().next()).transpose()
        };
        let root = match json::first_object(rest) {
            Some(object) => parse((1, object)),
            None => sections(rest).find_map(parse),
        };
        Self { root: root.and_then(Result::ok), document_line }
    }

    /// The line of the deepest node that exists on `path`.
    pub fn find(&self, path: &[Child<'_>]) -> usize {
        let Some(mut found) = self.root.as_ref() else { return self.document_line };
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
}
