//! The health of podsmith itself.

use anyhow::Context as _;
use jiff::{SignedDuration, Timestamp};
use podsmith_api::cluster::sources::Namespace;
use podsmith_api::keys::REQUIRED;
use podsmith_api::resources::POD;
use podsmith_control::Context;
use podsmith_control::Finding::{self, Note, Problem};
use podsmith_runtime::leader::Holder;
use podsmith_runtime::registration::{NAME, REGISTRATION, Registration, published_bundle, required_names, webhooks};
use serde_json::{Value, json};

use crate::cli::live::{LiveCluster, MAX_LEASE_AGE};

const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn leader(live: &LiveCluster) -> Vec<Finding> {
    let pods = format!("see kubectl -n {} get pods", live.namespace);
    vec![match &live.leader {
        Holder::Nobody => Problem(format!("no replica is running; {pods}")),
        Holder::Uninstalled => Problem("podsmith uninstall was run; restart the replicas to undo that".into()),
        Holder::Replica { identity, since_renewal, .. } if *since_renewal >= MAX_LEASE_AGE => Problem(format!(
            "the leader {identity} has not renewed its Lease for {} s; {pods}",
            since_renewal.as_secs()
        )),
        Holder::Replica { identity, status, .. } if !status.ready => {
            Problem(format!("the leader {identity} is not ready; its /readyz says why"))
        }
        Holder::Replica { identity, status, .. } => {
            Note(format!("version {}; the leader is {identity}", status.version))
        }
    }]
}

pub async fn registration(
    live: &LiveCluster,
    context: &Context,
    namespaces: &[Namespace],
) -> anyhow::Result<Vec<Finding>> {
    let stored = live.client.typed::<Registration>("").get(NAME).await.context("cannot read the registration")?;
    let Some(stored) = stored else {
        return Ok(vec![Problem(format!("there is no {} {NAME}, so no pod is mutated", REGISTRATION.kind))]);
    };
    let stored_webhooks = stored.webhooks.as_deref().unwrap_or_default();
    let fail_closed = stored_webhooks.iter().filter(|it| it.failure_policy.as_deref() == Some("Fail")).count();
    let mut findings = vec![Note(format!("{} webhooks, {fail_closed} with failurePolicy Fail", stored_webhooks.len()))];

    let is_stored = |name: String| stored_webhooks.iter().any(|webhook| webhook.name == name);
    if let Some(missing) = webhooks(live.chain.config()).iter().find(|webhook| !is_stored(webhook.name())) {
        findings.push(Problem(format!(
            "it lacks the webhook {}; podsmith registration prints what the config needs",
            missing.id
        )));
    }
    if !stored_webhooks.is_empty() && published_bundle(&stored).is_none() {
        findings.push(Problem("its webhooks do not all have the same caBundle".into()));
    }
    if live.leader_status().is_some_and(|status| status.registration_failing) {
        findings.push(Problem("the leader cannot write it; its log says why".into()));
    }
    if !live.chain.config().manages_registration {
        for (resource, names) in required_names(&live.chain, context.workloads()) {
            let advice = format!("unless they have the label {}, because registration.managed is false", REQUIRED.name);
            findings.extend(
                names.iter().map(|name| {
                    Note(format!("the {resource} {name}-* can be created while podsmith is down, {advice}"))
                }),
            );
        }
    }
    if let Some(namespace) = namespaces.first().filter(|_| fail_closed > 0) {
        findings.extend(unreachable(live, &namespace.name).await);
    }
    Ok(findings)
}

/// Tests that the API server can reach podsmith, by creating a pod as a dry run.
async fn unreachable(live: &LiveCluster, namespace: &str) -> Option<Finding> {
    let probe: Value = json!({
        "metadata": {"name": "podsmith-status-probe", "labels": {REQUIRED.name: "true"}},
        "spec": {"containers": [{"name": "probe", "image": "probe"}]},
    });
    let error = live.client.at(POD, namespace).dry_run().create(&probe).await.err()?;
    let (_, cause) = error.message.split_once("podsmith.dev\": failed to call webhook: ")?;
    Some(Problem(format!("the API server cannot reach podsmith: {cause}")))
}

pub fn certificate(live: &LiveCluster) -> Vec<Finding> {
    let Some(expiry) = live.leader_status().and_then(|status| status.certificate_expiry) else {
        return vec![Problem("no running replica reports a certificate".into())];
    };
    let left = expiry.duration_since(Timestamp::now());
    let when = format!("expires on {}, in {} days", expiry.strftime("%Y-%m-%d"), left.as_hours() / 24);
    vec![if left < EXPIRY_WARNING { Problem(when) } else { Note(when) }]
}

pub fn config(live: &LiveCluster) -> Vec<Finding> {
    let enabled = live.chain.plugins().count();
    let mut findings = vec![Note(format!("{enabled} of {} plugins enabled", live.chain.config().plugins.len()))];
    match &live.config_error {
        Some(error) => findings.push(Problem(format!("the last edit is not in use: {error}"))),
        None if live.leader_status().is_some_and(|status| status.config_rejected) => {
            findings.push(Problem("the last edit is not in use; the leader's log says why".into()));
        }
        None => {}
    }
    findings
}
