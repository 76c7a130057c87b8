//! The MutatingWebhookConfiguration: derived from the enabled plugins, and kept so in the cluster.

mod conditions;
mod entries;
mod merge;
mod regions;
mod required;
mod writer;

use podsmith_api::Resource;
use podsmith_api::cluster::resources::MUTATING_WEBHOOK_CONFIGURATION;
use serde_json::{Value, json};

use entries::entries_with;
pub use entries::{Entry, entries, rule, scope};
pub use merge::list;
pub use required::{RequiredNames, follow_required_names, required_names};
pub use writer::{Registrar, published_bundle};

use crate::config::Config;

pub const REGISTRATION: Resource = MUTATING_WEBHOOK_CONFIGURATION;
/// The name of the registration, and by default of the Service.
pub const NAME: &str = podsmith_control::REGISTRATION_NAME;

/// How the API server reaches podsmith.
#[derive(Debug, Clone)]
pub enum Address {
    /// Through port 443 of a Service.
    Service {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
    },
    /// At `https://host:port`, perhaps with a path ahead of `/mutate`.
    Url(http::Uri),
}

impl Address {
    /// The names that the serving certificate needs.
    pub fn hosts(&self) -> Vec<String> {
        match self {
            Self::Service { namespace, name } => vec![format!("{name}.{namespace}.svc")],
            Self::Url(url) => url.host().into_iter().map(str::to_owned).collect(),
        }
    }

    fn client_config(&self, entry: &Entry) -> Value {
        let path = format!("/mutate/{}", entry.id);
        match self {
            Self::Service { namespace, name } => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": 443}})
            }
            Self::Url(url) => {
                let url = url.to_string();
                json!({"url": format!("{}{path}", url.trim_end_matches('/').trim_end_matches("/mutate"))})
            }
        }
    }
}

/// The registration that a config implies, without `caBundle`.
pub fn desired(config: &Config, address: &Address) -> Value {
    desired_with(config, &RequiredNames::new(), address)
}

/// As [`desired`], in a cluster whose workloads need these objects to fail closed.
fn desired_with(config: &Config, required: &RequiredNames, address: &Address) -> Value {
    let webhooks: Vec<_> =
        entries_with(config, required).iter().map(|entry| entry.webhook(address.client_config(entry))).collect();
    json!({
        "apiVersion": REGISTRATION.api_version(),
        "kind": REGISTRATION.kind,
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/name": NAME}},
        "webhooks": webhooks,
    })
}
