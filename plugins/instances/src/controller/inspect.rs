//! What `podsmith status` says about each workload that has a list.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use podsmith_api::{Cluster, Result, Workload, WorkloadKind};
use podsmith_control::{Context, Error, Finding};

use super::owners::{cached_owners, is_finished_job, is_updated};
use super::report::{Status, pods_counted, was_updating};
use crate::Instances;
use crate::fallback_state::FallbackState;
use crate::keys::{GATE, STATUS};
use crate::pod_summary::{GATED_PODS, PODS};
use crate::update_request::list_text;

/// Long enough for a new leader to take over.
const GATE_DEADLINE: SignedDuration = SignedDuration::from_secs(30);

pub async fn findings(plugin: &Instances, context: &Context) -> Result<Vec<Finding>, Error> {
    let mut findings = overdue_gates(context);
    for top in context.workloads().iter().filter(|top| is_updated(top)) {
        let subject = format!("{top} in {}", top.namespace());
        match top.object().get(&STATUS).filter(|_| was_updating(top)) {
            Some(status) if status == Status::Blocked.name() => {
                findings.push(Finding::Problem(format!("{subject}: its instances are {status}; its events say why")));
            }
            Some(status) => findings.push(Finding::Note(format!("{subject}: its instances are {status}"))),
            None => {}
        }
        let counts = context.read(|cluster| counts(plugin, top, cluster)).await?;
        findings.extend(counts.map(|counts| Finding::Note(format!("{subject} (actual/wanted): {counts}"))));
    }
    Ok(findings)
}

/// `on-demand 3/3, spot 5/7 with 2 on its fallback, base 2/0`
fn counts(plugin: &Instances, top: &Arc<Workload>, cluster: Cluster<'_>) -> Result<Option<String>> {
    let list = list_text(top).and_then(|text| plugin.lists.get(text).ok());
    let Some(list) = list.filter(|_| !is_finished_job(top)) else { return Ok(None) };
    let total = top.status()[if top.kind() == WorkloadKind::Job { "active" } else { "replicas" }].as_u64().unwrap_or(0);
    let (mut actual, mut gated) = (BTreeMap::<_, u64>::new(), 0);
    for owner in cached_owners(top, cluster)? {
        let of_owner = |source| cluster.indexed(source, top.namespace(), owner.direct().object().uid());
        for pod in of_owner(&PODS)?.iter().filter(|pod| pod.is_active() && !pod.gated) {
            *actual.entry(pod.template.clone()).or_default() += 1;
        }
        gated += of_owner(&GATED_PODS)?.iter().filter(|pod| pod.is_active() && pod.gated).count() as u64;
    }
    let actual_base = total.saturating_sub(actual.values().sum::<u64>() + gated);

    let wanted = list.over(top).counts(top.pod_count());
    let with_fallbacks = list.over(top).with_fallbacks(FallbackState::of(top)).counts(top.pod_count());
    let mut parts = Vec::new();
    for (template, (wanted, allowed)) in list.templates.iter().zip(wanted.iter().zip(with_fallbacks)) {
        let note = match wanted.saturating_sub(allowed) {
            0 => String::new(),
            moved => format!(" with {moved} on its fallback"),
        };
        parts.push(format!("{} {}/{wanted}{note}", template.name, actual.remove(&template.name).unwrap_or(0)));
    }
    parts.extend(actual.iter().map(|(removed, count)| format!("{removed} {count}/0")));
    parts.push(format!("base {actual_base}/{}", top.pod_count() - wanted.iter().sum::<u32>()));
    parts.extend((gated > 0).then(|| format!("{gated} gated")));
    Ok(Some(parts.join(", ")))
}

fn overdue_gates(context: &Context) -> Vec<Finding> {
    let (mut by_owner, now) = (BTreeMap::<_, usize>::new(), Timestamp::now());
    for change in context.cached() {
        if let [_, Some(pod)] = change.of(&GATED_PODS)
            && pod.gated
            && pod.is_active()
            && now.duration_since(pod.created) > GATE_DEADLINE
        {
            let owner = pod.owner_kind.map_or("no workload".to_owned(), |kind| format!("{kind} {}", pod.owner_name));
            *by_owner.entry((change.namespace, owner)).or_default() += 1;
        }
    }
    let finding = |((namespace, owner), pods)| {
        Finding::Problem(format!(
            "{} of {owner} in {namespace} still had the scheduling gate {GATE} after {GATE_DEADLINE:#}; check that \
             podsmith has a leader, and see the workload's events",
            pods_counted(pods)
        ))
    };
    by_owner.into_iter().map(finding).collect()
}
