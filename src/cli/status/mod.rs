//! `podsmith status`: checks podsmith's health on a live cluster.

mod enforcement;
mod output;
mod panics;
mod pods;
mod server;

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use podsmith_control::{Context, Finding};
use podsmith_runtime::rbac::grant_advice;

use super::live::{ConnectionArgs, LiveCluster};
use crate::config::Registry;
use output::Section;

const MAX_SHOWN: usize = 8;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    connection: ConnectionArgs,
    /// List every finding, and not only the first few of each section
    #[arg(long)]
    all: bool,
    /// The output's format
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A summary, by section
    Text,
    /// Every finding, by section
    Json,
}

impl Status {
    pub async fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let live = self.connection.open(registry).await?;
        let (context, namespaces) = (live.context().await?, live.namespaces().await?);
        let mut sections = vec![
            ("Server", [server::leader(&live), panics::contained(&live)].concat()),
            ("Registration", server::registration(&live, &context, &namespaces).await?),
            ("Enforcement", enforcement::check(&live).await),
            ("Certificate", server::certificate(&live)),
            ("Config", server::config(&live)),
        ];
        sections.extend(plugins(&live, &context).await?);
        sections.push(("Leftovers", leftovers(&live, &context).await));
        sections.push(("Pods", pods::out_of_date(&live, &context, &namespaces).await));

        let mut out = anstream::stdout().lock();
        match self.output {
            Format::Text => output::text(&mut out, &sections, if self.all { usize::MAX } else { MAX_SHOWN })?,
            Format::Json => output::json(&mut out, &sections)?,
        }
        let is_ok = sections.iter().all(|(_, findings)| output::is_ok(findings));
        Ok(if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn plugins(live: &LiveCluster, context: &Context) -> anyhow::Result<Vec<Section>> {
    let mut sections = Vec::new();
    for plugin in live.chain.plugins() {
        let mut findings = vec![Finding::Note(if plugin.enforces() { "enforce" } else { "audit" }.into())];
        let reports = live.leader_status().into_iter().flat_map(|it| [&it.blocked, &it.lacking_in_namespaces]);
        for lacks in reports.filter_map(|by_plugin| by_plugin.get(plugin.name)) {
            findings.push(Finding::Problem(format!("{lacks}; {}", grant_advice(&live.namespace))));
        }
        for resource in
            plugin.interest.watches.iter().map(|watch| watch.source.resource).collect::<std::collections::BTreeSet<_>>()
        {
            if !context.read(|cluster| cluster.serves(resource)).await? {
                findings.push(Finding::Note(format!("the CRD {resource} is not installed")));
            }
        }
        if let Some(controller) = live.controllers.create(plugin).filter(|_| plugin.enforces()) {
            let inspected = controller.inspect(context).await;
            findings.extend(
                inspected.unwrap_or_else(|error| vec![Finding::Problem(format!("cannot be inspected: {error}"))]),
            );
        }
        sections.push((plugin.name, findings));
    }
    Ok(sections)
}

/// Gates, finalizers and status keys that the leader has not released.
async fn leftovers(live: &LiveCluster, context: &Context) -> Vec<Finding> {
    let stranded = |(plugin, leftover)| {
        Finding::Problem(format!("{leftover} is still there, but {plugin} no longer enforces there; run podsmith sync"))
    };
    match super::leftovers::stranded(live, context).await {
        Ok(found) if found.is_empty() => {
            vec![Finding::Note("no gate, finalizer or status annotation is left over".into())]
        }
        Ok(found) => found.into_iter().map(stranded).collect(),
        Err(error) => vec![Finding::Problem(format!("{error:#}"))],
    }
}
