//! Replaces Fluid's pod webhook.
//!
//! `mutation` resolves a pod's claims to datasets (`lookup`), and runs the `fluid_plugins` that the `profile` lists for
//! that kind of pod. They change the pod through `editor` and `affinity`. The `controller` creates the ConfigMaps that
//! hold the mount check `scripts`.

mod affinity;
mod cache;
mod config;
mod controller;
mod editor;
mod error;
mod fluid_plugins;
mod keys;
mod lookup;
mod mutation;
mod profile;
mod scripts;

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
        let profile =
            Profile::parse(&config.plugins_profile).map_err(profile::in_embedded_yaml(path!["pluginsProfile"]))?;
        Ok(Self { config, profile })
    }
}

impl Plugin for Fluid {
    fn interest(&self) -> Interest {
        let triggers = [keys::SERVERLESS, keys::OBSOLETE_SERVERLESS, keys::SERVERFUL];
        let interest =
            triggers.iter().fold(Interest::default(), |all, key| all.trigger(Trigger::Label(key.name, "true")));
        cache::watch(interest)
            .keys([keys::SCRIPT])
            .rbac_rule(CONFIG_MAP, &["create", "patch"])
            .rbac_rule(EVENT, &["create", "get", "patch"])
            .route(ROUTE)
            .omit_from_mutated_by()
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        mutation::mutate_pod(self, request, reply)
    }
}
