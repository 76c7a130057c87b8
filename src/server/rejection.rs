//! The answer to a request that is not a review.

use http::StatusCode;

/// An HTTP error, and a line that says why. Such a request never reaches the chain.
pub struct Rejection(pub StatusCode, pub String);
