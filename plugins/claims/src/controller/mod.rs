//! The controller. One reconciliation of a claim makes at most one change at its broker.

mod call;
mod case;
mod deletion;
mod gates;
mod intake;
mod pursuit;
mod records;
mod report;
mod secrets;
mod show;

use std::sync::Arc;

use podsmith_api::Cluster;
use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_control::{Action, ApiError, Change, Context, Controller, Error, Finding, ReconcileKey, async_trait};

use crate::Claims;
use crate::cache::{CLAIMS, GATED, RECORDS, SECRETS};
use crate::claim::Status;
use case::Case;

const CLAIM: &str = "Claim";
/// A claim that has to be let go at once, even while its [`CLAIM`] item waits for a broker.
const RELEASE: &str = "Release";
const POD: &str = "Pod";

/// Takes claims to their brokers, and lifts the gates of pods whose claims are bound.
pub struct Reconciler {
    plugin: Arc<Claims>,
}

impl Reconciler {
    /// For the plugin's namespaces and brokers.
    pub fn new(plugin: Arc<Claims>) -> Self {
        Self { plugin }
    }
}

#[async_trait]
impl Controller for Reconciler {
    fn map_event(&self, change: &Change, cluster: Cluster<'_>) -> Vec<ReconcileKey> {
        // With no namespace of its own, an item still runs after the claim's namespace is gone.
        let item = |kind, namespace: &str, claim: &str| ReconcileKey::new(kind, "", format!("{namespace}/{claim}"));
        let namespace = change.namespace.as_str();
        let mut items = Vec::new();
        items.extend(change.of(&RECORDS).iter().flatten().map(|it| item(CLAIM, &it.namespace, &it.claim)));
        items.extend(change.of(&GATED)[1].iter().map(|pod| ReconcileKey::new(POD, namespace, &pod.name)));

        let (claims, secrets) = (change.of(&CLAIMS), change.of(&SECRETS));
        let touched = claims.iter().flatten().map(|_| &change.name).chain(secrets.iter().flatten().map(|it| &it.claim));
        for claim in touched {
            items.push(item(CLAIM, namespace, claim));
            let pods = cluster.indexed(&GATED, namespace, claim).unwrap_or_default();
            items.extend(pods.iter().map(|pod| ReconcileKey::new(POD, namespace, &pod.name)));
        }
        if let [_, Some(claim)] = claims
            && (claim.is_abandoned || cluster.peek(&NAMESPACES, "", namespace).is_some_and(|it| it.is_deleting))
        {
            items.push(item(RELEASE, namespace, &change.name));
        }
        items
    }

    async fn reconcile(&self, item: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let Some((namespace, claim)) = item.name.split_once('/') else {
            return gates::reconcile(context, &item.namespace, &item.name).await.map(|()| Action::AwaitChange);
        };
        let mut case = Case::open(&self.plugin, context, namespace, claim).await?;
        if item.kind == RELEASE { case.release().await.map(|()| Action::AwaitChange) } else { case.reconcile().await }
    }

    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        report::inspect(&self.plugin, context.client()).await
    }

    async fn release(&self, context: &Context, _dry_run: bool) -> Result<Vec<String>, Error> {
        report::list_instances(&self.plugin, context.client()).await
    }
}

/// Why a claim gets no further.
enum Stop {
    /// Its author has to edit it. The text starts with the key.
    Mistake(String),
    /// Something outside the claim is in the way. It shows this status, and is looked at again.
    Obstacle(Status, String),
    Error(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Error(error.into())
    }
}

fn sooner(one: Action, other: Action) -> Action {
    match (one, other) {
        (Action::Requeue(one), Action::Requeue(other)) => Action::Requeue(one.min(other)),
        (Action::AwaitChange, next) | (next, Action::AwaitChange) => next,
    }
}
