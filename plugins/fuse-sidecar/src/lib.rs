//! Turns an inline FUSE volume into a native sidecar.
//!
//! A pod gets three kinds of init container, all run by the [`helper`]:
//!
//! 1. `podsmith-install-…` copies the helper to where the daemon's image can run it.
//! 2. `podsmith-fuse-<volume>`, the only privileged one, runs the daemon and restarts it.
//! 3. `podsmith-await-…` makes the kubelet answer for unmounting, then waits until the mounts are live.

mod config;
mod expansion;
pub mod helper;
mod layout;
mod mutation;
mod profile;

use std::collections::BTreeMap;

use podsmith_api::cluster::sources::{NAMESPACES, RUNTIME_CLASSES};
use podsmith_api::{Ask, Definition, Environment, Interest, Plugin, PodRequest, Refusal, Reply, Result, path};

pub use config::Config;
use profile::{Profile, Resources};

/// The CSI driver name by which a volume asks. No such driver exists, so without podsmith the pod does not start.
pub const DRIVER: &str = "fuse.podsmith.dev";

/// The plugin.
pub struct FuseSidecar {
    profiles: BTreeMap<String, Profile>,
    helper: mutation::Helper,
}

impl Definition for FuseSidecar {
    const NAME: &'static str = "fuse-sidecar";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Config;

    fn new(config: Config, environment: &Environment) -> Result<Self, Refusal> {
        if config.helper_image.as_deref().is_some_and(|image| image.trim().is_empty()) {
            return Err(Refusal::new(path!["helperImage"], "is empty", "remove it to use podsmith's own image"));
        }
        let mut profiles = BTreeMap::new();
        for (name, profile) in config.profiles {
            let profile = Profile::new(profile).map_err(|refusal| refusal.under(&path!["profiles", &name]))?;
            profiles.insert(name, profile);
        }
        let helper_resources = config.helper_resources.as_ref().map(Resources::new).transpose();
        let helper_resources = helper_resources.map_err(|refusal| refusal.under(&path!["helperResources"]))?;
        let helper_image = config.helper_image.as_ref().unwrap_or(&environment.image);
        Ok(Self { profiles, helper: mutation::Helper::new(helper_image, helper_resources.as_ref()) })
    }
}

impl Plugin for FuseSidecar {
    fn interest(&self) -> Interest {
        let interest = Interest::default().ask(Ask::Volume(DRIVER));
        // Without a profile no pod gets as far as the warnings that read these.
        if self.profiles.is_empty() { interest } else { interest.watch(&NAMESPACES).watch(&RUNTIME_CLASSES) }
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        mutation::mutate(self, request, reply)
    }
}
