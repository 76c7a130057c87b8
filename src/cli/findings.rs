//! What `mutate` and `check` find, printed for a person, for a program or for GitHub Actions.

use std::io::{Result, Write, stdout};
use std::process::ExitCode;

use anstream::eprintln;
use clap::ValueEnum;
use podsmith_api::Path;
use podsmith_engine::manifest::{InputError, STDIN};
use serde_json::{Value, json};

use super::{ERROR, WARNING};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A line for each, on standard error
    #[default]
    Text,
    /// One object, with `ok` and `findings`
    Json,
    /// GitHub Actions' annotations
    Github,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Warning,
    /// The cluster would refuse the object.
    Denied,
    /// podsmith cannot tell what the cluster would do.
    Unchecked,
    /// The input or the config is wrong.
    Error,
}

impl Severity {
    fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Denied => "denied",
            Self::Unchecked => "unchecked",
            Self::Error => "error",
        }
    }
}

pub struct Finding {
    pub severity: Severity,
    /// Such as `Deployment shop/web`.
    pub object: Option<String>,
    /// The message and its place. The file is empty for an error that is in no file.
    pub detail: InputError,
}

impl From<InputError> for Finding {
    fn from(detail: InputError) -> Self {
        Self { severity: Severity::Error, object: None, detail }
    }
}

impl Finding {
    fn message(&self) -> String {
        let message = &self.detail.message;
        self.object.as_ref().map_or_else(|| message.clone(), |object| format!("{object}: {message}"))
    }

    fn to_text(&self) -> String {
        match self.detail.file.as_str() {
            "" => self.message(),
            _ => InputError { message: self.message(), ..self.detail.clone() }.to_string(),
        }
    }

    fn to_json(&self) -> Value {
        let InputError { file, line, column, field, message } = &self.detail;
        json!({
            "severity": self.severity.name(),
            "file": Some(file).filter(|file| !file.is_empty()),
            "line": line,
            "column": column,
            "object": self.object,
            "field": Some(field).filter(|field| !field.is_root()).map(Path::to_string),
            "message": message,
        })
    }

    /// A workflow command. Text from a manifest is escaped, so that it cannot end the command or start another.
    fn to_annotation(&self, fails: bool) -> String {
        let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let InputError { file, line, column, .. } = &self.detail;
        let (mut place, mut message) = (String::new(), self.to_text());
        if !["", STDIN].contains(&file.as_str()) {
            place = format!("file={},", escape(file).replace(':', "%3A").replace(',', "%2C"));
            place.extend(line.map(|line| format!("line={line},")));
            place.extend(column.map(|column| format!("col={column},")));
            message = self.message();
        }
        let level = if fails { "error" } else { "warning" };
        format!("::{level} {place}title=podsmith {}::{}", self.severity.name(), escape(&message))
    }
}

/// Prints findings, and derives the exit status from them.
pub struct Findings {
    format: Format,
    /// Whether a warning fails the command.
    strict: bool,
    status: u8,
    /// What goes to standard output at the end: JSON objects, or annotations.
    lines: Vec<String>,
}

impl Findings {
    pub fn new(format: Format, strict: bool) -> Self {
        Self { format, strict, status: 0, lines: Vec::new() }
    }

    pub fn add(&mut self, finding: Finding) {
        let status = match finding.severity {
            Severity::Warning => u8::from(self.strict),
            Severity::Denied => 1,
            Severity::Unchecked | Severity::Error => 2,
        };
        self.status = self.status.max(status);
        match self.format {
            Format::Text => {
                let style = if finding.severity == Severity::Warning { WARNING } else { ERROR };
                eprintln!("{style}{}:{style:#} {}", finding.severity.name(), finding.to_text());
            }
            Format::Json => self.lines.push(format!("\n  {}", finding.to_json())),
            Format::Github => self.lines.push(finding.to_annotation(status > 0) + "\n"),
        }
    }

    /// Adds an error that ended the command early.
    pub fn add_error(&mut self, error: anyhow::Error) {
        self.add(error.downcast().unwrap_or_else(|error| InputError::new("", format_args!("{error:#}"))).into());
    }

    pub fn is_ok(&self) -> bool {
        self.status == 0
    }

    pub fn finish(self) -> Result<ExitCode> {
        let text = match self.format {
            Format::Json => format!("{{\"ok\": {}, \"findings\": [{}\n]}}\n", self.is_ok(), self.lines.join(",")),
            Format::Text | Format::Github => self.lines.concat(),
        };
        PipeTolerant(stdout()).write_all(text.as_bytes())?;
        Ok(self.status.into())
    }
}

/// Discards the output once its reader, such as `head`, has closed the pipe. The command then goes on, so that its exit
/// status covers the whole input.
pub struct PipeTolerant<W>(pub W);

impl<W: Write> Write for PipeTolerant<W> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        self.0.write(bytes).or_else(|error| if is_broken_pipe(&error) { Ok(bytes.len()) } else { Err(error) })
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush().or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
    }
}

fn is_broken_pipe(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::BrokenPipe
}
