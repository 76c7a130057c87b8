//! Builders for datasets, pods and configs.

use podsmith_api::json::text;
use serde_json::{Value, json};

pub const SERVERLESS: &str = "serverless.fluid.io/inject";

/// The objects that Fluid's controllers create for a dataset.
#[derive(Clone)]
pub struct Dataset {
    pub dataset: Value,
    pub runtime: Value,
    pub daemon_set: Value,
    pub volume: Value,
    pub claim: Value,
}

impl Dataset {
    /// The example's Thin dataset, under another name.
    pub fn new(namespace: &str, name: &str) -> Self {
        let example = include_str!("../../manifests/examples/fluid/dataset.yaml");
        let objects = documents(&example.replace("studio", namespace).replace("photos", name));
        let [dataset, runtime, daemon_set, volume, claim] = objects.try_into().expect("five objects");
        Self { dataset, runtime, daemon_set, volume, claim }
    }

    /// The spec of the DaemonSet's pods.
    pub fn fuse_pod(&mut self) -> &mut Value {
        &mut self.daemon_set["spec"]["template"]["spec"]
    }

    /// Gives the fuse container one more volume, at `/NAME`.
    pub fn mount(&mut self, volume: Value) {
        let mount = json!({"name": volume["name"], "mountPath": format!("/{}", text(&volume["name"]))});
        push(&mut self.fuse_pod()["containers"][0]["volumeMounts"], mount);
        push(&mut self.fuse_pod()["volumes"], volume);
    }

    pub fn objects(&self) -> [Value; 5] {
        [&self.dataset, &self.runtime, &self.daemon_set, &self.volume, &self.claim].map(Value::clone)
    }
}

/// A pod with a class label, whose container `app` mounts each claim at `/data/CLAIM`.
pub fn pod(class: &str, claims: &[&str]) -> Value {
    let mount = |claim: &&str| json!({"name": claim, "mountPath": format!("/data/{claim}")});
    let volume = |claim: &&str| json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    let app = json!({"name": "app", "image": "app", "volumeMounts": Value::from_iter(claims.iter().map(mount))});
    let spec = json!({"containers": [app], "volumes": Value::from_iter(claims.iter().map(volume))});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "reader", "labels": {class: "true"}}, "spec": spec})
}

/// Adds an init container `prepare`, like the pod's first container.
pub fn with_init_container(mut pod: Value) -> Value {
    pod["spec"]["initContainers"] = json!([pod["spec"]["containers"][0]]);
    pod["spec"]["initContainers"][0]["name"] = json!("prepare");
    pod
}

/// A config that enables the plugin, with these settings.
pub fn config(mut settings: Value) -> String {
    settings["enabled"] = json!(true);
    json!({"apiVersion": "podsmith.dev/v1", "kind": "Config", "plugins": {"fluid": settings}}).to_string()
}

pub fn documents(text: &str) -> Vec<Value> {
    podsmith_yaml::documents(text).expect("YAML").into_iter().map(|document| document.value).collect()
}

pub fn push(list: &mut Value, entry: Value) {
    list.as_array_mut().expect("a list").push(entry);
}
