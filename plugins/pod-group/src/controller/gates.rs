//! Removes the scheduling gate from pods.

use std::sync::Arc;

use futures::{StreamExt, stream};
use podsmith_api::Key;
use podsmith_api::resources::POD;
use podsmith_control::{ApiError, Context, ReconcileKey};
use serde_json::{Value, json};

use super::state::GangState;
use crate::gang::Scope;
use crate::keys::{AWAITS_GROUP, GATE};
use crate::member::Member;

const CONCURRENT_PATCHES: usize = 32;

/// Leaves the pods' other gates alone. `keys` are removed too, unless the user named the group.
pub async fn remove(
    pods: &[Arc<Member>],
    keys: &[Key],
    key: &ReconcileKey,
    context: &Context,
    state: &mut GangState,
) -> Result<(), ApiError> {
    let patch = |pod: &Member| {
        let mut patch = json!({
            "metadata": {"uid": pod.uid, "labels": {AWAITS_GROUP.name: null}},
            "spec": {"schedulingGates": [{"$patch": "delete", "name": GATE}]},
        });
        for key in keys.iter().filter(|_| pod.scope != Scope::Named) {
            patch["metadata"][key.place.map()][key.name] = Value::Null;
        }
        patch
    };
    let mut outcome = Ok(());
    for (pod, result) in patch_all(pods, patch, key, context).await {
        match result {
            Err(error) if !error.is_not_found() => outcome = Err(error),
            _ => _ = state.released.insert(pod.uid.clone()),
        }
    }
    outcome
}

/// Sends each pod a strategic merge patch, several at a time.
pub async fn patch_all(
    pods: &[Arc<Member>],
    patch: impl Fn(&Member) -> Value + Sync,
    key: &ReconcileKey,
    context: &Context,
) -> Vec<(Arc<Member>, Result<(), ApiError>)> {
    let (api, patch) = (context.client().at(POD, &key.namespace), &patch);
    let send = |pod: Arc<Member>| async move {
        let result = api.strategic_merge(&pod.name, &patch(&pod)).await;
        (pod, result.map(drop))
    };
    stream::iter(pods.to_owned()).map(send).buffer_unordered(CONCURRENT_PATCHES).collect().await
}
