//! The state of one reconciliation: the ConfigMap with the claim's name, its namespace, and access to the records of
//! every claim that has had that name.

use podsmith_api::Object;
use podsmith_api::resources::{CONFIG_MAP, NAMESPACE};
use podsmith_control::{Context, Error};
use serde_json::Value;

use super::store::{RecordStore, StoredRecord};
use crate::claim::Claim;
use crate::record::{ObjectRef, Record};
use crate::status::Status;
use crate::{Claims, cache, keys};

pub struct ClaimContext<'a> {
    pub plugin: &'a Claims,
    pub context: &'a Context,
    pub records: RecordStore<'a>,
    /// The uid is empty if there is no such namespace.
    pub namespace: ObjectRef,
    pub is_namespace_deleting: bool,
    pub name: &'a str,
    pub claim: Option<Claim>,
    /// podsmith may not read the namespace's ConfigMaps, so the claim may exist although `claim` is `None`.
    pub is_forbidden: bool,
    /// Whether the config lists the namespace, and podsmith acts in it.
    pub is_served: bool,
    /// A status and description that the claim shows instead of the record's.
    pub status_override: Option<(Status, String)>,
}

impl<'a> ClaimContext<'a> {
    pub async fn load(plugin: &'a Claims, context: &'a Context, namespace: &str, name: &'a str) -> Result<Self, Error> {
        let (claim, is_forbidden) = match context.client().at(CONFIG_MAP, namespace).get(name).await {
            Err(error) if error.code == 403 => (None, true),
            found => (found?.map(Claim::new), false),
        };
        // Read the namespace live and after the claim, so that the claim is never paired with the uid of a deleted
        // namespace of the same name.
        let live = context.client().at(NAMESPACE, "").get(namespace).await?.unwrap_or(Value::Null);
        let is_served = plugin.namespaces.contains(namespace) && context.read(|it| it.acts_in(namespace)).await?;
        Ok(Self {
            plugin,
            context,
            records: RecordStore::new(context.client(), &plugin.own_namespace),
            namespace: ObjectRef { name: namespace.to_owned(), uid: Object::new(&live).uid().to_owned() },
            is_namespace_deleting: Object::new(&live).is_deleting(),
            name,
            claim,
            is_forbidden,
            is_served,
            status_override: None,
        })
    }

    /// Reads the active records for this claim name. The cache supplies their names. The API server is asked for a list
    /// only if the cache has none for the current claim.
    pub async fn active_records(&self) -> Result<Vec<StoredRecord>, Error> {
        let label = keys::claim_label(&self.namespace.name, self.name);
        let cached = self.context.read(|it| it.indexed(&cache::RECORDS, &self.plugin.own_namespace, &label)).await?;
        let mut found = Vec::new();
        for record in cached.iter().filter(|record| record.is_active) {
            found.extend(self.records.get(&record.name).await?);
        }
        let is_own = |stored: &StoredRecord| stored.record.is_active() && self.claim_of(&stored.record).is_some();
        if self.claim.is_some() && !found.iter().any(is_own) {
            found = self.records.list_by_label(keys::CLAIM, &label).await?;
        }
        found.retain(|StoredRecord { record, .. }| {
            record.is_active() && record.namespace.name == self.namespace.name && record.claim.name == self.name
        });
        Ok(found)
    }

    /// The claim, if it has the uid that the record names.
    pub fn claim_of(&self, record: &Record) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| claim.object().uid() == record.claim.uid)
    }

    /// Whether the record's namespace still exists and podsmith may write to it.
    pub fn can_write(&self, record: &Record) -> bool {
        record.namespace == self.namespace && !self.is_namespace_deleting && !self.is_forbidden
    }

    pub fn claim_ref(&self) -> ObjectRef {
        let uid = self.claim.as_ref().map(|claim| claim.object().uid()).unwrap_or_default();
        ObjectRef { name: self.name.to_owned(), uid: uid.to_owned() }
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
