//! One look at a claim's name: the ConfigMap that has it now, and the records of all that had it.

use podsmith_api::Object;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE};
use podsmith_control::{Action, Context, Error};
use serde_json::Value;

use super::records::{Records, Stored};
use super::sooner;
use crate::claim::{Claim, Status};
use crate::record::{Identity, Record, Standing};
use crate::{Claims, cache, keys};

pub struct Case<'a> {
    pub plugin: &'a Claims,
    pub context: &'a Context,
    pub records: Records<'a>,
    /// The uid is empty if there is no such namespace.
    pub namespace: Identity,
    pub is_namespace_deleting: bool,
    pub name: &'a str,
    pub claim: Option<Claim>,
    /// podsmith may not read the namespace's ConfigMaps, so a claim that it does not see may still exist.
    is_forbidden: bool,
    /// Whether the config lists the namespace, and podsmith acts in it.
    pub is_served: bool,
    /// Shown in place of the record's status.
    pub objection: Option<(Status, String)>,
}

impl<'a> Case<'a> {
    pub async fn open(plugin: &'a Claims, context: &'a Context, namespace: &str, name: &'a str) -> Result<Self, Error> {
        let (claim, is_forbidden) = match context.client().at(CONFIG_MAP, namespace).get(name).await {
            Err(error) if error.code == 403 => (None, true),
            found => (found?.map(Claim::new), false),
        };
        // Live, and after the claim, so that a claim never gets the uid of an earlier namespace of its name.
        let live = context.client().at(NAMESPACE, "").get(namespace).await?.unwrap_or(Value::Null);
        let is_served = plugin.namespaces.contains(namespace) && context.read(|it| it.acts_in(namespace)).await?;
        Ok(Self {
            plugin,
            context,
            records: Records::new(context.client(), &plugin.home),
            namespace: Identity { name: namespace.to_owned(), uid: Object::new(&live).uid().to_owned() },
            is_namespace_deleting: Object::new(&live).is_deleting(),
            name,
            claim,
            is_forbidden,
            is_served,
            objection: None,
        })
    }

    pub async fn reconcile(&mut self) -> Result<Action, Error> {
        let is_live = self.claim.as_ref().is_some_and(Claim::is_live) && !self.is_namespace_deleting;
        let (mut next, mut held, mut is_winding_up) = (Action::AwaitChange, None, false);
        for stored in self.active_records().await? {
            let (record, is_own) = (&stored.record, self.claim_of(&stored.record).is_some());
            let is_unseen = self.is_forbidden && record.namespace == self.namespace && !self.is_namespace_deleting;
            if record.standing == Standing::Held && (is_unseen || (is_live && is_own)) {
                held = Some(stored);
            } else {
                is_winding_up |= is_own;
                next = sooner(next, self.wind_up(stored).await?);
            }
        }
        if is_winding_up {
            return Ok(next);
        }
        if !is_live {
            return self.set_finalizer(false).await.map(|()| next);
        }
        if self.is_served {
            next = sooner(next, self.serve(held).await?);
        }
        Ok(next)
    }

    /// The cache names them; only when that gives the present claim none is the API server asked for a list.
    pub async fn active_records(&self) -> Result<Vec<Stored>, Error> {
        let label = keys::claim_label(&self.namespace.name, self.name);
        let cached = self.context.read(|it| it.indexed(&cache::RECORDS, &self.plugin.home, &label)).await?;
        let mut found = Vec::new();
        for record in cached.iter().filter(|record| record.is_active) {
            found.extend(self.records.get(&record.name).await?);
        }
        let is_own = |stored: &Stored| stored.record.is_active() && self.claim_of(&stored.record).is_some();
        if self.claim.is_some() && !found.iter().any(is_own) {
            found = self.records.labelled(keys::CLAIM, &label).await?;
        }
        found.retain(|Stored { record, .. }| {
            record.is_active() && record.namespace.name == self.namespace.name && record.claim.name == self.name
        });
        Ok(found)
    }

    /// The ConfigMap, if it is the very one that the record is for.
    pub fn claim_of(&self, record: &Record) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.object().uid() == record.claim.uid)
    }

    /// Whether the record's namespace is there to be written to.
    pub fn can_write(&self, record: &Record) -> bool {
        record.namespace == self.namespace && !self.is_namespace_deleting && !self.is_forbidden
    }

    pub fn identity(&self) -> Identity {
        let uid = self.claim.as_ref().map(|claim| claim.object().uid()).unwrap_or_default();
        Identity { name: self.name.to_owned(), uid: uid.to_owned() }
    }

    pub async fn set_finalizer(&mut self, wanted: bool) -> Result<(), Error> {
        let Some(patch) = self.claim.as_ref().and_then(|claim| claim.finalizer_patch(wanted)) else { return Ok(()) };
        match self.patch_claim(&patch).await {
            Err(error) if !wanted && error.is_not_found() => Ok(()),
            other => Ok(other?),
        }
    }

    pub async fn patch_claim(&mut self, patch: &Value) -> Result<(), podsmith_control::ApiError> {
        let patched = self.context.client().at(CONFIG_MAP, &self.namespace.name).merge(self.name, patch).await?;
        self.claim = Some(Claim::new(patched));
        Ok(())
    }
}
