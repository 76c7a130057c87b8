//! Another project's mutating webhook, which the API server calls after podsmith.

use base64::prelude::{BASE64_STANDARD, Engine};
use podsmith_testbed::Api;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::bed::REGISTRATION;

/// Registrations are called in order of name.
const NAME: &str = "zz-later";

pub struct LaterWebhook {
    api: Api,
    _runtime: Runtime,
}

impl LaterWebhook {
    /// Applies a JSON patch to every pod, and again after podsmith is called a second time.
    pub fn start(api: &Api, patch: Value) -> Self {
        let patch = BASE64_STANDARD.encode(patch.to_string());
        let (runtime, client) =
            crate::webhook::start(json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}));
        let webhook = json!({
            "name": "later.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded",
            "clientConfig": client,
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        });
        let version = "admissionregistration.k8s.io/v1";
        api.create(
            &json!({"apiVersion": version, "kind": REGISTRATION, "metadata": {"name": NAME}, "webhooks": [webhook]}),
        );
        Self { api: api.clone(), _runtime: runtime }
    }

    pub fn stop(self) {
        self.api.delete(REGISTRATION, NAME);
    }
}
