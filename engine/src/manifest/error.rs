//! A mistake in a file.

use std::fmt;

use podsmith_api::{Path, Refusal};

/// What is wrong, and where. It displays as `file:line:column: message`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputError {
    /// The file, or another name for where the text came from.
    pub file: String,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The column, from 1.
    pub column: Option<usize>,
    /// The field that is wrong. It is the root if the mistake is not in one field.
    pub field: Path,
    /// The field, the problem and the fix.
    pub message: String,
}

impl InputError {
    /// A mistake in the file as a whole.
    pub fn new(file: &str, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line: None, column: None, field: Path::default(), message: message.to_string() }
    }

    /// Text that is not YAML or JSON.
    pub fn syntax(file: &str, error: podsmith_yaml::Error) -> Self {
        Self { line: error.line, column: error.column, ..Self::new(file, error.message) }
    }

    /// A mistake in the field on this line.
    pub fn refused(file: &str, line: usize, refusal: &Refusal) -> Self {
        Self { line: Some(line), field: refusal.field.clone(), ..Self::new(file, refusal) }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        [self.line, self.column].into_iter().flatten().try_for_each(|at| write!(f, ":{at}"))?;
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for InputError {}
