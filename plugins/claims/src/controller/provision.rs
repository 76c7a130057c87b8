//! Gives a claim its instance: a new one, or an existing one of the same namespace that `instance-id` names.

use jiff::Timestamp;
use podsmith_api::Object;
use podsmith_api::resources::NAMESPACE;
use podsmith_control::Error;

use super::context::ClaimContext;
use super::error::ClaimError;
use super::store::StoredRecord;
use crate::claim::{Claim, ClaimSpec};
use crate::keys;
use crate::record::{DeletionPolicy, Instance, Operation, Phase, Record, RetiredBinding, Task, new_id};
use crate::state_machine::ClaimAction;
use crate::status::Status;

impl ClaimContext<'_> {
    /// Finds the plan, and puts a provision operation into the record. The broker is called later.
    pub async fn begin_provision(
        &mut self,
        spec: &ClaimSpec,
        revision: &str,
        stored: &mut Option<StoredRecord>,
    ) -> Result<(), ClaimError> {
        if spec.action == ClaimAction::Create {
            self.secrets(&self.claim_ref(), &spec.target).check_free().await?;
        }
        let (broker, service, plan) = self.find_plan(spec).await?;
        if spec.action == ClaimAction::Create && !service.is_bindable(&plan) {
            return Err(ClaimError::not_bindable());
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
            parameters: spec.parameters.clone().unwrap_or_default(),
            max_polling_seconds: plan.maximum_polling_duration.filter(|seconds| *seconds > 0),
            borrowed: false,
        };
        let operation = Operation::new(Task::Provision, revision, Timestamp::now());
        Ok(self.assign_instance(instance, Some(operation), spec, stored).await?)
    }

    /// Adopts or borrows the instance that `instance-id` names, unless podsmith itself wrote that id.
    pub async fn resolve_instance_id(
        &mut self,
        spec: &ClaimSpec,
        own: &mut Option<StoredRecord>,
    ) -> Result<(), ClaimError> {
        let Some(id) = self.claim.as_ref().and_then(|claim| claim.get("instance-id")) else { return Ok(()) };
        let refuse = |problem: String| Err(ClaimError::InvalidSpec(format!("instance-id: {problem}")));
        if let Some(StoredRecord { record, .. }) = own {
            let is_old_copy = record.former_instances.iter().any(|former| former == id);
            match record.instance_id() {
                Some(present) if present == id || is_old_copy => return Ok(()),
                Some(present) => return refuse(format!("this claim has the instance {present}; restore that id")),
                None if is_old_copy && spec.action != ClaimAction::Bind => return Ok(()),
                None => {}
            }
        }
        // Another namespace's instance gets the same error as an unknown one, so that ids cannot be probed.
        let owner = self.records.owner_of(id).await?.filter(|owner| owner.record.namespace.name == self.namespace.name);
        let Some((instance, owner)) = owner.and_then(|owner| Some((owner.record.instance.clone()?, owner))) else {
            return refuse(
                "podsmith knows no such instance in this namespace; remove the key to get a new instance".into(),
            );
        };
        let Self { namespace, .. } = &*self;
        if owner.record.namespace != *namespace && owner.object().annotation(keys::HAND_OVER) != Some(&namespace.uid) {
            let (own_namespace, record, key) = (&self.plugin.own_namespace, owner.object().name(), keys::HAND_OVER);
            let text = format!(
                "instance-id: an earlier namespace of this name provisioned the instance; an administrator can \
                 transfer it with: kubectl -n {own_namespace} annotate --overwrite configmap {record} {key}={}",
                namespace.uid
            );
            return Err(ClaimError::Blocked(Status::Failed, text));
        }
        spec.check_against(&instance).map_err(ClaimError::InvalidSpec)?;
        let is_deprovisioning =
            owner.record.operation.as_ref().is_some_and(|operation| operation.task == Task::Deprovision);
        if is_deprovisioning && !matches!(spec.action, ClaimAction::Deprovision | ClaimAction::Delete) {
            return refuse("it is being deprovisioned; remove the key to get a new instance".into());
        }
        if !spec.action.removes() && !self.usable_brokers().any(|broker| broker.name() == instance.broker) {
            return refuse(format!("this namespace may no longer use the broker {}", instance.broker));
        }

        let holder = &owner.record.claim.name;
        match owner.record.phase {
            Phase::Retained | Phase::Abandoned => Ok(self.adopt(owner, own).await?),
            Phase::Claimed if spec.action == ClaimAction::Bind && owner.record.has_usable_instance() => {
                Ok(self.assign_instance(Instance { borrowed: true, ..instance }, None, spec, own).await?)
            }
            Phase::Claimed if spec.action != ClaimAction::Bind => {
                refuse(format!("the claim {holder} has it already; use the action bind to share it, or remove the key"))
            }
            _ => Err(ClaimError::Blocked(Status::Binding, format!("instance-id: waiting for the claim {holder}"))),
        }
    }

    async fn assign_instance(
        &mut self,
        instance: Instance,
        operation: Option<Operation>,
        spec: &ClaimSpec,
        stored: &mut Option<StoredRecord>,
    ) -> Result<(), Error> {
        self.set_finalizer(true).await?;
        let mut record = match stored {
            Some(stored) => stored.record.clone(),
            None => Record::new(self.namespace.clone(), self.claim_ref(), self.policy(), spec.target.clone()),
        };
        (record.instance, record.operation, record.failure) = (Some(instance), operation, None);
        match stored {
            Some(stored) => stored.record = record,
            None => *stored = Some(self.records.create(record).await?),
        }
        Ok(())
    }

    /// Takes over a retained record. This is one conditional write, so if two claims race for it, only one wins.
    async fn adopt(&mut self, mut retained: StoredRecord, own: &mut Option<StoredRecord>) -> Result<(), Error> {
        self.set_finalizer(true).await?;
        if let Some(empty) = own.take() {
            self.records.delete(&empty).await?;
        }
        let record = &mut retained.record;
        (record.namespace, record.claim) = (self.namespace.clone(), self.claim_ref());
        (record.phase, record.deletion_policy, record.failure) = (Phase::Claimed, self.policy(), None);
        record
            .retired
            .extend(record.binding.take().map(|left| RetiredBinding { id: left.id, until: Timestamp::now() }));
        self.records.save(&mut retained).await?;
        *own = Some(retained);
        Ok(())
    }

    fn policy(&self) -> DeletionPolicy {
        self.claim.as_ref().map_or(DeletionPolicy::Retain, Claim::deletion_policy)
    }
}
