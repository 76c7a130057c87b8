//! A claim's two Secrets: the one that it names, and the one that pods mount.
//!
//! A Secret belongs to the claim only if its controller reference has the claim's uid. Setting that reference requires
//! write access to the Secret, so a claim's author cannot take over someone else's.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use podsmith_api::resources::SECRET;
use podsmith_api::{Object, names};
use podsmith_control::{Api, ApiError};
use serde_json::{Value, json};

use super::context::ClaimContext;
use super::error::ClaimError;
use crate::broker::{Credentials, Redactor};
use crate::keys;
use crate::record::{Binding, Instance, ObjectRef, Record, SecretTarget, Validity};
use crate::status::Status;

type Entries = BTreeMap<String, String>;

pub struct Secrets<'a> {
    api: Api<'a>,
    namespace: &'a str,
    claim: ObjectRef,
    target: SecretTarget,
    mounted: String,
}

impl ClaimContext<'_> {
    pub fn secrets(&self, claim: &ObjectRef, target: &SecretTarget) -> Secrets<'_> {
        let namespace = &self.namespace.name;
        let (api, mounted) = (self.context.client().at(SECRET, namespace), keys::mounted_secret(&claim.name));
        Secrets { api, namespace, claim: claim.clone(), target: target.clone(), mounted }
    }

    pub fn secrets_of(&self, record: &Record) -> Secrets<'_> {
        self.secrets(&record.claim, &record.target)
    }
}

impl Secrets<'_> {
    /// Whether both Secrets hold this binding's credentials.
    pub async fn contain_binding(&self, binding: &str) -> Result<bool, ApiError> {
        for name in [&self.target.secret, &self.mounted] {
            let Some(secret) = self.api.get(name).await? else { return Ok(false) };
            // A Secret without the label is not watched, so no pod's gate would be removed.
            if !self.owns(&secret) || !is_from(&secret, binding) || Object::new(&secret).label(keys::CLAIM).is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads the validity from the mounted Secret. This recovers it if podsmith stopped before it saved the record.
    pub async fn validity(&self) -> Result<Validity, ApiError> {
        let secret = self.api.get(&self.mounted).await?.unwrap_or_default();
        let text = Object::new(&secret).annotation(keys::VALIDITY);
        Ok(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    /// Fails if either name is taken.
    pub async fn check_free(&self) -> Result<(), ClaimError> {
        self.writable(&self.target.secret).await?;
        self.writable(&self.mounted).await.map(drop)
    }

    pub async fn write(
        &self,
        instance: &Instance,
        binding: &Binding,
        credentials: &Credentials,
    ) -> Result<(), ClaimError> {
        let plain = entries(credentials);
        let mut projected = plain.clone();
        projected.extend(self.target.binding_type.clone().map(|given| ("type".to_owned(), given)));
        projected.entry("type".into()).or_insert_with(|| instance.service_name.clone());
        projected.entry("provider".into()).or_insert_with(|| instance.broker.clone());

        let (named, mounted) = (self.writable(&self.target.secret).await?, self.writable(&self.mounted).await?);
        // Write the mounted Secret last, since its presence lets pods start.
        self.put(&self.target.secret, named, binding, plain).await?;
        self.put(&self.mounted, mounted, binding, projected).await
    }

    /// Moves the credentials from the previous `target-name`, so that they survive if a new binding fails.
    pub async fn move_from(&self, earlier: &str) -> Result<(), ClaimError> {
        let Some(mut secret) = self.api.get(earlier).await?.filter(|secret| self.owns(secret)) else { return Ok(()) };
        if self.writable(&self.target.secret).await?.is_none() {
            let [labels, annotations, owners] =
                ["labels", "annotations", "ownerReferences"].map(|it| secret["metadata"][it].take());
            secret["metadata"] = json!({"name": self.target.secret, "labels": labels, "annotations": annotations, "ownerReferences": owners});
            self.api.create(&secret).await?;
        }
        Ok(self.remove(earlier, None).await?)
    }

    /// Deletes both Secrets. If `binding` is given, deletes only those that hold that binding's credentials.
    pub async fn remove_both(&self, binding: Option<&str>) -> Result<(), ApiError> {
        self.remove(&self.mounted, binding).await?;
        self.remove(&self.target.secret, binding).await
    }

    pub async fn remove(&self, name: &str, binding: Option<&str>) -> Result<(), ApiError> {
        let is_meant = |secret: &Value| self.owns(secret) && binding.is_none_or(|id| is_from(secret, id));
        match self.api.get(name).await?.filter(is_meant) {
            Some(secret) => self.api.delete(name, Object::new(&secret).uid()).await.map(drop),
            None => Ok(()),
        }
    }

    /// Returns the Secret if it exists, and fails if it does not belong to the claim.
    async fn writable(&self, name: &str) -> Result<Option<Value>, ClaimError> {
        match self.api.get(name).await? {
            Some(secret) if !self.owns(&secret) => {
                let key = if name == self.mounted { "metadata.name" } else { "target-name" };
                let text = format!("{key}: the Secret {name} exists, and is not this claim's; pick another name");
                Err(ClaimError::Blocked(Status::Failed, text))
            }
            found => Ok(found),
        }
    }

    async fn put(
        &self,
        name: &str,
        present: Option<Value>,
        binding: &Binding,
        entries: Entries,
    ) -> Result<(), ClaimError> {
        let exists = present.is_some();
        let ObjectRef { name: claim, uid } = &self.claim;
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": claim, "uid": uid, "controller": true});
        let mut secret = present.unwrap_or_else(
            || json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "ownerReferences": [owner]}}),
        );
        secret["metadata"]["labels"][keys::CLAIM] = json!(keys::claim_label(self.namespace, claim));
        let annotations = &mut secret["metadata"]["annotations"];
        annotations[keys::BIND_ID] = json!(binding.id);
        match binding.validity.filter(|validity| *validity != Validity::default()) {
            Some(validity) => annotations[keys::VALIDITY] = json!(json!(validity).to_string()),
            None => drop(annotations.as_object_mut().and_then(|map| map.remove(keys::VALIDITY))),
        }
        secret["data"] = entries.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value))).collect();
        let written = if exists { self.api.replace(name, &secret).await } else { self.api.create(&secret).await };
        let Err(mut error) = written else { return Ok(()) };

        // Another webhook's refusal may quote the Secret, so redact its values. Skip short ones such as ports, which
        // would garble the message.
        let sensitive = entries.into_values().filter(|value| value.len() > 5);
        let redactor = Redactor::new(sensitive.flat_map(|value| [BASE64_STANDARD.encode(&value), value]).collect());
        error.message = redactor.clean(&error.message);
        match error.code {
            400 | 403 | 413 | 422 => {
                Err(ClaimError::Blocked(Status::Failed, format!("the Secret {name} was refused: {error}")))
            }
            _ => Err(error.into()),
        }
    }

    fn owns(&self, secret: &Value) -> bool {
        Object::new(secret).controller().is_some_and(|owner| owner.uid == self.claim.uid)
    }
}

