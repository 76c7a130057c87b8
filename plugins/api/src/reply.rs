//! What a plugin says about one request.

use crate::Patch;

/// A plugin's answer: a patch, warnings, and an explanation. To deny, return a [`Refusal`](crate::Refusal) instead.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// The changes. They are applied after the plugin returns, so the request does not show them.
    pub patch: Patch,
    /// Admission warnings, which `kubectl` shows.
    pub warnings: Vec<String>,
    /// What the plugin did, or why it did nothing. `None` unless the caller wants an explanation.
    pub notes: Option<Vec<String>>,
    /// Whether the plugins after this one are skipped.
    pub stopped: bool,
}

impl Reply {
    /// An empty reply, which keeps notes only if `explain` is set.
    pub fn new(explain: bool) -> Self {
        Self { notes: explain.then(Vec::new), ..Self::default() }
    }

    /// Adds an admission warning. The API server shows one line, so keep it short.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Says what the plugin did or why it did nothing, for `mutate --explain`. Pass `format_args!`, which is only
    /// formatted when notes are kept.
    pub fn explain(&mut self, note: impl std::fmt::Display) {
        if let Some(notes) = &mut self.notes {
            notes.push(note.to_string());
        }
    }

    /// Applies this reply and skips the rest of the chain.
    pub fn stop(&mut self) {
        self.stopped = true;
    }
}
