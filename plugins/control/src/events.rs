//! Kubernetes events.

use k8s_openapi::api::core::v1 as k8s;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use podsmith_api::{Resource, Workload, names};

use crate::{ApiError, Client};

/// An event to record on an object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    kind: &'static str,
    reason: &'static str,
    message: String,
}

impl Event {
    /// Progress. The reason is one word in UpperCamelCase.
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { kind: "Normal", reason, message: message.into() }
    }

    /// Something that needs attention.
    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { kind: "Warning", reason, message: message.into() }
    }
}

/// The object that an event is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InvolvedObject {
    /// Its kind.
    pub resource: Resource,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its uid, without which `kubectl describe` does not show the event.
    pub uid: String,
}

impl From<&Workload> for InvolvedObject {
    fn from(workload: &Workload) -> Self {
        Self {
            resource: workload.kind().resource(),
            namespace: workload.namespace().to_owned(),
            name: workload.name().to_owned(),
            uid: workload.object().uid().to_owned(),
        }
    }
}

impl Client {
    /// Records an event; the same one again raises its count. A failure is only logged.
    pub async fn record(&self, object: InvolvedObject, event: Event) {
        if let Err(error) = record(self, &object, &event).await {
            tracing::warn!(%error, reason = event.reason, object = object.name, "could not record an event");
        }
    }
}

/// The event's name is a digest of its content, so a repeat finds the first one, even after a restart.
async fn record(client: &Client, object: &InvolvedObject, event: &Event) -> Result<(), ApiError> {
    let events = client.typed::<k8s::Event>(&object.namespace);
    let name = names::derived(&object.name, &[&object.name, &object.uid, event.reason, &event.message]);
    let now = Some(Time(jiff::Timestamp::now()));
    let first = k8s::Event {
        metadata: ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() },
        involved_object: k8s::ObjectReference {
            api_version: Some(object.resource.api_version()),
            kind: Some(object.resource.kind.to_owned()),
            namespace: Some(object.namespace.clone()),
            name: Some(object.name.clone()),
            uid: Some(object.uid.clone()),
            ..k8s::ObjectReference::default()
        },
        type_: Some(event.kind.to_owned()),
        reason: Some(event.reason.to_owned()),
        message: Some(event.message.clone()),
        source: Some(k8s::EventSource { component: Some("podsmith".to_owned()), host: None }),
        first_timestamp: now.clone(),
        last_timestamp: now.clone(),
        count: Some(1),
        ..k8s::Event::default()
    };
    match events.create(&first).await {
        Err(error) if error.is_conflict() => {
            let count = events.get(&name).await?.and_then(|stored| stored.count).unwrap_or(1).saturating_add(1);
            let repeated = k8s::Event { count: Some(count), last_timestamp: now, ..k8s::Event::default() };
            events.merge(&name, &repeated).await.map(drop)
        }
        other => other.map(drop),
    }
}
