//! Reads and writes records. Reads are live and writes conditional, so two leaders never both act on one version.

use podsmith_api::resources::CONFIG_MAP;
use podsmith_api::{Object, names};
use podsmith_control::{Api, Client, Error};
use serde_json::{Value, json};

use crate::keys;
use crate::record::{KEY, Record};

/// A record, and the ConfigMap that it came from.
pub struct Stored {
    pub record: Record,
    config_map: Value,
}

impl Stored {
    /// A record that cannot be read is an error, never taken for absent.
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
pub struct Records<'a>(Api<'a>);

impl<'a> Records<'a> {
    pub fn new(client: &'a Client, home: &'a str) -> Self {
        Self(client.at(CONFIG_MAP, home))
    }

    pub async fn get(self, name: &str) -> Result<Option<Stored>, Error> {
        self.0.get(name).await?.map(Stored::read).transpose()
    }

    pub async fn all(self) -> Result<Vec<Result<Stored, Error>>, Error> {
        Ok(self.0.list(&format!("{}=claim", keys::RECORD), |json| Some(Stored::read(json))).await?)
    }

    /// Those that have a label's value.
    pub async fn labelled(self, label: &str, value: &str) -> Result<Vec<Stored>, Error> {
        // It may be an author's text, which must not add terms to the selector.
        if !names::is_label_value(value) {
            return Ok(Vec::new());
        }
        let selector = format!("{}=claim,{label}={value}", keys::RECORD);
        self.0.list(&selector, Some).await?.into_iter().map(Stored::read).collect()
    }

    /// The name follows from the claim's uid, so a claim gets one record however many try to make it.
    pub async fn create(self, record: Record) -> Result<Stored, Error> {
        let readable = format!("claim-{}-{}", record.namespace.name, record.claim.name);
        let mut name = names::derived(&readable, &[&record.claim.uid]);
        // The same ConfigMap may have been a claim before, and have left an instance behind.
        while self.get(&name).await?.is_some_and(|it| !it.record.is_active() || it.record.claim != record.claim) {
            name = names::derived(&readable, &[&name]);
        }
        let blank = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        Ok(Stored { config_map: self.0.create(&holding(blank, &record)).await?, record })
    }

    /// Writes the record, if it has changed.
    pub async fn save(self, stored: &mut Stored) -> Result<(), Error> {
        let wanted = holding(stored.config_map.clone(), &stored.record);
        if wanted != stored.config_map {
            stored.config_map = self.0.replace(stored.object().name(), &wanted).await?;
        }
        Ok(())
    }

    /// Only for a record that stands for nothing at a broker.
    pub async fn delete(self, stored: &Stored) -> Result<(), Error> {
        Ok(self.0.delete(stored.object().name(), stored.object().uid()).await.map(drop)?)
    }
}

fn holding(mut config_map: Value, record: &Record) -> Value {
    config_map["data"][KEY] = json!(format!("{:#}\n", json!(record)));
    let labels = &mut config_map["metadata"]["labels"];
    labels[keys::RECORD] = json!("claim");
    labels[keys::CLAIM] = json!(keys::claim_label(&record.namespace.name, &record.claim.name));
    labels[keys::INSTANCE_ID] = json!(record.instance_id().unwrap_or_default());
    config_map
}
