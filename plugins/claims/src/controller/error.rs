//! Why a claim cannot advance.

use podsmith_control::{ApiError, Error};

use crate::status::Status;

/// Why a claim cannot advance towards its action.
pub enum ClaimError {
    /// The author has to edit the claim. The message starts with the key that is wrong.
    InvalidSpec(String),
    /// Something outside the claim blocks it. The claim shows this status and message, and is requeued.
    Blocked(Status, String),
    Other(Error),
}

impl ClaimError {
    pub fn not_bindable() -> Self {
        Self::InvalidSpec("action: this plan cannot be bound; use provision, or another plan".into())
    }
}

impl From<Error> for ClaimError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<ApiError> for ClaimError {
    fn from(error: ApiError) -> Self {
        Self::Other(error.into())
    }
}
