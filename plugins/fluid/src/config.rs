//! The plugin's section of the config.

use schemars::JsonSchema;
use serde::Deserialize;

/// Replaces Fluid's pod webhook.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// How a serverless pod gets its fuse container.
    pub(crate) sidecar_mode: FluidSidecarMode,
    /// The file prefetcher's image, unless a pod names its own.
    pub(crate) prefetcher_image: String,
    /// The text of `pluginsProfile` in Fluid's ConfigMap `webhook-plugins`. The default is the profile in Fluid's
    /// chart.
    pub(crate) plugins_profile: String,
    /// Copies the fuse DaemonSet's `imagePullSecrets` to pods that get a fuse sidecar. If it is off, pods keep only
    /// their own, as with Fluid, and a warning names the missing ones.
    pub(crate) copy_image_pull_secrets: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FluidSidecarMode {
    /// As an ordinary container, ahead of the others.
    Legacy,
    /// As an init container that keeps running.
    NativeSidecar,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            sidecar_mode: FluidSidecarMode::Legacy,
            prefetcher_image: "fluidcloudnative/fluid-file-prefetcher:v0.1.0".into(),
            plugins_profile: include_str!("default-profile.yaml").into(),
            copy_image_pull_secrets: false,
        }
    }
}
