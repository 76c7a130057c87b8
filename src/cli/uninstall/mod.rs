//! `podsmith uninstall`: releases what depends on podsmith, so that its Deployment can go.

mod clean_up;
mod purge;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Write, stdout};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context as _;
use clap::Args;
use podsmith_api::Object;
use podsmith_api::keys::MUTATED_BY;
use podsmith_control::Context;
use podsmith_runtime::leader::revoke;
use podsmith_runtime::policy;
use podsmith_runtime::registration::{NAME, REGISTRATION};

use super::live::{ConnectionArgs, LiveCluster};
use super::{ERROR, WARNING};
use crate::config::Registry;

#[derive(Args)]
pub struct Uninstall {
    #[command(flatten)]
    connection: ConnectionArgs,
    /// Change nothing, and list what depends on podsmith and what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Continue even if running pods still need podsmith, such as those with FUSE volumes
    #[arg(long)]
    force: bool,
    /// Once the Deployment is gone, also delete podsmith's certificate Secret, last good config and Lease
    #[arg(long)]
    purge: bool,
}

/// By plugin.
type Dependants = BTreeMap<&'static str, BTreeSet<String>>;

impl Uninstall {
    pub async fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let live = self.connection.open(registry).await?;
        if self.purge && !self.dry_run {
            purge::check_replicas_are_gone(&live).await?;
        }
        let context = live.context().await?;
        let mut dependants = asking_workloads(&live, &context);
        // The list is only informative, so a failure to build it must not stop the uninstall.
        if let Err(error) = add_namespaces_and_pods(&live, &mut dependants).await {
            eprintln!("{WARNING}warning:{WARNING:#} the list may be incomplete: {error:#}");
        }
        for (plugin, dependants) in &dependants {
            writeln!(stdout(), "These depend on {plugin}, which will no longer mutate their new pods:")?;
            dependants.iter().try_for_each(|dependant| writeln!(stdout(), "  {dependant}"))?;
        }

        let blockers = blockers(&live, &context).await;
        if self.force || self.dry_run {
            blockers.iter().for_each(|blocker| eprintln!("{WARNING}warning:{WARNING:#} {blocker}"));
        } else if !blockers.is_empty() {
            blockers.iter().for_each(|blocker| eprintln!("{ERROR}error:{ERROR:#} {blocker}, or continue with --force"));
            eprintln!("Nothing was removed.");
            return Ok(ExitCode::FAILURE);
        }
        if !self.dry_run {
            revoke(&live.client, &live.namespace)
                .await
                .context("cannot stop the running replicas through their Lease")?;
        }
        let mut exit = ExitCode::SUCCESS;
        // Remove the policy first: without the webhook to set their class, it would refuse pods.
        match policy::remove(&live.client, self.dry_run).await {
            Ok(lines) => lines.iter().try_for_each(|line| writeln!(stdout(), "{line}"))?,
            Err(error) => {
                eprintln!("{ERROR}error:{ERROR:#} {error:#}; run this again");
                exit = ExitCode::FAILURE;
            }
        }
        // Remove the registration before the gates, so that no new pod gets one afterwards.
        writeln!(stdout(), "{}", remove_registration(&live, self.dry_run).await?)?;
        let is_complete = clean_up::run(&live, &context, self.dry_run).await?;
        if self.purge {
            purge::run(&live, self.dry_run).await?;
        }
        Ok(if is_complete { exit } else { ExitCode::FAILURE })
    }
}

/// Why removing podsmith now would harm running pods. A check that fails must not keep podsmith installed.
async fn blockers(live: &LiveCluster, context: &Context) -> Vec<String> {
    let mut blockers = Vec::new();
    for plugin in &live.chain.config().plugins {
        let Some(controller) = live.controllers.create(plugin) else { continue };
        match controller.uninstall_blocker(context).await {
            Ok(blocker) => blockers.extend(blocker),
            Err(error) => {
                eprintln!("{WARNING}warning:{WARNING:#} cannot tell which pods need {}: {error}", plugin.name)
            }
        }
    }
    blockers
}

fn asking_workloads(live: &LiveCluster, context: &Context) -> Dependants {
    let mut dependants = Dependants::new();
    for workload in context.workloads().iter().filter(|workload| !workload.has_parent()) {
        for plugin in live.chain.plugins().filter(|plugin| plugin.enforces() && plugin.is_asked_by_workload(workload)) {
            let title = format!("{} {}/{}", workload.kind(), workload.namespace(), workload.name());
            dependants.entry(plugin.name).or_default().insert(title);
        }
    }
    dependants
}

/// Namespaces that a plugin selects, and mutated pods whose owner is not one of the cached workloads.
async fn add_namespaces_and_pods(live: &LiveCluster, dependants: &mut Dependants) -> anyhow::Result<()> {
    let enforcing = || live.chain.plugins().filter(|plugin| plugin.enforces());
    let namespaces = live.namespaces().await?;
    for namespace in &namespaces {
        for plugin in enforcing()
            .filter(|plugin| plugin.interest.namespaces.iter().any(|s| s.matches(|key| namespace.label(key))))
        {
            dependants.entry(plugin.name).or_default().insert(format!("Namespace {}, every pod", namespace.name));
        }
    }
    for namespace in &namespaces {
        for pod in live.pods(&namespace.name).await? {
            let pod = Object::new(&pod);
            let (kind, name) = match pod.controller() {
                Some(owner) if matches!(owner.kind, "ReplicaSet" | "StatefulSet" | "Job") => continue,
                Some(owner) => (owner.kind, owner.name),
                None => ("Pod", pod.name()),
            };
            for plugin in enforcing()
                .filter(|plugin| pod.get(&MUTATED_BY).is_some_and(|by| by.split(',').any(|n| n == plugin.name)))
            {
                dependants.entry(plugin.name).or_default().insert(format!("{kind} {}/{name}", namespace.name));
            }
        }
    }
    Ok(())
}

async fn remove_registration(live: &LiveCluster, dry_run: bool) -> anyhow::Result<String> {
    let registrations = live.client.at(REGISTRATION, "");
    let title = format!("{} {NAME}", REGISTRATION.kind);
    let Some(stored) = registrations.get(NAME).await.with_context(|| format!("cannot read {title}"))? else {
        return Ok(format!("There is no {title}."));
    };
    if dry_run {
        return Ok(format!("Would remove {title}."));
    }
    registrations.delete(NAME, Object::new(&stored).uid()).await.with_context(|| format!("cannot remove {title}"))?;
    let reminder =
        if live.chain.config().manages_registration { "" } else { " Remove it from your own manifests too." };
    Ok(format!("Removed {title}.{reminder}"))
}
