//! A config that cannot be used.

use podsmith_api::Refusal;

use crate::manifest::{self, InputError};

/// What is wrong with a config: `origin:line: field: problem; fix`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub InputError);

impl ConfigError {
    /// The config could not be read at all.
    pub fn unreadable(origin: &str, cause: impl std::fmt::Display) -> Self {
        Self(InputError::new(origin, cause))
    }

    pub(super) fn syntax(origin: &str, error: podsmith_yaml::Error) -> Self {
        Self(InputError::syntax(origin, error))
    }

    pub(super) fn refused(origin: &str, text: &str, refusal: &Refusal) -> Self {
        let value = podsmith_yaml::strict(text).unwrap_or_default();
        Self(InputError::refused(origin, manifest::line_of(text, &value, &refusal.field), refusal))
    }
}