fn is_from(secret: &Value, binding: &str) -> bool {
    Object::new(secret).annotation(keys::BIND_ID) == Some(binding)
}

/// One entry for each credential: a string as it is, and anything else as JSON.
fn entries(credentials: &Credentials) -> Entries {
    let text = |raw: &str| match serde_json::from_str(raw) {
        Ok(Value::String(text)) => text,
        Ok(nested @ (Value::Array(_) | Value::Object(_))) => nested.to_string(),
        // A number keeps every digit.
        _ => raw.to_owned(),
    };
    credentials.iter().map(|(key, value)| (entry_key(key), text(value.get()))).collect()
}

/// Replaces a key that is invalid in a Secret with a valid name that ends in a digest, so that keys stay distinct.
fn entry_key(key: &str) -> String {
    if names::is_data_key(key) { key.to_owned() } else { names::derived(key, &[key]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_one_encoding() {
        for (json, stored) in [
            (r#""a\"b\n""#, "a\"b\n"),
            ("5432", "5432"),
            ("123456789012345678901234567890", "123456789012345678901234567890"),
            ("1.50", "1.50"),
            ("true", "true"),
            ("null", "null"),
            (r#"{"b": [1, 2], "a": "x"}"#, r#"{"a":"x","b":[1,2]}"#),
        ] {
            let credentials = serde_json::from_str(&format!(r#"{{"key": {json} }}"#)).unwrap();
            assert_eq!(entries(&credentials)["key"], stored);
        }
    }

    #[test]
    fn keys_that_a_secret_cannot_have_get_distinct_names() {
        let long = "k".repeat(254);
        let keys = ["a b", "a/b", "", ".", "..data", "ключ", &long].map(entry_key);
        assert!(keys.iter().all(|key| names::is_dns_label(key)), "{keys:?}");
        assert_eq!(keys.iter().collect::<std::collections::BTreeSet<_>>().len(), keys.len());
        assert_eq!(entry_key("JDBC_url.1"), "JDBC_url.1");
    }
}
