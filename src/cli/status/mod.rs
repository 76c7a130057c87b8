//! `podsmith status`: one screen on a live cluster.

mod enforcement;
mod panics;
mod pods;
mod server;

use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::Args;
use podsmith_control::{Context, Finding};

use super::ERROR;
use super::live::{Connection, Live};
use crate::config::Registry;

const FINE: Style = AnsiColor::Green.on_default();

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    connection: Connection,
    /// List every finding, and not only the first few of each sort
    #[arg(long)]
    all: bool,
}

impl Status {
    pub async fn run(self, registry: Registry) -> anyhow::Result<ExitCode> {
        let live = self.connection.open(registry).await?;
        let (context, namespaces) = (live.context().await?, live.namespaces().await?);
        let mut sections = vec![
            ("Server", [server::leader(&live), panics::contained(&live)].concat()),
            ("Registration", server::registration(&live, &namespaces).await?),
            ("Enforcement", enforcement::check(&live).await),
            ("Certificate", server::certificate(&live)),
            ("Config", server::config(&live)),
        ];
        sections.extend(plugins(&live, &context).await?);
        sections.push(("FUSE nodes", super::node_plugin::findings(&live).await?));
        sections.push(("Pods", pods::out_of_date(&live, &context, &namespaces).await));

        let mut out = anstream::stdout().lock();
        for (title, findings) in &sections {
            print(&mut out, title, findings, if self.all { usize::MAX } else { 8 })?;
        }
        let needs_attention = sections.iter().flat_map(|(_, findings)| findings).any(is_problem);
        Ok(if needs_attention { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

async fn plugins(live: &Live, context: &Context) -> anyhow::Result<Vec<(&'static str, Vec<Finding>)>> {
    let mut sections = Vec::new();
    for link in live.chain.links() {
        let mut findings = vec![Finding::Note(if link.enforces() { "enforce" } else { "audit" }.into())];
        findings.extend(
            server::report(live).and_then(|report| report.blocked.get(link.name)).cloned().map(Finding::Problem),
        );
        for resource in
            link.interest.watches.iter().map(|watch| watch.source.resource).collect::<std::collections::BTreeSet<_>>()
        {
            if !context.read(|cluster| cluster.serves(resource)).await? {
                findings.push(Finding::Note(format!("the CRD {resource} is not installed")));
            }
        }
        if let Some((_, controller)) = live.controllers().find(|(name, _)| *name == link.name && link.enforces()) {
            let inspected = controller.inspect(context).await;
            findings.extend(
                inspected.unwrap_or_else(|error| vec![Finding::Problem(format!("cannot be inspected: {error}"))]),
            );
        }
        sections.push((link.name, findings));
    }
    Ok(sections)
}

fn print(out: &mut impl Write, title: &str, findings: &[Finding], most: usize) -> std::io::Result<()> {
    let (style, verdict) = if findings.iter().any(is_problem) { (ERROR, "ATTENTION") } else { (FINE, "ok") };
    let mut lead = format!("{title:<14} {style}{verdict:<9}{style:#}");
    let (problems, notes): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| is_problem(finding));
    for Finding::Note(text) | Finding::Problem(text) in problems.into_iter().chain(notes).take(most) {
        writeln!(out, "{} {text}", std::mem::replace(&mut lead, " ".repeat(24)))?;
    }
    match findings.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "{lead} and {more} more; --all lists them"),
    }
}

fn is_problem(finding: &Finding) -> bool {
    matches!(finding, Finding::Problem(_))
}
