//! Finds what a plugin has put on objects, and removes it.

use std::fmt;

use podsmith_api::json::items;
use podsmith_api::resources::POD;
use podsmith_api::{Finalizer, Gate, Key, Object, Pod, Resource, Workload};
use podsmith_control::{ApiError, Client, catch_panic};
use podsmith_engine::config::ConfiguredPlugin;
use serde_json::{Value, json};

/// A gate, a finalizer or status keys, on one object.
pub struct Leftover {
    /// The object's namespace.
    pub namespace: String,
    resource: Resource,
    name: String,
    what: String,
    /// A merge patch that removes it.
    patch: Value,
}

impl Leftover {
    fn new(resource: Resource, object: Object<'_>, what: String, patch: Value) -> Self {
        Self { namespace: object.namespace().into(), resource, name: object.name().into(), what, patch }
    }

    /// Fails with a conflict if a list of gates or finalizers has changed since it was read.
    pub async fn remove(&self, client: &Client) -> Result<(), ApiError> {
        match client.at(self.resource, &self.namespace).merge(&self.name, &self.patch).await {
            Err(error) if error.is_not_found() => Ok(()),
            other => other.map(drop),
        }
    }
}

/// `the gate of the pod shop/web-0`
impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.what, self.namespace, self.name)
    }
}

/// A plugin's gates and finalizers in one namespace, or in all if that is empty, read live.
pub async fn gates_and_finalizers(
    plugin: &ConfiguredPlugin,
    client: &Client,
    namespace: &str,
) -> Result<Vec<Leftover>, ApiError> {
    let mut found = Vec::new();
    for gate in &plugin.interest.gates {
        found.extend(client.at(POD, namespace).list(gate.label.name, |pod| Some(of_gate(plugin, gate, &pod))).await?);
    }
    for finalizer in &plugin.interest.finalizers {
        let objects = client.at(finalizer.resource, namespace);
        found.extend(objects.list(finalizer.selector, |object| of_finalizer(finalizer, &object)).await?);
    }
    Ok(found)
}

/// The status keys, out of `keys`, that a workload has.
pub fn find_status_keys(keys: &[Key], workload: &Workload) -> Option<Leftover> {
    let present: Vec<_> = keys.iter().filter(|key| workload.object().get(key).is_some()).collect();
    let mut patch = json!({"metadata": {"uid": workload.object().uid()}});
    for key in &present {
        patch["metadata"][key.place.map()][key.name] = Value::Null;
    }
    let names: Vec<_> = present.iter().map(|key| key.name).collect();
    let what = format!("{} of the {}", names.join(" and "), workload.kind());
    (!present.is_empty()).then(|| Leftover::new(workload.kind().resource(), workload.object(), what, patch))
}

fn of_gate(plugin: &ConfiguredPlugin, gate: &Gate, pod: &Value) -> Leftover {
    let others: Vec<_> = items(&pod["spec"]["schedulingGates"]).iter().filter(|it| it["name"] != gate.name).collect();
    let mut patch = json!({
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"], "labels": {gate.label.name: null}},
        "spec": {"schedulingGates": others},
    });
    for key in catch_panic(|| plugin.implementation.released_with_gate(Pod::new(pod))).unwrap_or_default() {
        patch["metadata"][key.place.map()][key.name] = Value::Null;
    }
    Leftover::new(POD, Object::new(pod), "the gate of the pod".into(), patch)
}

fn of_finalizer(finalizer: &Finalizer, object: &Value) -> Option<Leftover> {
    let metadata = &object["metadata"];
    let (ours, others): (Vec<_>, Vec<_>) = items(&metadata["finalizers"]).iter().partition(|it| *it == finalizer.name);
    let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "finalizers": others}});
    let what = format!("the finalizer of the {}", finalizer.noun);
    (!ours.is_empty()).then(|| Leftover::new(finalizer.resource, Object::new(object), what, patch))
}
