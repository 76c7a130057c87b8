//! What the chain says about one object.

use std::fmt::Display;
use std::time::Duration;

use podsmith_api::patch::Operations;
use podsmith_api::{Error, Path, Refusal};

/// The name under which the core speaks.
pub(super) const CORE: &str = "podsmith";

/// The answer to one request.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Decision {
    /// The patch. Empty if the object is denied.
    pub operations: Operations,
    /// Why the object is denied. Empty if it is admitted.
    pub refusals: Vec<Refusal>,
    /// Whether it is denied through no fault of its own.
    pub failed: bool,
    /// Doubts, each on one line.
    pub warnings: Vec<String>,
    /// What each plugin did.
    pub steps: Vec<PluginResult>,
    pub(super) explain: bool,
}

/// One plugin's part in a verdict.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PluginResult {
    /// The plugin, or `podsmith` for the core.
    pub plugin: &'static str,
    /// What came of it.
    pub outcome: Outcome,
    /// What it said for `--explain`.
    pub notes: Vec<String>,
    /// How long it ran, without waiting for the API server.
    pub elapsed: Duration,
}

/// What came of running a plugin, or the whole chain.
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
    /// podsmith could not tell.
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

    /// What came of the whole chain.
    pub fn outcome(&self) -> Outcome {
        match (self.failed, self.is_allowed(), self.operations.is_empty()) {
            (true, _, _) => Outcome::Failed,
            (_, false, _) => Outcome::Refused,
            (_, _, false) => Outcome::Patched,
            _ => Outcome::Unchanged,
        }
    }

    /// Adds a warning under the name of a plugin, once.
    pub fn warn(&mut self, plugin: &str, warning: impl Display) {
        let speaker = if plugin == CORE { CORE.to_owned() } else { format!("{CORE} {plugin}") };
        // The API server drops a warning that has a control character.
        let line = format!("{speaker}: {warning}").replace(char::is_control, " ");
        if !self.warnings.contains(&line) {
            self.warnings.push(line);
        }
    }

    pub(super) fn deny(&mut self, error: Error) {
        self.failed |= !matches!(error, Error::Refused(_));
        for refusal in refusals_of(error) {
            if !self.refusals.contains(&refusal) {
                self.refusals.push(refusal);
            }
        }
    }

    pub(super) fn explain_core(&mut self, note: impl Display) {
        if self.explain {
            self.record(CORE, Outcome::Unchanged, vec![note.to_string()], Duration::ZERO);
        }
    }

    /// A plugin that runs several times for one object, as it does for a workload, has one step.
    pub(super) fn record(&mut self, plugin: &'static str, outcome: Outcome, notes: Vec<String>, elapsed: Duration) {
        let Some(step) = self.steps.iter_mut().find(|step| step.plugin == plugin) else {
            return self.steps.push(PluginResult { plugin, outcome, notes, elapsed });
        };
        step.outcome = step.outcome.max(outcome);
        step.elapsed += elapsed;
        for note in notes {
            if !step.notes.contains(&note) {
                step.notes.push(note);
            }
        }
    }

    pub(super) fn seal(&mut self) {
        if !self.is_allowed() {
            self.operations = Operations::default();
        }
    }
}

/// Any error, as what the user is told.
pub(super) fn refusals_of(error: Error) -> Vec<Refusal> {
    match error {
        Error::Refused(refusals) if !refusals.is_empty() => refusals,
        Error::Refused(_) => vec![Refusal::new(Path::default(), "a plugin refused it and gave no reason", "")],
        other => vec![Refusal::new(Path::default(), other.to_string(), "")],
    }
}
