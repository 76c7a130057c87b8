//! The four output formats of `mutate`. Each is written as it comes, so memory does not grow with the output.

use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use podsmith_engine::offline::Admitted;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// What changes, as a unified diff of the YAML
    Diff,
    /// Every object, as YAML documents
    Yaml,
    /// Each object's JSON patch, one to a line
    Patch,
    /// Every object, in one List
    Json,
}

pub struct Printer<W> {
    format: Format,
    coloured: bool,
    out: W,
    printed: usize,
    changed: usize,
}

impl<W: Write> Printer<W> {
    pub fn new(format: Format, coloured: bool, out: W) -> Self {
        Self { format, coloured, out, printed: 0, changed: 0 }
    }

    pub fn print(&mut self, title: &str, admitted: &Admitted) -> Result<()> {
        let is_first = self.printed == 0;
        self.printed += 1;
        self.changed += usize::from(!admitted.patch.is_empty());
        match self.format {
            Format::Diff if admitted.patch.is_empty() => Ok(()),
            Format::Diff => self.diff(title, &admitted.before, &admitted.object),
            Format::Yaml => {
                write!(
                    self.out,
                    "{}{}",
                    if is_first { "" } else { "---\n" },
                    podsmith_yaml::to_string(&admitted.object)
                )
            }
            Format::Patch => writeln!(self.out, "{}", Value::from(admitted.patch.clone())),
            Format::Json => {
                let item = format!("{:#}", admitted.object).replace('\n', "\n    ");
                write!(self.out, "{}\n    {item}", if is_first { LIST_START } else { "," })
            }
        }
    }

    /// Returns how many objects changed.
    pub fn finish(mut self) -> Result<usize> {
        if self.format == Format::Json {
            writeln!(self.out, "{}]\n}}", if self.printed == 0 { LIST_START } else { "\n  " })?;
        }
        self.out.flush().map(|()| self.changed)
    }

    fn diff(&mut self, title: &str, before: &Value, after: &Value) -> Result<()> {
        let (before, after) = (podsmith_yaml::to_string(before), podsmith_yaml::to_string(after));
        self.line(Style::new().bold(), format_args!("--- {title}"))?;
        self.line(Style::new().bold(), format_args!("+++ {title}, mutated"))?;
        let diff = TextDiff::from_lines(&before, &after);
        for hunk in diff.unified_diff().iter_hunks() {
            self.line(AnsiColor::Cyan.on_default(), format_args!("{}", hunk.header()))?;
            for change in hunk.iter_changes() {
                let style = match change.tag() {
                    ChangeTag::Insert => AnsiColor::Green.on_default(),
                    ChangeTag::Delete => AnsiColor::Red.on_default(),
                    ChangeTag::Equal => Style::new(),
                };
                self.line(style, format_args!("{}{}", change.tag(), change.value().trim_end_matches('\n')))?;
            }
        }
        // Messages go to standard error at once, and should appear next to their object.
        self.out.flush()
    }

    fn line(&mut self, style: Style, text: std::fmt::Arguments<'_>) -> Result<()> {
        let style = if self.coloured { style } else { Style::new() };
        writeln!(self.out, "{style}{text}{style:#}")
    }
}

const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [";
