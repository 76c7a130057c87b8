//! The plugin's part of `podsmith status` and `podsmith uninstall`. Both read live, with the user's rights.

use jiff::Timestamp;
use podsmith_api::Cached;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE, POD};
use podsmith_control::{ApiError, Client, Error, Finding};
use serde_json::json;

use super::store::{RecordStore, StoredRecord};
use crate::cache::GatedPod;
use crate::claim::{Claim, SELECTOR};
use crate::record::{Operation, Phase};
use crate::status::Status;
use crate::{Claims, keys};

pub async fn inspect(plugin: &Claims, client: &Client) -> Result<Vec<Finding>, Error> {
    let mut findings = Vec::new();
    for stored in RecordStore::new(client, &plugin.own_namespace).all().await? {
        findings.extend(
            stored.map_or_else(|error| Some(Finding::Problem(error.to_string())), |it| record_finding(plugin, &it)),
        );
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
                // podsmith cannot remove the finalizer, because its Role was deleted with the namespace.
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

fn record_finding(plugin: &Claims, stored: &StoredRecord) -> Option<Finding> {
    let (record, subject) = (&stored.record, describe(stored)?);
    if let Some(problem) = record.credentials_problem(Timestamp::now()).filter(|_| record.phase == Phase::Claimed) {
        return Some(Finding::Problem(format!("{subject}: {problem}")));
    }
    let retry_message = record.operation.as_ref().and_then(Operation::retry_message);
    Some(match (record.phase, retry_message) {
        (Phase::Retained, _) => Finding::Note(format!("retained: {subject}")),
        (Phase::Abandoned, _) => {
            Finding::Note(format!("abandoned: {subject}, with the bindings {:?}", record.binding_ids()))
        }
        (_, Some(message)) => Finding::Problem(format!("{subject}: {message}")),
        (Phase::Claimed, _) if !plugin.namespaces.contains(&record.namespace.name) => {
            Finding::Problem(format!("{subject}: its namespace is no longer in plugins.claims.namespaces"))
        }
        _ => return None,
    })
}

fn describe(stored: &StoredRecord) -> Option<String> {
    let (record, instance) = (&stored.record, stored.record.instance.as_ref()?);
    let claim = format!("{}/{}", record.namespace.name, record.claim.name);
    let plan = format!("{}/{} at {}", instance.service_name, instance.plan_name, instance.broker);
    Some(format!("the instance {} of the claim {claim} ({plan}; record {})", instance.id, stored.object().name()))
}

/// Lists the instances that an uninstall leaves behind. Records and Secrets stay too, so a reinstall continues from
/// them.
pub async fn list_instances(plugin: &Claims, client: &Client) -> Result<Vec<String>, Error> {
    let records = RecordStore::new(client, &plugin.own_namespace).all().await?;
    let left = records.iter().flatten().filter_map(describe);
    Ok(left
        .map(|subject| format!("leave {subject}; its only record is in the namespace {}", plugin.own_namespace))
        .collect())
}

async fn claims(client: &Client, namespace: &str) -> Result<Vec<Claim>, ApiError> {
    client.at(CONFIG_MAP, namespace).list(SELECTOR, |json| Some(Claim::new(json))).await
}

async fn gated_pods(client: &Client, namespace: &str) -> Result<Vec<GatedPod>, ApiError> {
    client.at(POD, namespace).list(keys::AWAITS_CLAIMS.name, GatedPod::read).await
}
