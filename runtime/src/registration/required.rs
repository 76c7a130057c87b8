//! The objects that fail closed by their names, such as a StatefulSet's claims that an instance template overrides.
//!
//! Such a claim shows no sign of asking, and podsmith may not add one to the claim template, which cannot change. But its
//! storage class is for ever, so the registration names it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::{Resource, Workload};
use podsmith_control::{Caches as _, Change};
use tokio::sync::watch;

use crate::cache::Caches;
use podsmith_engine::admission::Chain;

/// By kind, each as `namespace/start` for the objects named `start-<ordinal>`.
pub type RequiredNames = BTreeMap<Resource, BTreeSet<String>>;

/// The names that the cached workloads need.
pub fn required_names(chain: &Chain, cached: &[Change]) -> RequiredNames {
    let mut names = RequiredNames::new();
    for workload in cached.iter().flat_map(|change| WORKLOADS.iter().filter_map(|source| change.of(source)[1].clone()))
    {
        for (resource, start) in chain.required_objects(&workload) {
            names.entry(resource).or_default().insert(format!("{}/{start}", workload.namespace()));
        }
    }
    names
}

/// Publishes the names once the caches are filled, and whenever they change.
pub async fn follow_required_names(
    caches: Caches,
    mut chains: watch::Receiver<Arc<Chain>>,
    published: watch::Sender<Option<RequiredNames>>,
) -> anyhow::Result<()> {
    loop {
        let chain = chains.borrow_and_update().clone();
        caches.settled().await;
        let mut changes = caches.subscribe();
        let names = Some(required_names(&chain, &caches.replay()));
        published.send_if_modified(|before| std::mem::replace(before, names.clone()) != names);

        let required =
            |workload: Option<Arc<Workload>>| workload.map(|it| chain.required_objects(&it)).unwrap_or_default();
        let matters = |change: &Change| {
            WORKLOADS.iter().map(|source| change.of(source).map(required)).any(|[old, new]| old != new)
        };
        tokio::select! {
            changed = chains.changed() => changed?,
            () = async { while changes.recv().await.is_ok_and(|change| !matters(&change)) {} } => {}
        }
    }
}
