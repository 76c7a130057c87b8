//! The plugin's section of the config.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use podsmith_api::{Refusal, names, path};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

/// Provisions and binds service instances for claims, which are ConfigMaps.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// The namespaces in which podsmith handles claims. The plugin needs RBAC rights in these and in podsmith's own.
    #[serde(default)]
    namespaces: Vec<String>,
    /// The brokers, by name. A claim selects one with its key `broker`.
    #[serde(default)]
    pub(crate) brokers: BTreeMap<String, ClaimBroker>,
    /// How long the old credentials keep working after a rotation.
    #[serde(default = "seconds::<600>")]
    pub(crate) rotation_grace_seconds: u32,
}

/// A server of the Open Service Broker API.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ClaimBroker {
    /// The broker's URL, without `/v2`.
    pub url: String,
    /// A Secret in podsmith's namespace, with `username` and `password`, or `token`.
    pub credentials_secret: Option<String>,
    /// A Secret in podsmith's namespace whose `ca.crt` is trusted instead of the system's CAs.
    pub ca_secret: Option<String>,
    /// The namespaces that may use this broker. By default, all of `plugins.claims.namespaces`.
    pub namespaces: Option<Vec<String>>,
    /// The plans that claims may use: `plan`, `service/plan` or `service/*`, each by name or id. By default, all.
    pub plans: Option<Vec<String>>,
    /// How long one call may take.
    #[serde(default = "nonzero_seconds::<60>")]
    pub timeout_seconds: NonZeroU32,
    /// How long an asynchronous operation may take, unless its plan allows less.
    #[serde(default = "nonzero_seconds::<3600>")]
    pub max_polling_seconds: NonZeroU32,
}

fn seconds<const N: u32>() -> u32 {
    N
}

fn nonzero_seconds<const N: u32>() -> NonZeroU32 {
    NonZeroU32::new(N).unwrap_or(NonZeroU32::MIN)
}

impl Config {
    /// Validates `namespaces`, and returns them.
    pub(crate) fn served_namespaces(&self, own_namespace: &str) -> Result<BTreeSet<String>, Refusal> {
        for (index, namespace) in self.namespaces.iter().enumerate() {
            let refuse = |problem, fix| Err(Refusal::new(path!["namespaces", index], problem, fix));
            if !names::is_dns_label(namespace) {
                return refuse(
                    format!("{namespace:?} is not a namespace's name"),
                    "list each namespace by name; patterns are not supported",
                );
            }
            if namespace == own_namespace || namespace == "kube-system" {
                return refuse(format!("podsmith never acts in {namespace}"), "remove it");
            }
        }
        Ok(self.namespaces.iter().cloned().collect())
    }
}

impl ClaimBroker {
    /// Validates the broker's settings, and returns its parsed URL.
    pub fn validate(&self, served: &BTreeSet<String>) -> Result<Url, Refusal> {
        for (key, secret) in [("credentialsSecret", &self.credentials_secret), ("caSecret", &self.ca_secret)] {
            if secret.as_ref().is_some_and(|name| !names::is_dns_subdomain(name)) {
                return Err(Refusal::new(path![key], "not a Secret's name", "name one in podsmith's namespace"));
            }
        }
        if let Some((index, name)) = self.namespaces.iter().flatten().enumerate().find(|it| !served.contains(it.1)) {
            let fix = "add it to plugins.claims.namespaces";
            return Err(Refusal::new(path!["namespaces", index], format!("{name:?} is not served by the plugin"), fix));
        }
        // Errors never quote the URL, since it may hold a password.
        let refuse = |problem, fix| Refusal::new(path!["url"], problem, fix);
        let url = Url::parse(&self.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| refuse("not an HTTP address", "write it like https://broker.example"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse("holds credentials", "put them in a Secret, and name it in credentialsSecret"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("has a query or a fragment", "remove it"));
        }
        if self.ca_secret.is_some() && url.scheme() == "http" {
            return Err(refuse("is not https, so caSecret would have no effect", "use https, or remove caSecret"));
        }
        Ok(url)
    }
}
