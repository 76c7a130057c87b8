//! Turns an inline FUSE volume into a native sidecar with no privilege, and into the volumes that the node plugin serves.
//!
//! The node plugin and the sidecar's helper are the crate in `program/`. What all three agree on is in `layout/`.

mod config;
mod controller;
mod mutation;
mod profile;

use std::collections::BTreeMap;

use podsmith_api::cluster::limit_ranges::LIMIT_RANGES;
use podsmith_api::cluster::sources::{NAMESPACES, RUNTIME_CLASSES};
use podsmith_api::resources::LIMIT_RANGE;
use podsmith_api::{Definition, Environment, Interest, Plugin, PodRequest, Refusal, Reply, Result, Trigger, path};
use podsmith_fuse_layout::DRIVER;

pub use config::Config;
pub use controller::NodePluginMonitor;
use profile::Profile;

/// The plugin.
pub struct FuseSidecar {
    profiles: BTreeMap<String, Profile>,
}

impl FuseSidecar {
    /// Whether any pod could get a sidecar, and so need the node plugin.
    fn has_profiles(&self) -> bool {
        !self.profiles.is_empty()
    }
}

impl Definition for FuseSidecar {
    const NAME: &'static str = "fuse-sidecar";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Config;

    fn new(config: Config, _: &Environment) -> Result<Self, Refusal> {
        let mut profiles = BTreeMap::new();
        for (name, profile) in config.profiles {
            let profile = Profile::new(profile).map_err(|refusal| refusal.under(&path!["profiles", &name]))?;
            profiles.insert(name, profile);
        }
        Ok(Self { profiles })
    }
}

impl Plugin for FuseSidecar {
    fn interest(&self) -> Interest {
        // The RBAC rule does not depend on the profiles, so that adding the first profile needs no change to the
        // ClusterRole.
        let interest =
            Interest::default().trigger(Trigger::Volume(DRIVER)).rbac_rule(LIMIT_RANGE, &["get", "list", "watch"]);
        if !self.has_profiles() {
            return interest;
        }
        interest.watch(&NAMESPACES).watch(&RUNTIME_CLASSES).watch(&LIMIT_RANGES)
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        mutation::mutate(self, request, reply)
    }

    fn is_outdated(&self, request: &PodRequest<'_>) -> Result<bool> {
        Ok(mutation::has_outdated_sidecar(self, request.pod))
    }
}
