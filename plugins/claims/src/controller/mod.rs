//! The controller. One reconciliation of a claim makes at most one change at its broker.

mod advance;
mod call;
mod context;
mod deletion;
mod error;
mod gates;
mod plan_lookup;
mod provision;
mod reconcile;
mod report;
mod secrets;
mod status;
mod store;

use std::sync::Arc;

use podsmith_api::Cluster;
use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_control::{Action, Change, Context, Controller, Error, Finding, ReconcileKey, async_trait};

use crate::Claims;
use crate::cache::{CLAIMS, GATED, RECORDS, SECRETS};
use context::ClaimContext;

const CLAIM: &str = "Claim";
/// The key kind for removing a finalizer at once, even while the claim's [`CLAIM`] key waits for a broker.
const RELEASE: &str = "Release";
const POD: &str = "Pod";

/// Reconciles claims with their brokers, and removes the gates of pods whose claims are bound.
pub struct Reconciler {
    plugin: Arc<Claims>,
}

impl Reconciler {
    /// Creates the controller for the plugin's namespaces and brokers.
    pub fn new(plugin: Arc<Claims>) -> Self {
        Self { plugin }
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        // The key has no namespace, so that it is still reconciled after the claim's namespace is deleted.
        let claim_key =
            |kind, namespace: &str, claim: &str| ReconcileKey::new(kind, "", format!("{namespace}/{claim}"));
        let namespace = change.namespace.as_str();
        let mut keys = Vec::new();
        keys.extend(change.of(&RECORDS).iter().flatten().map(|it| claim_key(CLAIM, &it.namespace, &it.claim)));
        keys.extend(change.of(&GATED)[1].iter().map(|pod| ReconcileKey::new(POD, namespace, &pod.name)));

        let (claims, secrets) = (change.of(&CLAIMS), change.of(&SECRETS));
        let touched = claims.iter().flatten().map(|_| &change.name).chain(secrets.iter().flatten().map(|it| &it.claim));
        for claim in touched {
            keys.push(claim_key(CLAIM, namespace, claim));
            let pods = cluster.indexed(&GATED, namespace, claim).unwrap_or_default();
            keys.extend(pods.iter().map(|pod| ReconcileKey::new(POD, namespace, &pod.name)));
        }
        if let [_, Some(claim)] = claims
            && (claim.is_abandoned || cluster.peek(&NAMESPACES, "", namespace).is_some_and(|it| it.is_deleting))
        {
            keys.push(claim_key(RELEASE, namespace, &change.name));
        }
        keys
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let Some((namespace, name)) = key.name.split_once('/') else {
            return gates::reconcile(context, &key.namespace, &key.name).await.map(|()| Action::AwaitChange);
        };
        let mut claim = ClaimContext::load(&self.plugin, context, namespace, name).await?;
        if key.kind == RELEASE {
            claim.release_finalizer().await.map(|()| Action::AwaitChange)
        } else {
            claim.reconcile().await
        }
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        report::inspect(&self.plugin, context.client()).await
    }

    async fn release(&self, context: &Context, _dry_run: bool) -> Result<Vec<String>, Error> {
        report::list_instances(&self.plugin, context.client()).await
    }
}

fn earliest(one: Action, other: Action) -> Action {
    match (one, other) {
        (Action::Requeue(one), Action::Requeue(other)) => Action::Requeue(one.min(other)),
        (Action::AwaitChange, next) | (next, Action::AwaitChange) => next,
    }
}
