//! Prints the sections of `podsmith status`.

use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use podsmith_control::Finding;
use serde_json::json;

use crate::cli::ERROR;

const OK: Style = AnsiColor::Green.on_default();

/// A title, and its findings.
pub type Section = (&'static str, Vec<Finding>);

pub fn is_ok(findings: &[Finding]) -> bool {
    !findings.iter().any(is_problem)
}

/// Problems come first in each section, which shows at most `limit` findings.
pub fn text(out: &mut impl Write, sections: &[Section], limit: usize) -> Result<()> {
    for (title, findings) in sections {
        let (style, label) = if is_ok(findings) { (OK, "ok") } else { (ERROR, "ATTENTION") };
        let mut prefix = format!("{title:<14} {style}{label:<9}{style:#}");
        let (problems, notes): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| is_problem(finding));
        for Finding::Note(text) | Finding::Problem(text) in problems.into_iter().chain(notes).take(limit) {
            writeln!(out, "{} {text}", std::mem::replace(&mut prefix, " ".repeat(24)))?;
        }
        if let more @ 1.. = findings.len().saturating_sub(limit) {
            writeln!(out, "{prefix} and {more} more; --all lists them")?;
        }
    }
    Ok(())
}

pub fn json(out: &mut impl Write, sections: &[Section]) -> Result<()> {
    let section = |(name, findings): &Section| {
        let texts = |problems: bool| -> Vec<_> {
            let wanted = findings.iter().filter(|finding| is_problem(finding) == problems);
            wanted.map(|(Finding::Note(text) | Finding::Problem(text))| text).collect()
        };
        json!({"name": name, "ok": is_ok(findings), "problems": texts(true), "notes": texts(false)})
    };
    let ok = sections.iter().all(|(_, findings)| is_ok(findings));
    writeln!(out, "{:#}", json!({"ok": ok, "sections": sections.iter().map(section).collect::<Vec<_>>()}))
}

fn is_problem(finding: &Finding) -> bool {
    matches!(finding, Finding::Problem(_))
}
