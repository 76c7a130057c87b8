//! How a claim comes by an instance: it orders one, or names one that its own namespace provisioned.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use podsmith_api::resources::NAMESPACE;
use podsmith_api::{Object, closest_match};
use podsmith_control::Error;

use super::Stop;
use super::case::Case;
use super::pursuit::not_bindable;
use super::records::Stored;
use crate::broker::{Broker, Plan, Service};
use crate::claim::{Choice, Claim, Status, Wish};
use crate::keys;
use crate::machine::ClaimAction;
use crate::record::{Instance, Operation, Policy, Record, Retired, Standing, Task, new_id};

/// Once a broker has a service's id, how long another may take to say that it has it too.
const RIVAL_PATIENCE: Duration = Duration::from_secs(2);

impl Case<'_> {
    /// Stores the intent to provision.
    pub async fn order(&mut self, wish: &Wish, revision: &str, stored: &mut Option<Stored>) -> Result<(), Stop> {
        if wish.action == ClaimAction::Create {
            self.secrets(&self.identity(), &wish.delivery).check_free().await?;
        }
        let (broker, service, plan) = self.find_plan(wish).await?;
        if wish.action == ClaimAction::Create && !service.is_bindable(&plan) {
            return Err(not_bindable());
        }
        let cluster = self.context.client().at(NAMESPACE, "").get("kube-system").await?.unwrap_or_default();
        let instance = Instance {
            id: new_id(),
            name: self.name.to_owned(),
            broker: broker.name().to_owned(),
            cluster_id: Object::new(&cluster).uid().to_owned(),
            bindable: service.is_bindable(&plan),
            bindings_retrievable: service.bindings_retrievable == Some(true),
            binding_rotatable: plan.binding_rotatable == Some(true),
            service_id: service.id,
            service_name: service.name,
            plan_id: plan.id,
            plan_name: plan.name,
            parameters: wish.parameters.clone().unwrap_or_default(),
            max_polling_seconds: plan.maximum_polling_duration.filter(|seconds| *seconds > 0),
            borrowed: false,
        };
        let operation = Operation::new(Task::Provision, revision, Timestamp::now());
        Ok(self.give(instance, Some(operation), wish, stored).await?)
    }

    /// Honours an `instance-id` that is not a copy from the claim's record.
    pub async fn take_named_instance(&mut self, wish: &Wish, own: &mut Option<Stored>) -> Result<(), Stop> {
        let Some(id) = self.claim.as_ref().and_then(|claim| claim.get("instance-id")) else { return Ok(()) };
        let refuse = |problem: String| Err(Stop::Mistake(format!("instance-id: {problem}")));
        if let Some(Stored { record, .. }) = own {
            let is_old_copy = record.former_instances.iter().any(|former| former == id);
            match record.instance_id() {
                Some(present) if present == id || is_old_copy => return Ok(()),
                Some(present) => return refuse(format!("this claim has the instance {present}; put that back")),
                None if is_old_copy && wish.action != ClaimAction::Bind => return Ok(()),
                None => {}
            }
        }
        // Another namespace's instance gets the same answer as none, so that ids cannot be probed.
        let owner = self.owner_of(id).await?.filter(|owner| owner.record.namespace.name == self.namespace.name);
        let Some((instance, owner)) = owner.and_then(|owner| Some((owner.record.instance.clone()?, owner))) else {
            return refuse("podsmith knows no such instance in this namespace; remove the key for a new one".into());
        };
        let Self { namespace, .. } = &*self;
        if owner.record.namespace != *namespace && owner.object().annotation(keys::HAND_OVER) != Some(&namespace.uid) {
            let (home, record, key) = (&self.plugin.home, owner.object().name(), keys::HAND_OVER);
            let text = format!(
                "instance-id: an earlier namespace of this name provisioned it; an administrator can hand it over \
                 with: kubectl -n {home} annotate --overwrite configmap {record} {key}={}",
                namespace.uid
            );
            return Err(Stop::Obstacle(Status::Failed, text));
        }
        wish.check_against(&instance).map_err(Stop::Mistake)?;
        let is_going = owner.record.operation.as_ref().is_some_and(|operation| operation.task == Task::Deprovision);
        if is_going && !matches!(wish.action, ClaimAction::Deprovision | ClaimAction::Delete) {
            return refuse("it is being deprovisioned; remove the key for a new one".into());
        }
        if !wish.action.removes() && !self.usable_brokers().any(|broker| broker.name() == instance.broker) {
            return refuse(format!("this namespace may no longer use the broker {}", instance.broker));
        }

        let holder = &owner.record.claim.name;
        match owner.record.standing {
            Standing::Retained | Standing::Abandoned => Ok(self.adopt(owner, own).await?),
            Standing::Held if wish.action == ClaimAction::Bind && owner.record.has_usable_instance() => {
                Ok(self.give(Instance { borrowed: true, ..instance }, None, wish, own).await?)
            }
            Standing::Held if wish.action != ClaimAction::Bind => {
                refuse(format!("the claim {holder} has it; use the action bind to share it, or remove the key"))
            }
            _ => Err(Stop::Obstacle(Status::Binding, format!("instance-id: waiting for the claim {holder}"))),
        }
    }

    /// The record that provisioned an instance.
    pub async fn owner_of(&self, instance: &str) -> Result<Option<Stored>, Error> {
        let owns = |it: &Stored| it.record.instance.as_ref().is_some_and(|it| it.id == instance && !it.borrowed);
        Ok(self.records.labelled(keys::INSTANCE_ID, instance).await?.into_iter().find(owns))
    }

    async fn give(
        &mut self,
        instance: Instance,
        operation: Option<Operation>,
        wish: &Wish,
        stored: &mut Option<Stored>,
    ) -> Result<(), Error> {
        self.set_finalizer(true).await?;
        let mut record = match stored {
            Some(stored) => stored.record.clone(),
            None => Record::new(self.namespace.clone(), self.identity(), self.policy(), wish.delivery.clone()),
        };
        (record.instance, record.operation, record.failure) = (Some(instance), operation, None);
        match stored {
            Some(stored) => stored.record = record,
            None => *stored = Some(self.records.create(record).await?),
        }
        Ok(())
    }

    /// One conditional write, so of two claims that name an instance at once, one gets it.
    async fn adopt(&mut self, mut retained: Stored, own: &mut Option<Stored>) -> Result<(), Error> {
        self.set_finalizer(true).await?;
        if let Some(empty) = own.take() {
            self.records.delete(&empty).await?;
        }
        let record = &mut retained.record;
        (record.namespace, record.claim) = (self.namespace.clone(), self.identity());
        (record.standing, record.deletion_policy, record.failure) = (Standing::Held, self.policy(), None);
        record.retired.extend(record.binding.take().map(|left| Retired { id: left.id, until: Timestamp::now() }));
        self.records.save(&mut retained).await?;
        *own = Some(retained);
        Ok(())
    }

    fn policy(&self) -> Policy {
        self.claim.as_ref().map_or(Policy::Retain, Claim::deletion_policy)
    }
}

