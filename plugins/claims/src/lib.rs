//! Has service brokers provision and bind what ConfigMaps claim, and mounts the credentials in pods.
//!
//! A claim says what its author wants, and shows what has happened. What podsmith knows is in a record in its own
//! namespace, written before each call to a broker, so nothing that an author writes is ever taken as proof.

mod broker;
mod cache;
mod claim;
mod config;
mod controller;
mod keys;
mod machine;
mod mutation;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::cluster::resources::{CONFIG_MAP, EVENT, POD, SECRET};
use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_api::{Definition, Environment, Interest, Plugin, PodRequest, Refusal, Reply, Result};

pub use broker::{Broker, CatalogError, Plan, Service};
pub use config::Config;
pub use controller::Reconciler;

/// The plugin.
pub struct Claims {
    /// podsmith's own namespace, which holds the records.
    home: String,
    namespaces: BTreeSet<String>,
    brokers: BTreeMap<String, Broker>,
    rotation_grace: jiff::SignedDuration,
}

impl Claims {
    /// The brokers of the config, by name.
    pub fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers.values()
    }
}

impl Definition for Claims {
    const NAME: &'static str = "claims";
    type Config = Config;

    fn new(config: Config, environment: &Environment) -> Result<Self, Refusal> {
        config.resolve(&environment.namespace)
    }
}

impl Plugin for Claims {
    fn interest(&self) -> Interest {
        let own = Interest::default()
            .keys(keys::ON_PODS)
            .gate(keys::GATE, keys::AWAITS_CLAIMS)
            .finalizer(keys::FINALIZER, CONFIG_MAP, claim::SELECTOR, "claim")
            .served_namespaces(self.namespaces.iter().cloned())
            .watch(&NAMESPACES)
            .watch_in(&self.home, &cache::RECORDS)
            .right_in(&self.home, CONFIG_MAP, &["create", "update", "delete"])
            .right_in(&self.home, SECRET, &["get"]);
        self.namespaces.iter().fold(own, |interest, namespace| {
            interest
                .watch_in(namespace, &cache::CLAIMS)
                .watch_in(namespace, &cache::SECRETS)
                .watch_in(namespace, &cache::GATED)
                .right_in(namespace, CONFIG_MAP, &["patch"])
                .right_in(namespace, SECRET, &["create", "update", "delete"])
                .right_in(namespace, POD, &["patch"])
                .right_in(namespace, EVENT, &["create", "get", "patch"])
        })
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        mutation::mutate_pod(&self.namespaces, request, reply)
    }
}

/// Whether an object is a ConfigMap that is labelled as a claim.
pub fn is_claim(object: &serde_json::Value) -> bool {
    object["kind"] == CONFIG_MAP.kind && claim::Claim::new(object.clone()).is_labelled()
}

/// Checks a claim's ConfigMap as the controller does, apart from what only a broker knows.
///
/// # Errors
/// The first mistake, which starts with its key.
pub fn check_claim(config_map: &serde_json::Value) -> std::result::Result<(), String> {
    claim::Claim::new(config_map.clone()).wish().map(drop)
}
