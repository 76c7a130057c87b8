//! A namespace of one test's own.

use std::collections::BTreeMap;
use std::ops::Deref;

use podsmith_api::json::text;
use serde_json::{Value, json};

use crate::api::{Api, Refusal, accepted};
use crate::object::{is_terminating, name};
use crate::wait::eventually;

/// The namespace of podsmith's ConfigMap and Secret.
pub const PODSMITH_NAMESPACE: &str = "podsmith-system";

/// A namespace in which pods can be created. It derefs to an [`Api`] bound to it.
///
/// Dropping it deletes nothing: that is slow, and the control plane is thrown away.
#[derive(Clone)]
pub struct Namespace(Api);

impl Api {
    /// Creates a namespace named `prefix-` and a random suffix.
    #[track_caller]
    pub fn namespace(&self, prefix: &str) -> Namespace {
        self.namespace_with_labels(prefix, &[])
    }

    /// [`Api::namespace`], with labels.
    #[track_caller]
    pub fn namespace_with_labels(&self, prefix: &str, labels: &[(&str, &str)]) -> Namespace {
        let labels: BTreeMap<_, _> = labels.iter().copied().collect();
        let created = self.create(&manifest(json!({"generateName": format!("{prefix}-"), "labels": labels})));
        Namespace::when_usable(self.within(name(&created)))
    }

    /// The namespace of exactly this name, created if it is missing.
    #[track_caller]
    pub fn namespace_named(&self, name: &str) -> Namespace {
        match self.try_create(&manifest(json!({"name": name}))) {
            Err(Refusal { code: Some(409), .. }) => {}
            reply => drop(accepted(reply, format_args!("create the namespace {name}"))),
        }
        Namespace::when_usable(self.within(name))
    }
}

fn manifest(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

impl Namespace {
    #[track_caller]
    fn when_usable(api: Api) -> Self {
        eventually("the default ServiceAccount exists", || api.try_get("ServiceAccount", "default"));
        Self(api)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0.namespace.as_deref().unwrap_or_default()
    }

    /// The pods that match a label selector and are not terminating, in order of name.
    #[track_caller]
    pub fn pods(&self, selector: &str) -> Vec<Value> {
        self.list("Pod", selector).into_iter().filter(|pod| !is_terminating(pod)).collect()
    }

    /// Waits until [`Namespace::pods`] gives exactly `count` pods.
    #[track_caller]
    pub fn wait_for_pods(&self, selector: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} pods match {selector:?} in {}", self.name()), || {
            let pods = self.pods(selector);
            if pods.len() == count {
                return Ok(pods);
            }
            let names: Vec<_> = pods.iter().map(name).collect();
            Err(format!("pods {names:?}, warnings {:#?}", self.warning_events()))
        })
    }

    /// Its events, in the core API's shape (`reason`, `message`, `type`, `involvedObject`).
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.list("Event", "")
    }

    /// Its events of type `Warning`, one line each. They say why a controller cannot create pods.
    pub fn warning_events(&self) -> Vec<String> {
        let line = |event: &Value| {
            let about = &event["involvedObject"];
            let [kind, name, reason, message] =
                [&about["kind"], &about["name"], &event["reason"], &event["message"]].map(text);
            format!("{kind}/{name}: {reason}: {message}")
        };
        self.events().iter().filter(|event| event["type"] == "Warning").map(line).collect()
    }
}

impl Deref for Namespace {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0
    }
}
