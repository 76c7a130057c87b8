//! Where the API server finds podsmith.

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};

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

    /// The path ends in the webhook's id, so that the server knows which webhook matched.
    pub(super) fn client_config(&self, webhook_id: &str) -> WebhookClientConfig {
        let path = format!("/mutate/{webhook_id}");
        match self.clone() {
            Self::Service { namespace, name } => WebhookClientConfig {
                service: Some(ServiceReference { namespace, name, path: Some(path), port: Some(443) }),
                ..WebhookClientConfig::default()
            },
            Self::Url(url) => WebhookClientConfig {
                url: Some(format!("{}{path}", url.to_string().trim_end_matches('/').trim_end_matches("/mutate"))),
                ..WebhookClientConfig::default()
            },
        }
    }
}
