//! Finds the broker, service and plan that a claim names, in the brokers' catalogs.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use podsmith_api::closest_match;

use super::context::ClaimContext;
use super::error::ClaimError;
use crate::broker::{Broker, Plan, Service};
use crate::claim::{CatalogRef, ClaimSpec};
use crate::status::Status;

/// Once one broker offers the service id, how long to wait for other brokers that may offer it too.
const OTHER_BROKERS_TIMEOUT: Duration = Duration::from_secs(2);

impl<'a> ClaimContext<'a> {
    pub fn usable_brokers(&self) -> impl Iterator<Item = &'a Broker> {
        self.plugin.brokers.values().filter(|broker| broker.serves(&self.namespace.name))
    }

    pub async fn find_plan(&self, spec: &ClaimSpec) -> Result<(&'a Broker, Service, Plan), ClaimError> {
        let mut offers = self.find_services(spec).await?;
        let (broker, service) = match offers.as_slice() {
            [_] => offers.remove(0),
            _ => {
                let brokers = list(offers.iter().map(|(broker, _)| broker.name()));
                return Err(ClaimError::InvalidSpec(format!(
                    "broker: several offer this service; name one of: {brokers}"
                )));
            }
        };
        let allowed = || service.plans.iter().filter(|plan| broker.allows(&service, plan));
        let name = |plan: &Plan| spec.plan.pick(&plan.id, &plan.name).to_owned();
        match allowed().find(|plan| name(plan) == spec.plan.value()).cloned() {
            Some(plan) => Ok((broker, service, plan)),
            None => Err(not_offered(&spec.plan, allowed().map(name).collect())),
        }
    }

    /// Finds the matching services, of which there is at least one. A name may mean a different service at each broker,
    /// so matching by name needs every catalog. An id is unique, so one match is enough.
    async fn find_services(&self, spec: &ClaimSpec) -> Result<Vec<(&'a Broker, Service)>, ClaimError> {
        let named = self.usable_brokers().filter(|it| spec.broker.as_ref().is_none_or(|name| name == it.name()));
        let client = self.context.client();
        let mut catalogs = FuturesUnordered::new();
        for broker in named {
            catalogs.push(async move { (broker, broker.catalog(client).await) });
        }
        if catalogs.is_empty() {
            let usable = list(self.usable_brokers().map(Broker::name));
            return Err(ClaimError::InvalidSpec(format!("broker: no such broker; this namespace may use: {usable}")));
        }
        let advice = if catalogs.len() > 1 { "; set the key broker to ask only one broker" } else { "" };

        let (mut offers, mut others, mut last_error) = (Vec::new(), Vec::new(), None);
        let is_enough = |offers: &[_]| spec.service.id.is_some() && !offers.is_empty();
        loop {
            let limit = if is_enough(&offers) { OTHER_BROKERS_TIMEOUT } else { Duration::MAX };
            let answer = self.context.without_worker_slot(tokio::time::timeout(limit, catalogs.next())).await;
            let Ok(Some((broker, catalog))) = answer else { break };
            for service in catalog.map_err(|error| last_error = Some(error)).unwrap_or_default() {
                match spec.service.pick(&service.id, &service.name) {
                    name if name == spec.service.value() => offers.push((broker, service)),
                    name => others.push(name.to_owned()),
                }
            }
        }
        offers.sort_by_key(|(broker, _)| broker.name());
        match last_error.filter(|_| !is_enough(&offers)) {
            Some(error) if error.is_permanent => Err(ClaimError::Blocked(Status::Failed, format!("{error}{advice}"))),
            Some(error) => Err(ClaimError::Blocked(Status::Provisioning, format!("{error}; trying again{advice}"))),
            None if offers.is_empty() => Err(not_offered(&spec.service, others)),
            None => Ok(offers),
        }
    }
}

/// The error for a service or plan that is not in the catalog. The catalog may change, so the claim is requeued.
fn not_offered(catalog_ref: &CatalogRef, mut offered: Vec<String>) -> ClaimError {
    offered.sort();
    offered.dedup();
    let offered = || offered.iter().map(String::as_str);
    let fix = match closest_match(catalog_ref.value(), offered()) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("this namespace may order: {}", list(offered())),
    };
    ClaimError::Blocked(
        Status::Failed,
        format!("{}: {:?} is not on offer; {fix}", catalog_ref.key(), catalog_ref.value()),
    )
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
