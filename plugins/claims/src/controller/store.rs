//! Reads and writes records. Reads are live and writes are conditional, so two leaders never both act on one version.

use podsmith_api::resources::CONFIG_MAP;
use podsmith_api::{Object, names};
use podsmith_control::{Api, Client, Error};
use serde_json::{Value, json};

use crate::keys;
use crate::record::{KEY, Record};

/// A record, and the ConfigMap that it came from.
pub struct StoredRecord {
    pub record: Record,
    config_map: Value,
}

impl StoredRecord {
    /// An unreadable record is an error. Treating it as absent would provision a second instance.
    pub fn read(config_map: Value) -> Result<Self, Error> {
        match Record::read(&config_map) {
            Ok(record) => Ok(Self { record, config_map }),
            Err(problem) => {
                let name = Object::new(&config_map).name();
                Err(podsmith_api::Error::Failed(format!("cannot read the record {name}: {problem}")).into())
            }
        }
    }

    pub fn object(&self) -> Object<'_> {
        Object::new(&self.config_map)
    }
}

#[derive(Clone, Copy)]
pub struct RecordStore<'a>(Api<'a>);

impl<'a> RecordStore<'a> {
    pub fn new(client: &'a Client, own_namespace: &'a str) -> Self {
        Self(client.at(CONFIG_MAP, own_namespace))
    }

    pub async fn get(self, name: &str) -> Result<Option<StoredRecord>, Error> {
        self.0.get(name).await?.map(StoredRecord::read).transpose()
    }

    pub async fn all(self) -> Result<Vec<Result<StoredRecord, Error>>, Error> {
        Ok(self.0.list(&format!("{}=claim", keys::RECORD), |json| Some(StoredRecord::read(json))).await?)
    }

    /// Lists the records whose `label` has this value.
    pub async fn list_by_label(self, label: &str, value: &str) -> Result<Vec<StoredRecord>, Error> {
        // The value may come from a claim, and must not be able to add terms to the selector.
        if !names::is_label_value(value) {
            return Ok(Vec::new());
        }
        let selector = format!("{}=claim,{label}={value}", keys::RECORD);
        self.0.list(&selector, Some).await?.into_iter().map(StoredRecord::read).collect()
    }

    /// Finds the record that owns an instance, as opposed to those that borrow it.
    pub async fn owner_of(self, instance: &str) -> Result<Option<StoredRecord>, Error> {
        let owns = |it: &StoredRecord| it.record.instance.as_ref().is_some_and(|it| it.id == instance && !it.borrowed);
        Ok(self.list_by_label(keys::INSTANCE_ID, instance).await?.into_iter().find(owns))
    }

    /// Creates a record. Its name is derived from the claim's uid, so concurrent attempts cannot create two.
    pub async fn create(self, record: Record) -> Result<StoredRecord, Error> {
        let readable = format!("claim-{}-{}", record.namespace.name, record.claim.name);
        let mut name = names::derived(&readable, &[&record.claim.uid]);
        // The same ConfigMap may have been a claim before, and have left an instance behind.
        while self.get(&name).await?.is_some_and(|it| !it.record.is_active() || it.record.claim != record.claim) {
            name = names::derived(&readable, &[&name]);
        }
        let blank = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        Ok(StoredRecord { config_map: self.0.create(&with_record(blank, &record)).await?, record })
    }

    /// Writes the record, if it has changed.
    pub async fn save(self, stored: &mut StoredRecord) -> Result<(), Error> {
        let wanted = with_record(stored.config_map.clone(), &stored.record);
        if wanted != stored.config_map {
            stored.config_map = self.0.replace(stored.object().name(), &wanted).await?;
        }
        Ok(())
    }

    /// Deletes a record. The caller has to make sure that it tracks nothing at a broker.
    pub async fn delete(self, stored: &StoredRecord) -> Result<(), Error> {
        Ok(self.0.delete(stored.object().name(), stored.object().uid()).await.map(drop)?)
    }
}

fn with_record(mut config_map: Value, record: &Record) -> Value {
    config_map["data"][KEY] = json!(format!("{:#}\n", json!(record)));
    let labels = &mut config_map["metadata"]["labels"];
    labels[keys::RECORD] = json!("claim");
    labels[keys::CLAIM] = json!(keys::claim_label(&record.namespace.name, &record.claim.name));
    labels[keys::INSTANCE_ID] = json!(record.instance_id().unwrap_or_default());
    config_map
}
