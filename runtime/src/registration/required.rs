//! The objects that fail closed by their names, such as a StatefulSet's claims that an instance template overrides.
//!
//! Such a claim has no podsmith key, and podsmith cannot add one because claim templates are immutable. Its storage
//! class is immutable too, so it must not be created while podsmith is down. The registration therefore lists it by
//! name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsmith_api::cluster::sources::WORKLOADS;
use podsmith_api::{Resource, Workload};
use podsmith_control::{Caches as _, Change};
use podsmith_engine::admission::Chain;
use tokio::sync::watch;

use crate::cache::Caches;

/// By kind, each as `namespace/prefix` for the objects named `prefix-<ordinal>`.
pub type RequiredNames = BTreeMap<Resource, BTreeSet<String>>;

/// The names that the cached workloads need.
pub fn required_names(chain: &Chain, workloads: impl IntoIterator<Item = Arc<Workload>>) -> RequiredNames {
    let mut names = RequiredNames::new();
    for workload in workloads {
        for (resource, prefix) in chain.required_objects(&workload) {
            names.entry(resource).or_default().insert(format!("{}/{prefix}", workload.namespace()));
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
        caches.wait_for_sync().await;
        let mut changes = caches.subscribe();
        let names = Some(required_names(&chain, (&caches as &dyn podsmith_control::Caches).workloads()));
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
