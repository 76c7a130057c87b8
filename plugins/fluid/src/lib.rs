//! Stands in for Fluid's pod webhook.
//!
//! Admission resolves a pod's claims to datasets, and runs the list of Fluid's plugins (here: steps) that the profile
//! gives for such a pod. The controller makes the ConfigMaps that hold the check scripts.

mod admission;
mod cache;
mod config;
mod controller;
mod keys;
mod profile;
mod scripts;
mod steps;

use podsmith_api::resources::{CONFIG_MAP, EVENT};
use podsmith_api::{Definition, Environment, Interest, Plugin, PodRequest, Refusal, Reply, Result, Trigger, path};

pub use config::Config;
pub use controller::Reconciler;
use profile::Profile;

/// Where Fluid's own registration sends its reviews.
const ROUTE: &str = "/mutate-fluid-io-v1alpha1-schedulepod";

/// The plugin.
pub struct Fluid {
    config: Config,
    profile: Profile,
}

impl Definition for Fluid {
    const NAME: &'static str = "fluid";
    type Config = Config;

    fn new(config: Config, _: &Environment) -> Result<Self, Refusal> {
        if config.prefetcher_image.trim().is_empty() {
            return Err(Refusal::new(path!["prefetcherImage"], "is empty", "name an image, or remove the key"));
        }
        let profile = Profile::parse(&config.plugins_profile).map_err(profile::within(path!["pluginsProfile"]))?;
        Ok(Self { config, profile })
    }
}

impl Plugin for Fluid {
    fn interest(&self) -> Interest {
        let asks = [keys::SERVERLESS, keys::OBSOLETE_SERVERLESS, keys::SERVERFUL];
        let interest = asks.iter().fold(Interest::default(), |all, key| all.trigger(Trigger::Label(key.name, "true")));
        cache::watch(interest)
            .keys([keys::SCRIPT])
            .rbac_rule(CONFIG_MAP, &["create", "patch"])
            .rbac_rule(EVENT, &["create", "get", "patch"])
            .route(ROUTE)
            .omit_from_mutated_by()
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::mutate_pod(self, request, reply)
    }
}
