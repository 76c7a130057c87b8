//! Writes and removes the policy and its binding.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use futures::{StreamExt, stream};
use podsmith_api::json::pairs;
use podsmith_api::{Object, Resource};
use podsmith_control::{ApiError, Client};
use podsmith_engine::config::Config;
use serde_json::{Value, json};

use super::{BINDING, NAME, POLICY, desired};
use crate::metrics::Metrics;
use crate::watcher;

/// Bounds how often podsmith writes, should another writer keep undoing its work.
const PAUSE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(3);
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Keeps both objects as the config needs them, for ever.
pub async fn run(client: Client, config: Arc<Config>, metrics: Arc<Metrics>) {
    let desired = desired(&config);
    let watches = [POLICY, BINDING].map(|resource| watcher::watch_object(&client, resource, "", NAME).boxed());
    let mut changes = stream::select_all(watches).ready_chunks(64);
    let mut failures = 0_u32;
    loop {
        let result = if desired.is_empty() { delete_own(&client).await } else { write(&client, &desired).await };
        metrics.reconciled("policy", result.is_ok());
        failures = if result.is_ok() { 0 } else { failures.saturating_add(1) };
        if let Some(error) = result.err().filter(|_| failures.is_power_of_two()) {
            tracing::error!(%error, "cannot bring the {} up to date; trying again", POLICY.kind);
        }
        tokio::time::sleep(PAUSE).await;
        tokio::time::timeout(if failures == 0 { Duration::MAX } else { RETRY }, changes.next()).await.ok();
    }
}

async fn write(client: &Client, desired: &[(Resource, Value)]) -> Result<(), ApiError> {
    for (resource, object) in desired {
        let api = client.at(*resource, "");
        match api.get(NAME).await? {
            Some(stored) if stored["spec"] == object["spec"] => continue,
            // Replace the whole spec, because a field that another writer added could exempt pods.
            Some(stored) => {
                let mut patch = json!({"spec": object["spec"]});
                null_other_fields(&mut patch["spec"], &stored["spec"]);
                patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
                api.merge(NAME, &patch).await?
            }
            None => {
                let mut object = object.clone();
                object["metadata"]["labels"][MANAGED_BY] = json!(NAME);
                // Unlike POST, an apply can create an object under an RBAC rule that is limited to its name.
                api.apply(NAME, &object).await?
            }
        };
        tracing::info!("wrote the {}", resource.kind);
    }
    Ok(())
}

/// Makes a merge patch remove every field of `stored` that it does not set.
fn null_other_fields(patch: &mut Value, stored: &Value) {
    let Value::Object(patch) = patch else { return };
    for (field, value) in pairs(stored) {
        null_other_fields(patch.entry(field).or_insert(Value::Null), value);
    }
}

/// A binding that came with the plain manifests stays. It does nothing without the policy.
async fn delete_own(client: &Client) -> Result<(), ApiError> {
    for resource in [BINDING, POLICY] {
        let api = client.at(resource, "");
        let is_own = |stored: &Value| resource == POLICY || Object::new(stored).label(MANAGED_BY) == Some(NAME);
        if let Some(stored) = api.get(NAME).await?.filter(is_own) {
            api.delete(NAME, Object::new(&stored).uid()).await?;
            tracing::info!("removed the {}", resource.kind);
        }
    }
    Ok(())
}

/// For `podsmith uninstall`: removes both objects, whoever wrote them. Returns a line for each that existed.
pub async fn remove(client: &Client, dry_run: bool) -> anyhow::Result<Vec<String>> {
    let mut lines = Vec::new();
    for resource in [BINDING, POLICY] {
        let (api, title) = (client.at(resource, ""), resource.describe("", NAME));
        let Some(stored) = api.get(NAME).await.with_context(|| format!("cannot read {title}"))? else { continue };
        if !dry_run {
            api.delete(NAME, Object::new(&stored).uid()).await.with_context(|| format!("cannot remove {title}"))?;
        }
        lines.push(format!("{} {title}.", if dry_run { "Would remove" } else { "Removed" }));
    }
    Ok(lines)
}
