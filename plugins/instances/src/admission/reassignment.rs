//! Checks an edit of a percentage split for the ordinals that it gives another template.
//!
//! Percentages hand out ordinals in turn, so a small edit can shift many of them.

use std::collections::HashMap;

use podsmith_api::json::{pairs, text};
use podsmith_api::{Refusal, Reply, WorkloadKind};

use super::claim_edit::SetVersion;
use crate::keys::{INSTANCES, UPDATE};
use crate::list::{Template, refuse};
use crate::setting::PodField;
use crate::update_request::is_manual;

/// The pattern of a split repeats every 100 ordinals.
const MAX_ORDINALS: u32 = 200;

/// Refuses to move a pod that has claims to another zone, and warns if more pods change than the new counts need.
pub fn check_reassignment(new: SetVersion<'_>, old: SetVersion<'_>, reply: &mut Reply) -> Option<Refusal> {
    let is_updated = new.set.kind() == WorkloadKind::StatefulSet && !is_manual(new.set);
    if !is_updated
        || std::ptr::eq(new.list, old.list)
        || ![new, old].iter().any(|version| version.list.split.has_percentages())
    {
        return None;
    }
    let (first, pods) = (new.set.first_ordinal(), new.set.replicas().min(MAX_ORDINALS));
    let (mut changed, mut gains) = (0, HashMap::<_, i32>::new());
    for ordinal in (first..first.saturating_add(pods)).filter(|ordinal| old.has_pod(*ordinal)) {
        let (from, to) = (old.template_at(ordinal), new.template_at(ordinal));
        if let Some((from, to)) = from.and_then(zone).zip(to.and_then(zone))
            && from != to
            && !new.set.claim_templates().is_empty()
        {
            let problem = format!("ordinal {ordinal} would move from zone {from} to {to}, where its claims may not be");
            let fix = format!("give the templates ordinals in place of percentages, or set {}: manual", UPDATE.name);
            return Some(refuse(problem, fix));
        }
        let [from, to] = [from, to].map(|template| template.map(|template| &template.name));
        if from != to {
            changed += 1;
            *gains.entry(from).or_default() -= 1;
            *gains.entry(to).or_default() += 1;
        }
    }
    let needed: i32 = gains.values().filter(|gain| **gain > 0).sum();
    if changed > needed {
        reply.warn(format!(
            "{}: this edit gives {changed} of the first {pods} pods another template, where {needed} would do, because \
             percentages hand out ordinals in turn; use ordinals to choose the pods",
            INSTANCES.name
        ));
    }
    None
}

/// The zone that a template's `nodeSelector` names, by Kubernetes' label or a storage driver's.
fn zone(template: &Template) -> Option<&str> {
    let mut labels = pairs(&template.get(PodField::NodeSelector)?.value);
    labels.find(|(label, _)| label.ends_with("/zone")).map(|(_, zone)| text(zone))
}
