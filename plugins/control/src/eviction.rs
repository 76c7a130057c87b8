//! The steps that replace a pod through its owner, within its disruption budget.

use k8s_openapi::api::policy::v1::Eviction;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions};
use podsmith_api::resources::POD;
use podsmith_api::{Owner, Pod, WorkloadKind};
use serde_json::Value;

use crate::{ApiError, Client, quota};

/// `Err` holds the reason why a step was refused.
pub type Allowed<T = ()> = Result<T, String>;

/// Evicts the pod, or as a dry run asks whether its disruption budget would allow that.
pub async fn evict(client: &Client, pod: Pod<'_>, dry_run: bool) -> Result<Allowed, ApiError> {
    let client = client.without_retries();
    let evictions = client.at(POD, pod.namespace()).subresource("eviction");
    let preconditions = Some(Preconditions { uid: Some(pod.uid().to_owned()), resource_version: None });
    let eviction = Eviction {
        metadata: ObjectMeta { name: Some(pod.name().to_owned()), ..ObjectMeta::default() },
        delete_options: Some(DeleteOptions { preconditions, ..DeleteOptions::default() }),
    };
    match if dry_run { evictions.dry_run() } else { evictions }.post_to(pod.name(), &eviction).await {
        Err(error) if error.code == 429 => Ok(Err(format!("pod {} has to wait for its disruption budget", pod.name()))),
        // The API server answers 500 for a pod that has two budgets.
        Err(error) if error.is_refusal() || error.code == 500 => {
            Ok(Err(format!("pod {} cannot be evicted: {error}", pod.name())))
        }
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(Ok(())),
    }
}

/// The pod that an owner would make at a position, in a form that [`dry_run_replacement`] can send.
pub fn replacement(owner: &Owner, position: u32) -> Value {
    let mut replacement = owner.unmutated_pod(position);
    let metadata = &mut replacement["metadata"];
    // With the OwnerReferencesPermissionEnforcement admission plugin, `true` needs a permission on the owner.
    metadata["ownerReferences"][0]["blockOwnerDeletion"] = false.into();
    if owner.direct().kind() == WorkloadKind::StatefulSet {
        // The old pod still has this name, and a conflict error would not return the admitted pod.
        metadata["name"] = Value::Null;
    }
    replacement
}

/// Creates a pod's replacement as a dry run, and returns the admitted pod. Returns `None` if it is refused only because
/// the old pod still has its name or uses its quota.
pub async fn dry_run_replacement(
    client: &Client,
    replacement: &Value,
    old: Pod<'_>,
) -> Result<Allowed<Option<Value>>, ApiError> {
    let refused =
        |reason: &str| Err(format!("pod {} stays, because its replacement would be refused: {reason}", old.name()));
    Ok(match client.at(POD, old.namespace()).dry_run().create(replacement).await {
        Ok(admitted) => Ok(Some(admitted)),
        // The API server checks the name last, so `AlreadyExists` means that admission passed.
        Err(error) if error.reason == "AlreadyExists" || quota::fits_without(old, &error.message) => Ok(None),
        // Drop the generated pod name from the message, so that repeated refusals read the same.
        Err(error) if error.is_refusal() => match error.message.split_once("\" is ") {
            Some((start, reason)) if start.starts_with("pods \"") || start.starts_with("Pod \"") => refused(reason),
            _ => refused(&error.message),
        },
        Err(error) => return Err(error),
    })
}
