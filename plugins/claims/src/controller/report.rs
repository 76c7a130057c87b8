//! The plugin's part of `podsmith status` and `podsmith uninstall`. Both read live, with the user's rights.

use jiff::Timestamp;
use podsmith_api::Cached;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE, POD};
use podsmith_control::{ApiError, Client, Error, Finding};
use serde_json::json;

use super::records::{Records, Stored};
use crate::cache::GatedPod;
use crate::claim::{Claim, SELECTOR, Status};
use crate::record::Standing;
use crate::{Claims, keys};

pub async fn inspect(plugin: &Claims, client: &Client) -> Result<Vec<Finding>, Error> {
    let mut findings = Vec::new();
    for stored in Records::new(client, &plugin.home).all().await? {
        findings
            .extend(stored.map_or_else(|error| Some(Finding::Problem(error.to_string())), |it| of_record(plugin, &it)));
    }
    for namespace in &plugin.namespaces {
        let live = client.at(NAMESPACE, "").get(namespace).await?;
        let Some(is_deleting) = live.map(|json| podsmith_api::Object::new(&json).is_deleting()) else {
            findings.push(Finding::Note(format!("the namespace {namespace} is listed, but does not exist")));
            continue;
        };
        for claim in claims(client, namespace).await? {
            let (name, description) = (claim.object().name(), claim.get("status-description").unwrap_or_default());
            if is_deleting && claim.finalizer_patch(false).is_some() {
                // podsmith's Role went with the namespace.
                let patch = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [keys::FINALIZER]}});
                findings.push(Finding::Problem(format!(
                    "the claim {namespace}/{name} holds up its namespace's deletion; release it with: \
                     kubectl -n {namespace} patch configmap {name} -p '{patch}'"
                )));
            } else if claim.status() == Some(Status::Failed) {
                findings.push(Finding::Problem(format!("the claim {namespace}/{name} has failed: {description}")));
            }
        }
        let waiting = gated_pods(client, namespace).await?.len();
        findings
            .extend((waiting > 0).then(|| Finding::Note(format!("pods waiting for claims in {namespace}: {waiting}"))));
    }
    Ok(findings)
}

fn of_record(plugin: &Claims, stored: &Stored) -> Option<Finding> {
    let (record, subject) = (&stored.record, describe(stored)?);
    if let Some(problem) = record.credentials_problem(Timestamp::now()).filter(|_| record.standing == Standing::Held) {
        return Some(Finding::Problem(format!("{subject}: {problem}")));
    }
    let trouble = record.operation.as_ref().filter(|operation| operation.note.starts_with("cannot "));
    Some(match (record.standing, trouble) {
        (Standing::Retained, _) => Finding::Note(format!("retained: {subject}")),
        (Standing::Abandoned, _) => {
            Finding::Note(format!("abandoned: {subject}, with the bindings {:?}", record.binding_ids()))
        }
        (_, Some(operation)) => Finding::Problem(format!("{subject}: {}", operation.note)),
        (Standing::Held, _) if !plugin.namespaces.contains(&record.namespace.name) => {
            Finding::Problem(format!("{subject}: its namespace is no longer in plugins.claims.namespaces"))
        }
        _ => return None,
    })
}

fn describe(stored: &Stored) -> Option<String> {
    let (record, instance) = (&stored.record, stored.record.instance.as_ref()?);
    let claim = format!("{}/{}", record.namespace.name, record.claim.name);
    let plan = format!("{}/{} at {}", instance.service_name, instance.plan_name, instance.broker);
    Some(format!("the instance {} of the claim {claim} ({plan}; record {})", instance.id, stored.object().name()))
}

/// Records, Secrets and instances all stay, so a later podsmith carries on where this one stopped.
pub async fn list_instances(plugin: &Claims, client: &Client) -> Result<Vec<String>, Error> {
    let records = Records::new(client, &plugin.home).all().await?;
    let left = records.iter().flatten().filter_map(describe);
    Ok(left.map(|subject| format!("leave {subject}; its only record is in the namespace {}", plugin.home)).collect())
}

async fn claims(client: &Client, namespace: &str) -> Result<Vec<Claim>, ApiError> {
    client.at(CONFIG_MAP, namespace).list(SELECTOR, |json| Some(Claim::new(json))).await
}

async fn gated_pods(client: &Client, namespace: &str) -> Result<Vec<GatedPod>, ApiError> {
    client.at(POD, namespace).list(keys::AWAITS_CLAIMS.name, GatedPod::read).await
}
