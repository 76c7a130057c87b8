//! Finds the line of a field, for error messages.

use std::rc::Rc;

use crate::json;
use crate::read::{BOM, sections};
use crate::scalar::Scalar;
use crate::tree::{self, Content, Node, Rules};

/// One step of a path into a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Child<'a> {
    /// A map's key.
    Key(&'a str),
    /// A position in a list, from 0.
    Index(usize),
}

/// The line of the deepest node that exists on `path`, in the document that starts on `document_line`.
///
/// A map's entry is on its key's line, and what an alias brings in is where its anchor has it. Each call parses that
/// one document; keep a [`Locator`] to ask about a large document many times.
pub fn locate(text: &str, document_line: usize, path: &[Child<'_>]) -> usize {
    Locator::new(text, document_line).line(path)
}

/// The lines of one document, parsed once.
pub struct Locator {
    line: usize,
    root: Option<Rc<Node>>,
}

impl Locator {
    /// Parses the first document at or after `document_line`. If that fails, every path is on `document_line`.
    pub fn new(text: &str, document_line: usize) -> Self {
        let skipped: usize = text.split_inclusive('\n').take(document_line.saturating_sub(1)).map(str::len).sum();
        let rest = text[skipped..].trim_start_matches(BOM);
        let mut rules = Rules::manifests(text);
        let mut parse = |(line, section): (usize, &str)| {
            let roots = tree::parse(section, document_line.max(1) + line - 1, &mut rules);
            roots.map(|roots| roots.into_iter().next()).transpose()
        };
        let root = match json::first_object(rest) {
            Some(object) => parse((1, object)),
            None => sections(rest).find_map(parse),
        };
        match root {
            Some(Ok(root)) => Self { line: root.line, root: Some(root.node) },
            _ => Self { line: document_line.max(1), root: None },
        }
    }

    /// See [`locate`].
    pub fn line(&self, path: &[Child<'_>]) -> usize {
        let (mut line, mut node) = (self.line, self.root.as_deref());
        for step in path {
            let child = match (node.map(|node| &node.content), *step) {
                (Some(Content::List(items)), Child::Index(index)) => items.get(index),
                // A strict document keeps a key such as `on` as written, and this tree has it as "true".
                (Some(Content::Map(entries)), Child::Key(text)) => {
                    entries.get(text).or_else(|| entries.get(&Scalar { text, quoted: false, tag: None }.key().ok()?))
                }
                _ => None,
            };
            let Some(child) = child else { break };
            (line, node) = (child.line, Some(&*child.node));
        }
        line
    }
}
