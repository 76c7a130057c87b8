//! Has service brokers provision and bind what ConfigMaps claim, and mounts the credentials in pods.
//!
//! A claim says what its author wants, and shows what has happened. What podsmith knows is in a record in its own
//! namespace, written before each call to a broker, so nothing that an author writes is ever taken as proof.

mod broker;
mod cache;
mod catalog_command;
mod claim;
mod config;
mod controller;
mod keys;
mod machine;
mod mutation;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_api::resources::{CONFIG_MAP, EVENT, POD, SECRET};
use podsmith_api::{Definition, Environment, Interest, Object, Plugin, PodRequest, Refusal, Reply, Result};

use broker::Broker;
pub use catalog_command::CatalogCommand;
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
            .rbac_rule_in(&self.home, CONFIG_MAP, &["create", "update", "delete"])
            .rbac_rule_in(&self.home, SECRET, &["get"]);
        self.namespaces.iter().fold(own, |interest, namespace| {
            interest
                .watch_in(namespace, &cache::CLAIMS)
                .watch_in(namespace, &cache::SECRETS)
                .watch_in(namespace, &cache::GATED)
                .rbac_rule_in(namespace, CONFIG_MAP, &["patch"])
                .rbac_rule_in(namespace, SECRET, &["create", "update", "delete"])
                .rbac_rule_in(namespace, POD, &["patch"])
                .rbac_rule_in(namespace, EVENT, &["create", "get", "patch"])
        })
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        mutation::mutate_pod(&self.namespaces, request, reply)
    }

    /// A cluster stores any claim, and shows a mistake only in its status.
    fn lint_manifest(&self, manifest: Object<'_>) -> Option<String> {
        let claim = (manifest.json()["kind"] == CONFIG_MAP.kind).then(|| claim::Claim::new(manifest.json().clone()));
        let mistake = claim.filter(claim::Claim::is_labelled)?.wish().err()?;
        Some(format!("the claim will fail: {mistake}"))
    }
}
