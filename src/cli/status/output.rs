//! Prints the sections of `podsmith status`.

use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use podsmith_control::Finding;
use serde_json::json;

use crate::cli::ERROR;

const FINE: Style = AnsiColor::Green.on_default();

/// A title, and its findings.
pub type Section = (&'static str, Vec<Finding>);

pub fn is_ok(findings: &[Finding]) -> bool {
    !findings.iter().any(is_problem)
}

/// Problems come first in each section, which shows at most `most` findings.
pub fn text(out: &mut impl Write, sections: &[Section], most: usize) -> Result<()> {
    for (title, findings) in sections {
        let (style, verdict) = if is_ok(findings) { (FINE, "ok") } else { (ERROR, "ATTENTION") };
        let mut lead = format!("{title:<14} {style}{verdict:<9}{style:#}");
        let (problems, notes): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| is_problem(finding));
        for Finding::Note(text) | Finding::Problem(text) in problems.into_iter().chain(notes).take(most) {
            writeln!(out, "{} {text}", std::mem::replace(&mut lead, " ".repeat(24)))?;
        }
        if let more @ 1.. = findings.len().saturating_sub(most) {
            writeln!(out, "{lead} and {more} more; --all lists them")?;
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
