//! Provisions and binds service instances for claims, which are ConfigMaps, and mounts the credentials in pods.
//!
//! A claim holds what its author asks for, and a copy of its status. The real state is in a record in podsmith's own
//! namespace, which is written before each call to a broker. Nothing that an author writes is trusted as state.
//!
//! From the bottom up: `state_machine` picks the next transition, `record` is the stored state, `broker` talks to
//! brokers, `status` and `claim` are the ConfigMap that users see, and `controller` and `mutation` act on them.

mod broker;
mod cache;
mod catalog_command;
mod claim;
mod config;
mod controller;
mod keys;
mod mutation;
mod record;
mod state_machine;
mod status;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use podsmith_api::cluster::sources::NAMESPACES;
use podsmith_api::resources::{CONFIG_MAP, EVENT, POD, SECRET};
use podsmith_api::{Definition, Environment, Interest, Object, Plugin, PodRequest, Refusal, Reply, Result, path};

use broker::Broker;
pub use catalog_command::CatalogCommand;
pub use config::Config;
pub use controller::Reconciler;

/// The plugin.
pub struct Claims {
    /// podsmith's own namespace, which holds the records.
    own_namespace: String,
    namespaces: BTreeSet<String>,
    brokers: BTreeMap<String, Broker>,
    rotation_grace: SignedDuration,
}

impl Definition for Claims {
    const NAME: &'static str = "claims";
    type Config = Config;

    fn new(config: Config, environment: &Environment) -> Result<Self, Refusal> {
        let own_namespace = environment.namespace.clone();
        let namespaces = config.served_namespaces(&own_namespace)?;
        let mut brokers = BTreeMap::new();
        for (name, broker) in config.brokers {
            let url = broker.validate(&namespaces).map_err(|refusal| refusal.under(&path!["brokers", &name]))?;
            brokers.insert(name.clone(), Broker::new(name, url, broker, &own_namespace));
        }
        let rotation_grace = SignedDuration::from_secs(config.rotation_grace_seconds.into());
        Ok(Self { own_namespace, namespaces, brokers, rotation_grace })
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
            .watch_in(&self.own_namespace, &cache::RECORDS)
            .rbac_rule_in(&self.own_namespace, CONFIG_MAP, &["create", "update", "delete"])
            .rbac_rule_in(&self.own_namespace, SECRET, &["get"]);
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

    /// Warns offline of an invalid claim. A cluster accepts any ConfigMap, and shows the error only in the claim's
    /// status.
    fn lint_manifest(&self, manifest: Object<'_>) -> Option<String> {
        let claim = (manifest.json()["kind"] == CONFIG_MAP.kind).then(|| claim::Claim::new(manifest.json().clone()));
        let problem = claim.filter(claim::Claim::is_labelled)?.spec().err()?;
        Some(format!("the claim will fail: {problem}"))
    }
}