impl<'a> Case<'a> {
    fn usable_brokers(&self) -> impl Iterator<Item = &'a Broker> {
        self.plugin.brokers.values().filter(|broker| broker.serves(&self.namespace.name))
    }

    async fn find_plan(&self, wish: &Wish) -> Result<(&'a Broker, Service, Plan), Stop> {
        let mut offers = self.find_services(wish).await?;
        let (broker, service) = match offers.as_slice() {
            [_] => offers.remove(0),
            _ => {
                let brokers = list(offers.iter().map(|(broker, _)| broker.name()));
                return Err(Stop::Mistake(format!("broker: several offer this service; name one of: {brokers}")));
            }
        };
        let allowed = || service.plans.iter().filter(|plan| broker.allows(&service, plan));
        let name = |plan: &Plan| wish.plan.pick(&plan.id, &plan.name).to_owned();
        match allowed().find(|plan| name(plan) == wish.plan.value()).cloned() {
            Some(plan) => Ok((broker, service, plan)),
            None => Err(not_offered(&wish.plan, allowed().map(name).collect())),
        }
    }

    /// At least one. A name may mean another service at each broker, so it takes every catalog; an id means one.
    async fn find_services(&self, wish: &Wish) -> Result<Vec<(&'a Broker, Service)>, Stop> {
        let named = self.usable_brokers().filter(|it| wish.broker.as_ref().is_none_or(|name| name == it.name()));
        let client = self.context.client();
        let mut catalogs = FuturesUnordered::new();
        for broker in named {
            catalogs.push(async move { (broker, broker.catalog(client).await) });
        }
        if catalogs.is_empty() {
            let usable = list(self.usable_brokers().map(Broker::name));
            return Err(Stop::Mistake(format!("broker: no such broker; this namespace may use: {usable}")));
        }
        let advice = if catalogs.len() > 1 { "; the key broker would say which one to ask" } else { "" };

        let (mut offers, mut others, mut trouble) = (Vec::new(), Vec::new(), None);
        let is_enough = |offers: &[_]| wish.service.id.is_some() && !offers.is_empty();
        loop {
            let patience = if is_enough(&offers) { RIVAL_PATIENCE } else { Duration::MAX };
            let answer = self.context.without_worker_slot(tokio::time::timeout(patience, catalogs.next())).await;
            let Ok(Some((broker, catalog))) = answer else { break };
            for service in catalog.map_err(|error| trouble = Some(error)).unwrap_or_default() {
                match wish.service.pick(&service.id, &service.name) {
                    name if name == wish.service.value() => offers.push((broker, service)),
                    name => others.push(name.to_owned()),
                }
            }
        }
        offers.sort_by_key(|(broker, _)| broker.name());
        match trouble.filter(|_| !is_enough(&offers)) {
            Some(error) if error.is_lasting => Err(Stop::Obstacle(Status::Failed, format!("{error}{advice}"))),
            Some(error) => Err(Stop::Obstacle(Status::Provisioning, format!("{error}; trying again{advice}"))),
            None if offers.is_empty() => Err(not_offered(&wish.service, others)),
            None => Ok(offers),
        }
    }
}

/// The catalog may yet gain it, so the claim is looked at again.
fn not_offered(choice: &Choice, mut offered: Vec<String>) -> Stop {
    offered.sort();
    offered.dedup();
    let offered = || offered.iter().map(String::as_str);
    let fix = match closest_match(choice.value(), offered()) {
        Some(closest_match) => format!("did you mean {closest_match:?}?"),
        None => format!("this namespace may order: {}", list(offered())),
    };
    Stop::Obstacle(Status::Failed, format!("{}: {:?} is not on offer; {fix}", choice.key(), choice.value()))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
