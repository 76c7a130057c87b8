//! A broker's catalog of services and plans.

use podsmith_control::Client;
use serde::Deserialize;

use super::{Broker, Outcome, Request};

/// A service in a catalog.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Service {
    /// What a claim gives as `service-id`.
    pub id: String,
    /// What a claim gives as `service-name`.
    pub name: String,
    /// Its plans.
    pub plans: Vec<Plan>,
    bindable: Option<bool>,
    pub(crate) bindings_retrievable: Option<bool>,
}

/// A plan of a service.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// What a claim gives as `plan-id`.
    pub id: String,
    /// What a claim gives as `plan-name`.
    pub name: String,
    /// The broker's description of the plan.
    pub description: Option<String>,
    /// Whether the plan is free. Absent means yes.
    pub free: Option<bool>,
    bindable: Option<bool>,
    pub(crate) binding_rotatable: Option<bool>,
    pub(crate) maximum_polling_duration: Option<u32>,
}

/// Why a catalog could not be read.
#[derive(Debug, Clone)]
pub struct CatalogError {
    description: String,
    /// Whether retrying is pointless until someone fixes the broker or the config.
    pub(crate) is_permanent: bool,
}

impl std::fmt::Display for CatalogError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot read the catalog: {}", self.description)
    }
}

impl Service {
    /// Whether instances of one of its plans can be bound.
    pub fn is_bindable(&self, plan: &Plan) -> bool {
        plan.bindable.or(self.bindable).unwrap_or(true)
    }
}

impl Broker {
    /// Fetches the broker's catalog. `cluster` is used to read the broker's credentials.
    pub async fn catalog(&self, cluster: &Client) -> Result<Vec<Service>, CatalogError> {
        #[derive(Deserialize)]
        struct Catalog {
            services: Vec<Service>,
        }
        let response = self.call(cluster, &Request::catalog()).await;
        if response.outcome != Outcome::Http(200) {
            let is_permanent = !response.is_transient()
                || matches!(response.outcome, Outcome::Misconfigured | Outcome::Http(401 | 403));
            return Err(CatalogError { description: response.description, is_permanent });
        }
        serde_json::from_slice(&response.bytes).map(|catalog: Catalog| catalog.services).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            CatalogError {
                description: format!("the response of the broker {} is malformed at {place}", self.name),
                is_permanent: true,
            }
        })
    }

    /// Whether the config lets claims order a plan.
    pub fn allows(&self, service: &Service, plan: &Plan) -> bool {
        let is = |text: &str, id: &str, name: &str| ["*", id, name].contains(&text);
        let covers = |entry: &String| {
            is(entry, &plan.id, &plan.name)
                || entry
                    .split_once('/')
                    .is_some_and(|(a, b)| is(a, &service.id, &service.name) && is(b, &plan.id, &plan.name))
        };
        self.config.plans.as_ref().is_none_or(|entries| entries.iter().any(covers))
    }
}
