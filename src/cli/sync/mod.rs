//! `podsmith sync`: brings running pods up to date, through their owners and within their disruption budgets.

mod availability;
mod replace;
mod request;
mod target;

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context as _, bail};
use clap::Args;
use podsmith_api::{Cached, Object, Workload, WorkloadKind};
use podsmith_control::{Context, PodUpdate, UpdateKind};

use super::arguments::{DEFAULT_NAMESPACE, dns_label, duration};
use super::live::{ClusterArgs, LiveCluster};
use super::outdated::{Inspector, Outdated};
use super::{ERROR, leftovers};
use crate::config::Registry;
use target::Target;

const POLL: Duration = Duration::from_millis(500);
/// How long to keep retrying an eviction that a disruption budget refuses. It is longer than a controller's retry
/// delay.
const BUDGET_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Sync {
    /// Only this workload, such as deployment/web
    #[arg(value_name = "KIND/NAME", value_parser = Target::parse)]
    workload: Option<Target>,
    /// Only this namespace [default: all in which podsmith acts; for one workload, the kubeconfig's]
    #[arg(long, short, value_name = "NS", value_parser = dns_label)]
    namespace: Option<String>,
    /// Change nothing, and list every eviction, restart, resize and disk growth
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for each pod to be ready again
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    access: ClusterArgs,
    /// The namespace in which podsmith is installed
    #[arg(long, value_name = "NS", default_value = DEFAULT_NAMESPACE, value_parser = dns_label)]
    podsmith_namespace: String,
}

/// Prints each step under the name of its workload, and counts them.
#[derive(Default)]
struct Progress {
    subject: String,
    steps: usize,
    /// Pods and workloads that stay out of date.
    remaining: usize,
}

impl Progress {
    fn step(&mut self, update: &PodUpdate) -> std::io::Result<()> {
        *(if update.kind == UpdateKind::Hold { &mut self.remaining } else { &mut self.steps }) += 1;
        writeln!(stdout(), "{}: {update}", self.subject)
    }

    fn stop(&mut self, reason: &str) -> std::io::Result<()> {
        self.remaining += 1;
        writeln!(stdout(), "{}: stopped: {reason}", self.subject)
    }
}

impl Sync {
    pub async fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let Self { workload, namespace, dry_run, timeout, access, podsmith_namespace } = self;
        let live = access.open(podsmith_namespace, registry).await?;
        let context = live.context().await?;
        let only = namespace.or_else(|| workload.as_ref().map(|_| live.client.kube().default_namespace().to_owned()));
        let mut progress = Progress::default();
        if workload.is_none() {
            release(&live, &context, only.as_deref(), dry_run, &mut progress).await?;
        }

        let mut namespaces = live.all_namespaces().await?;
        if let Some(only) = &only {
            namespaces.retain(|namespace| namespace.name == *only);
            match namespaces.first() {
                None => bail!("there is no namespace {only}"),
                Some(namespace) if !live.chain.covers(namespace) && progress.steps == 0 => {
                    bail!("podsmith does not act in the namespace {only}; see namespaceSelector in its config")
                }
                Some(_) => {}
            }
            if let Some(target) = &workload {
                check_target(&live, only, target).await?;
            }
        }
        if !dry_run && live.leader_status().is_none() {
            bail!(
                "no replica is running in {}, so replacement pods would not be mutated either; see podsmith status",
                live.namespace
            );
        }

        let inspector = Inspector::new(&live, &context);
        for namespace in namespaces.iter().filter(|namespace| live.chain.covers(namespace)) {
            for outdated in inspector.namespace(&namespace.name).await?.0 {
                let is_wanted = |target: &Target| outdated.workload.as_ref().is_some_and(|it| target.covers(it));
                if !workload.as_ref().is_none_or(is_wanted) {
                    continue;
                }
                progress.subject = title(&namespace.name, &outdated);
                if let Err(error) = update(&inspector, &outdated, dry_run, timeout, &mut progress).await {
                    if error.is::<std::io::Error>() {
                        return Err(error);
                    }
                    eprintln!("{ERROR}error:{ERROR:#} {}: {error:#}", progress.subject);
                    progress.remaining += 1;
                }
            }
        }
        match (progress.steps, progress.remaining, dry_run) {
            (0, 0, _) => eprintln!("Every pod is up to date."),
            (_, _, true) => eprintln!("This was a dry run, so nothing was changed."),
            (_, 0, false) => eprintln!("Every pod is now up to date."),
            (_, _, false) => eprintln!("Some pods are still out of date."),
        }
        Ok(if progress.remaining > 0 && !dry_run { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Evicts first, because a replacement pod needs no further update.
async fn update(
    inspector: &Inspector<'_>,
    outdated: &Outdated,
    dry_run: bool,
    timeout: Duration,
    progress: &mut Progress,
) -> anyhow::Result<()> {
    let steps = replace::plan(inspector, outdated).await?;
    let (evictions, held): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| step.kind == UpdateKind::Evict);
    let plans = || outdated.plans.iter().filter(|plan| plan.enforces);
    let planned = || plans().flat_map(|it| &it.plan.updates);
    held.iter().filter(|(_, step)| planned().all(|it| it != step)).try_for_each(|(_, step)| progress.step(step))?;
    let Some(workload) = &outdated.workload else { return Ok(()) };
    let is_evicted = |update: &PodUpdate| evictions.iter().any(|(_, step)| step.pod == update.pod);
    if dry_run {
        let rest = planned().filter(|update| update.kind == UpdateKind::Claim || !is_evicted(update));
        return Ok(evictions.iter().map(|(_, step)| step).chain(rest).try_for_each(|step| progress.step(step))?);
    }
    if evictions.is_empty() || replace::run(inspector, workload, evictions, timeout, progress).await? {
        for plan in plans() {
            request::run(inspector.context, workload, plan, timeout, progress).await?;
        }
    }
    Ok(())
}

/// Removes the gates, finalizers and status keys that the leader could not.
async fn release(
    live: &LiveCluster,
    context: &Context,
    only: Option<&str>,
    dry_run: bool,
    progress: &mut Progress,
) -> anyhow::Result<()> {
    for (plugin, leftover) in leftovers::stranded(live, context).await? {
        if only.is_none_or(|only| only == leftover.namespace) {
            if !dry_run {
                leftover.remove(&live.client).await.with_context(|| format!("cannot remove {leftover}"))?;
            }
            progress.steps += 1;
            writeln!(stdout(), "{plugin}: remove {leftover}")?;
        }
    }
    Ok(())
}

async fn check_target(live: &LiveCluster, namespace: &str, target: &Target) -> anyhow::Result<()> {
    let stored = live.client.at(target.kind.resource(), namespace).get(&target.name).await?;
    let stored = stored.and_then(Workload::read).with_context(|| format!("there is no {target} in {namespace}"))?;
    match stored.object().controller().filter(|_| target.kind == WorkloadKind::ReplicaSet && stored.has_parent()) {
        Some(parent) => bail!("{target} belongs to a Deployment; name deployment/{}", parent.name),
        None => Ok(()),
    }
}

fn title(namespace: &str, outdated: &Outdated) -> String {
    match (&outdated.workload, outdated.pods.first()) {
        (Some(workload), _) => format!("{} {namespace}/{}", workload.kind(), workload.name()),
        (None, pod) => format!("Pod {namespace}/{}", pod.map_or("", |pod| Object::new(&pod.json).name())),
    }
}
