//! The chain's decision on one object.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::time::Duration;

use podsmith_api::patch::Operations;
use podsmith_api::{Error, Path, Refusal};

/// The name in warnings and results that come from podsmith itself, and not from a plugin.
pub(super) const CORE: &str = "podsmith";

/// How many refusals, and how many warnings, one answer has.
pub(super) const MAX_MESSAGES: usize = 100;
/// Messages quote the object, which can be megabytes.
const MAX_MESSAGE_BYTES: usize = 2048;

/// The answer to one request.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Decision {
    /// The patch. Empty if the object is denied.
    pub operations: Operations,
    /// Why the object is denied. Empty if it is admitted.
    pub refusals: Vec<Refusal>,
    /// Whether it is denied because of an internal error, and not a mistake in the object.
    pub failed: bool,
    /// Admission warnings, each on one line.
    pub warnings: Vec<String>,
    /// What each plugin did.
    pub results: Vec<PluginResult>,
    pub(super) explain: bool,
}

/// What one plugin did for a request.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PluginResult {
    /// The plugin, or `podsmith` for the core.
    pub plugin: &'static str,
    /// Its outcome.
    pub outcome: Outcome,
    /// What it said for `--explain`.
    pub notes: Vec<String>,
    /// How long it ran, without waiting for the API server.
    pub elapsed: Duration,
}

/// The outcome of one plugin, or of the whole chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Outcome {
    /// Nothing changed.
    Unchanged,
    /// The object was patched.
    Patched,
    /// In audit mode, it would have been patched or refused.
    Audited,
    /// The object is wrong.
    Refused,
    /// podsmith could not check the object.
    Failed,
}

impl Outcome {
    /// As metrics and `--explain` write it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Patched => "patched",
            Self::Audited => "audited",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}

impl Decision {
    /// Whether the object may be stored.
    pub fn is_allowed(&self) -> bool {
        self.refusals.is_empty()
    }

    /// The outcome of the whole chain.
    pub fn outcome(&self) -> Outcome {
        match (self.failed, self.is_allowed(), self.operations.is_empty()) {
            (true, _, _) => Outcome::Failed,
            (_, false, _) => Outcome::Refused,
            (_, _, false) => Outcome::Patched,
            _ => Outcome::Unchanged,
        }
    }

    /// Adds a warning under the name of a plugin.
    pub fn warn(&mut self, plugin: &str, warning: impl Display) {
        let prefix = if plugin == CORE { CORE.to_owned() } else { format!("{CORE} {plugin}") };
        // The API server drops a warning that has a control character.
        self.warnings.push(format!("{prefix}: {warning}").replace(char::is_control, " "));
    }

    pub(super) fn deny(&mut self, error: Error) {
        self.failed |= !matches!(error, Error::Refused(_));
        self.refusals.extend(refusals_of(error));
    }

    pub(super) fn explain_core(&mut self, note: impl Display) {
        if self.explain {
            self.record(CORE, Outcome::Unchanged, vec![note.to_string()], Duration::ZERO);
        }
    }

    /// A plugin runs several times for a workload, so its results are merged into one.
    pub(super) fn record(&mut self, plugin: &'static str, outcome: Outcome, notes: Vec<String>, elapsed: Duration) {
        let Some(result) = self.results.iter_mut().find(|result| result.plugin == plugin) else {
            return self.results.push(PluginResult { plugin, outcome, notes, elapsed });
        };
        result.outcome = result.outcome.max(outcome);
        result.elapsed += elapsed;
        result.notes.extend(notes);
    }

    /// Drops the patch of a denied object, and the messages that repeat or are over the limits.
    pub(super) fn finish(&mut self) {
        if !self.is_allowed() {
            self.operations = Operations::default();
        }
        self.results.iter_mut().for_each(|result| remove_duplicates(&mut result.notes));
        truncate(&mut self.warnings, || format!("{CORE}: more warnings are left out"));
        truncate(&mut self.refusals, || Refusal::new(Path::default(), "more mistakes are left out", "fix these first"));
        let of_refusals = self.refusals.iter_mut().flat_map(|refusal| [&mut refusal.problem, &mut refusal.fix]);
        for text in of_refusals.chain(&mut self.warnings).filter(|text| text.len() > MAX_MESSAGE_BYTES) {
            text.replace_range(text.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
        }
    }
}

fn truncate<T: Eq + Hash>(messages: &mut Vec<T>, notice: impl FnOnce() -> T) {
    remove_duplicates(messages);
    if messages.len() > MAX_MESSAGES {
        messages.truncate(MAX_MESSAGES);
        messages.push(notice());
    }
}

fn remove_duplicates<T: Eq + Hash>(messages: &mut Vec<T>) {
    if messages.len() > 1 {
        let mut seen = HashSet::new();
        let mut is_first = messages.iter().map(|message| seen.insert(message)).collect::<Vec<_>>().into_iter();
        messages.retain(|_| is_first.next() == Some(true));
    }
}

/// Turns any error into refusals to show to the user.
pub(super) fn refusals_of(error: Error) -> Vec<Refusal> {
    match error {
        Error::Refused(refusals) if !refusals.is_empty() => refusals,
        Error::Refused(_) => vec![Refusal::new(Path::default(), "a plugin refused it and gave no reason", "")],
        other => vec![Refusal::new(Path::default(), other.to_string(), "")],
    }
}
