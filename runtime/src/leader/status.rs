//! The leader's status, which it keeps in an annotation of the Lease for `podsmith status` to read.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use serde::{Deserialize, Serialize};

const ANNOTATION: &str = "podsmith.dev/report";

/// The leader's report on itself.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LeaderStatus {
    /// Its version.
    pub version: String,
    /// Its image.
    pub image: String,
    /// Whether it passes its readiness probe.
    pub ready: bool,
    /// Whether its last write of the registration failed.
    pub registration_failing: bool,
    /// Whether the last edit of the config was rejected.
    pub config_rejected: bool,
    /// When its serving certificate expires.
    pub certificate_expiry: Option<jiff::Timestamp>,
    /// By plugin, the permissions that it lacks.
    pub blocked: BTreeMap<String, String>,
    /// By plugin, the permissions that it lacks in users' namespaces. It still runs in the others.
    pub lacking_in_namespaces: BTreeMap<String, String>,
    /// The user that it acts as. It is empty until a permission is missing.
    pub user: String,
    /// A message for each of the first few objects on which a plugin panics.
    pub panics: Vec<String>,
    /// How many more there are.
    pub more_panics: usize,
}

impl LeaderStatus {
    pub(super) fn read(lease: &Lease) -> Self {
        let text = lease.metadata.annotations.as_ref().and_then(|annotations| annotations.get(ANNOTATION));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub(super) fn write(&self, lease: &mut Lease) {
        let annotations = lease.metadata.annotations.get_or_insert_default();
        annotations.insert(ANNOTATION.to_owned(), serde_json::json!(self).to_string());
    }
}
