//! Builds the requests to a broker. Each depends only on the record, so a retry is identical to the first attempt.

use reqwest::Method;
use serde_json::{Value, json};

use crate::record::{Instance, ObjectRef, Stage, Task};

pub struct Request {
    pub(super) method: Method,
    /// The segments after `/v2`, not yet escaped.
    pub(super) path: Vec<String>,
    pub(super) query: Vec<(&'static str, String)>,
    pub(super) body: Option<Value>,
}

impl Request {
    pub(super) fn catalog() -> Self {
        Self { method: Method::GET, path: vec!["catalog".into()], query: Vec::new(), body: None }
    }

    /// The call that a task makes at a stage.
    pub fn new(namespace: &ObjectRef, instance: &Instance, task: &Task, stage: &Stage) -> Self {
        let mut path = vec!["service_instances".to_owned(), instance.id.clone()];
        path.extend(task.binding_id().into_iter().flat_map(|id| ["service_bindings".to_owned(), id.to_owned()]));
        let mut query = vec![("service_id", instance.service_id.clone()), ("plan_id", instance.plan_id.clone())];
        let incomplete = ("accepts_incomplete", "true".to_owned());
        let (mut method, mut body) = (Method::GET, None);
        match stage {
            Stage::Send | Stage::Parked if task.creates() => {
                (method, query, body) = (Method::PUT, vec![incomplete], Some(put_body(namespace, instance, task)));
            }
            Stage::Send | Stage::Parked => {
                method = Method::DELETE;
                query.push(incomplete);
            }
            Stage::Poll { operation } => {
                path.push("last_operation".into());
                query.extend(operation.iter().filter(|it| !it.is_empty()).map(|it| ("operation", it.clone())));
            }
            Stage::Probe => path.push("last_operation".into()),
            Stage::Fetch => {}
        }
        Self { method, path, query, body }
    }

    /// Names the binding that the new one replaces. `service_id` and `plan_id` stay, since many brokers require them.
    pub fn with_predecessor(mut self, predecessor: Option<&str>) -> Self {
        if let (Some(body), Some(predecessor)) = (&mut self.body, predecessor) {
            body["predecessor_binding_id"] = json!(predecessor);
        }
        self
    }
}

fn put_body(namespace: &ObjectRef, instance: &Instance, task: &Task) -> Value {
    let mut body = json!({
        "service_id": instance.service_id,
        "plan_id": instance.plan_id,
        "context": {"platform": "kubernetes", "namespace": namespace.name, "clusterid": instance.cluster_id},
        "parameters": {},
    });
    if *task == Task::Provision {
        body["organization_guid"] = json!(instance.cluster_id);
        body["space_guid"] = json!(namespace.uid);
        body["context"]["instance_name"] = json!(instance.name);
        body["parameters"] = json!(instance.parameters);
    } else {
        // Any pod of the namespace can mount the credentials, so the namespace is the app.
        body["bind_resource"] = json!({"app_guid": namespace.uid});
    }
    body
}
