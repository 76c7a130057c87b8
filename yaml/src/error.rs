//! Parse errors, with their position and a suggested fix.

use std::fmt;

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

/// A mistake in the text. It displays on one line, as `line 9, column 8: message`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The line in the whole text, from 1.
    pub line: Option<usize>,
    /// The column, from 1.
    pub column: Option<usize>,
    /// What is wrong and, for a common mistake, the fix.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.column) {
            (Some(line), Some(column)) => write!(f, "line {line}, column {column}: {}", self.message),
            (Some(line), None) => write!(f, "line {line}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

pub(crate) const TOO_DEEP: &str = "lists and maps are nested too deeply";
const TAB: &str = "a tab is used for indentation; indent with spaces";
const TEMPLATE: &str =
    "`{{ ... }}` looks like a template that was not rendered; render it first, or put the value in quotes";

impl Error {
    pub(crate) fn at(line: usize, column: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), column: Some(column), message: message.into() }
    }

    /// Converts the parser's error to a friendlier one. `text` starts on `first_line` of the file.
    pub(crate) fn from_scan(error: &ScanError, text: &str, first_line: usize) -> Self {
        use ErrorKind::*;
        let skipped = error.marker().line().saturating_sub(1);
        // For a line that is indented with a tab, the parser reports the previous value. Find the line itself.
        if matches!(error.kind(), TabInPlainScalar) {
            for (number, line) in (first_line..).zip(text.lines()).skip(skipped + 1) {
                let spaces = line.len() - line.trim_start_matches(' ').len();
                if line[spaces..].starts_with('\t') && !line.trim().is_empty() {
                    return Self::at(number, spaces + 1, TAB);
                }
            }
        }
        let message = match error.kind() {
            TabInBlockIndentation | TabInIndentation | TabAtBlockScalarStart | TabInPlainScalar | TabNotAllowed => {
                TAB.into()
            }
            MappingValueNotAllowed | InvalidColonPlacement => {
                "a `:` is not expected here; check the indentation, and put a value that contains `: ` in quotes".into()
            }
            ExpectedBlockMappingKey | ExpectedBlockSequenceEntry | InvalidIndentation => {
                "this does not line up with the entries above it; check the indentation and any quotes".into()
            }
            SimpleKeyExpected | InvalidSimpleKey => "expected `key: value`; add the colon and a space after it".into(),
            UnclosedQuotedScalar | DocumentIndicatorInQuotedScalar => "a quote is never closed".into(),
            UnknownQuotedScalarEscape => {
                r"unknown escape in double quotes; write a backslash as `\\`, or use single quotes".into()
            }
            UnknownAnchor | MissingAnchorOrAliasName => {
                "no such anchor earlier in this document; put a value that starts with `*` or `&` in quotes".into()
            }
            UnexpectedCharacter { character } if !character.is_control() => {
                format!("{character:?} is not expected here; put the value in quotes")
            }
            PlainScalarStartsWithDashFlowIndicator => "put this `-` in quotes".into(),
            RecursionLimitExceeded => TOO_DEEP.into(),
            _ => error.info().replace(char::is_control, " "),
        };
        Self::at(first_line + skipped, error.marker().col() + 1, message).or_likely_cause(text, first_line)
    }

    /// Looks on the line of a syntax error, and the one before, for a common cause that the parser cannot name.
    pub(crate) fn or_likely_cause(self, text: &str, first_line: usize) -> Self {
        let failed = self.line.unwrap_or(first_line);
        let mut nearby = (first_line..=failed).zip(text.lines()).skip_while(|(number, _)| number + 1 < failed);
        let cause = nearby.find_map(|(number, line)| {
            likely_cause(line).map(|(before, message)| Self::at(number, before.chars().count() + 1, message))
        });
        cause.unwrap_or(self)
    }
}

/// Recognises a common mistake in a line. Returns the part of the line before it, and the message.
fn likely_cause(line: &str) -> Option<(&str, &'static str)> {
    let causes = [
        ("{{", TEMPLATE),
        ("```", "this is a Markdown code fence; remove the line"),
        ("\u{a0}", "this is a no-break space, as web pages have; replace it with an ordinary space"),
        ("// ", "`//` does not start a comment in YAML or JSON; remove it"),
    ];
    causes.into_iter().find_map(|(sign, message)| {
        let (before, _) = line.split_once(sign)?;
        let is_text = before.contains(['"', '\'', '#']);
        let opens_value = before.trim_end().ends_with([':', '-']) || before.trim().is_empty();
        (!is_text && opens_value).then_some((before, message))
    })
}

/// A user's text, shortened and escaped to fit in a one-line message.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
