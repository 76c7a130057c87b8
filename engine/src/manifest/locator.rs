//! Finds the line on which a field was written.

use std::sync::Arc;

use podsmith_api::{Path, Refusal, Segment};
use podsmith_yaml::{Child, Lines};
use serde_json::Value;

use super::{Input, InputError, Manifest};

/// Finds lines in manifests. It keeps the document that it parsed last, so the items of a List cost one parse together.
#[derive(Default)]
pub struct Locator(Option<(Arc<Input>, usize, Lines)>);

impl Locator {
    /// The line of a field, or of the nearest part of it that was written.
    pub fn line(&mut self, manifest: &Manifest, field: &Path) -> usize {
        let Manifest { input, offset, document_line, within, object } = manifest;
        self.0.take_if(|(parsed, at, _)| !Arc::ptr_eq(parsed, input) || at != offset);
        let parse = || (input.clone(), *offset, Lines::parse(&input.text, *offset, *document_line));
        let (_, _, lines) = self.0.get_or_insert_with(parse);
        let mut segments = within.segments().to_vec();
        if !field.is_root() {
            segments.extend(by_position(&object.parse(), field));
        }
        lines.find(&children(&segments))
    }

    /// A mistake in a manifest, with its file and line.
    pub fn error(&mut self, manifest: &Manifest, refusal: &Refusal) -> InputError {
        InputError::refused(manifest.file(), self.line(manifest, &refusal.field), refusal)
    }
}

/// The line of a field of `root`, which is the only document of `text`.
pub fn line_of(text: &str, root: &Value, field: &Path) -> usize {
    podsmith_yaml::locate(text, 1, &children(&by_position(root, field)))
}

fn children(segments: &[Segment]) -> Vec<Child<'_>> {
    let children = segments.iter().map_while(|segment| match segment {
        Segment::Key(key) => Some(Child::Key(key)),
        Segment::Index(index) => Some(Child::Index(*index)),
        Segment::Named(_) => None,
    });
    children.collect()
}

/// As much of a path as exists, with named list items given by position.
fn by_position(mut node: &Value, field: &Path) -> Vec<Segment> {
    let descend = |segment: &Segment| {
        let position = node.as_array().and_then(|list| segment.position(list));
        node = segment.find(node)?;
        Some(position.map_or_else(|| segment.clone(), Segment::Index))
    };
    field.segments().iter().map_while(descend).collect()
}
