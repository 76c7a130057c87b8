//! Running pods that are out of date, and those that a plugin in audit mode would change.

use std::collections::BTreeMap;

use podsmith_api::cluster::sources::Namespace;
use podsmith_api::{Object, Workload};
use podsmith_control::{Context, Finding, UpdateKind};
use podsmith_engine::admission::stale_copies;

use crate::cli::live::LiveCluster;
use crate::cli::outdated::{Inspector, Outdated};

pub async fn out_of_date(live: &LiveCluster, context: &Context, namespaces: &[Namespace]) -> Vec<Finding> {
    let (inspector, mut findings, mut checked) = (Inspector::new(live, context), Vec::new(), 0);
    for namespace in namespaces {
        match inspector.namespace(&namespace.name).await {
            Err(error) => findings.push(Finding::Problem(format!("cannot check {}: {error:#}", namespace.name))),
            Ok((outdated, pods)) => {
                checked += pods;
                findings.extend(outdated.iter().flat_map(|outdated| describe(&namespace.name, outdated)));
            }
        }
    }
    let is_covered = |workload: &Workload| namespaces.iter().any(|namespace| namespace.name == workload.namespace());
    for workload in context.workloads().iter().filter(|workload| !workload.has_parent()) {
        for (key, copy) in stale_copies(&live.chain, workload).into_iter().filter(|_| is_covered(workload)) {
            findings.push(Finding::Note(format!(
                "{workload} in {}: its pods get {}={copy}, an old value; run kubectl rollout restart to use the current one",
                workload.namespace(),
                key.name
            )));
        }
    }
    findings.push(Finding::Note(format!("{checked} checked in {} namespaces", namespaces.len())));
    findings
}

/// What is known of one pod.
#[derive(Default)]
struct PodReport<'a> {
    enforced: Vec<&'a str>,
    audited: Vec<&'a str>,
    refusal: Option<String>,
    hold: Option<&'a str>,
}

fn describe(namespace: &str, outdated: &Outdated) -> Vec<Finding> {
    let mut lines = BTreeMap::<&str, PodReport<'_>>::new();
    for plan in &outdated.plans {
        for update in &plan.plan.updates {
            let line = lines.entry(&update.pod).or_default();
            let plugins = if plan.enforces { &mut line.enforced } else { &mut line.audited };
            if !plugins.contains(&plan.plugin) {
                plugins.push(plan.plugin);
            }
            if update.kind == UpdateKind::Hold && plan.enforces {
                line.hold = Some(&update.description);
            }
        }
    }
    for pod in &outdated.pods {
        let line = lines.entry(Object::new(&pod.json).name()).or_default();
        line.enforced.extend(&pod.differences.enforced);
        line.audited.extend(&pod.differences.audited);
        line.refusal = pod.differences.refusal.as_ref().map(ToString::to_string);
    }

    let fix = match outdated.workload.as_ref().filter(|workload| workload.restart_hold(None).is_none()) {
        Some(it) => format!("run podsmith sync -n {namespace} {}/{}", it.kind().to_string().to_lowercase(), it.name()),
        None => "replace the pod".to_owned(),
    };
    let mut findings = Vec::new();
    for (pod, PodReport { enforced, audited, refusal, hold }) in lines {
        if let Some(refusal) = refusal {
            findings.push(Finding::Problem(format!("{namespace}/{pod} would be denied now: {refusal}")));
        } else if !enforced.is_empty() {
            let (plugins, fix) = (enforced.join(", "), hold.unwrap_or(&fix));
            findings.push(Finding::Problem(format!("{namespace}/{pod} lacks what {plugins} would give it now; {fix}")));
        }
        if !audited.is_empty() {
            findings
                .push(Finding::Note(format!("{namespace}/{pod} would be affected by {} (audit)", audited.join(", "))));
        }
    }
    findings
}
