//! The error of a mutation.

use podsmith_api::{Error, Refusal};

/// Why a pod cannot be admitted.
pub enum MutationError {
    /// The cluster's state does not allow the pod yet. For a workload this is only a warning.
    NotReady(Refusal),
    Other(Error),
}

impl From<Error> for MutationError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Refusal> for MutationError {
    fn from(refusal: Refusal) -> Self {
        Self::Other(refusal.into())
    }
}
