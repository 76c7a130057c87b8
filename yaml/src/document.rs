//! A parsed document.

use serde_json::Value;

/// One document of a file.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Document {
    /// Its content, which is never null.
    pub value: Value,
    /// The line of the file on which its content starts, from 1.
    pub line: usize,
}
