//! The part of the config's format that is not a plugin's own.

use std::collections::BTreeMap;

use podsmith_api::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::owners::OwnerConfig;

/// podsmith's config. What it does not name keeps its default.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(title = "podsmith config")]
pub(super) struct File {
    /// The format's version.
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    /// Says what the file is.
    #[serde(rename = "kind")]
    _kind: Kind,
    /// The namespaces in which podsmith acts. It never acts in its own namespace or in kube-system.
    pub namespace_selector: LabelSelector,
    /// The MutatingWebhookConfiguration named podsmith.
    pub registration: Registration,
    /// More custom kinds that own pods, beside JobSet, LeaderWorkerSet and Kubeflow's jobs. podsmith's labels and
    /// annotations then work on their objects.
    pub owners: Vec<OwnerConfig>,
    /// Each plugin's section, by name.
    pub plugins: BTreeMap<String, Option<Map<String, Value>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
enum ApiVersion {
    #[default]
    #[serde(rename = "podsmith.dev/v1")]
    V1,
}

#[derive(Default, Deserialize, JsonSchema)]
enum Kind {
    #[default]
    Config,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Registration {
    /// Whether podsmith writes its registration and its ValidatingAdmissionPolicy. With false, it only fills in
    /// caBundle.
    pub managed: bool,
}

impl Default for Registration {
    fn default() -> Self {
        Self { managed: true }
    }
}

/// The keys that every plugin's section has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct CommonKeys {
    /// Whether the plugin runs.
    #[schemars(with = "bool")]
    pub enabled: Option<bool>,
    /// Whether the plugin changes objects, or only warns.
    pub mode: Mode,
}

impl CommonKeys {
    pub const KEYS: [&str; 2] = ["enabled", "mode"];
}

/// Whether a plugin changes objects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It patches and refuses.
    #[default]
    Enforce,
    /// It only warns about what it would do. Its webhooks have failurePolicy Ignore, and its controller does not run.
    Audit,
}
