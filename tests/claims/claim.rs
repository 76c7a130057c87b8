//! One claim, as its author, the cluster and the broker see it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use podsmith_api::json::{items, pairs, text};
use podsmith_testbed::{Api, eventually};
use serde_json::{Value, json};

use crate::bed::{Bed, with};
use crate::proxy::BrokerCall;

/// A claim under test. Its name has to be unique in the cluster, since broker calls are looked up by it.
pub struct Claim<'a> {
    pub name: String,
    pub api: Api,
    bed: &'a Bed,
}

/// A claim for a small database at `main`, with `data` merged in. Its Secret is `<name>-creds`.
pub fn manifest(name: &str, data: Value) -> Value {
    let usual = json!({
        "claim-id": "1",
        "action": "create",
        "broker": "main",
        "service-id": "service-postgres",
        "plan-id": "plan-small",
        "target-name": format!("{name}-creds"),
    });
    let metadata = json!({"name": name, "labels": {"type": "service-plan-claim"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": with(usual, data)})
}

/// `data` for the plan whose every operation is asynchronous.
pub fn asynchronous(mut data: Value) -> Value {
    data["plan-id"] = json!("plan-large");
    data
}

/// `data` for the plan that hands out its credentials only once.
pub fn once_only(data: Value) -> Value {
    with(data, json!({"service-id": "service-redis", "plan-id": "plan-shared"}))
}

impl Bed {
    /// Creates a [`manifest`] in `apps`.
    pub fn claim(&self, name: &str, data: Value) -> Claim<'_> {
        self.claim_in("apps", name, data)
    }

    pub fn claim_in(&self, namespace: &str, name: &str, data: Value) -> Claim<'_> {
        let claim = self.claim_named(namespace, name);
        claim.api.create(&manifest(name, data));
        claim
    }

    /// Creates nothing.
    pub fn claim_named(&self, namespace: &str, name: &str) -> Claim<'_> {
        Claim { name: name.into(), api: self.cluster.within(namespace), bed: self }
    }
}

impl Claim<'_> {
    pub fn object(&self) -> Value {
        self.api.get("ConfigMap", &self.name)
    }

    pub fn get(&self, key: &str) -> String {
        text(&self.object()["data"][key]).to_owned()
    }

    pub fn edit(&self, data: Value) -> &Self {
        self.api.patch("ConfigMap", &self.name, &json!({"data": data}));
        self
    }

    pub fn annotate(&self, key: &str, value: &str) -> &Self {
        self.api.patch("ConfigMap", &self.name, &json!({"metadata": {"annotations": {key: value}}}));
        self
    }

    pub fn delete(&self) -> &Self {
        self.api.delete("ConfigMap", &self.name);
        self
    }

    #[track_caller]
    pub fn becomes(&self, status: &str) -> &Self {
        self.shows(status, &[])
    }

    /// Waits for a status whose description has all these parts.
    #[track_caller]
    pub fn shows(&self, status: &str, parts: &[&str]) -> &Self {
        eventually(&format!("{} is {status}, saying {parts:?}", self.name), || {
            let data = self.object()["data"].take();
            let description = text(&data["status-description"]);
            let is_shown = data["status"] == status && parts.iter().all(|part| description.contains(part));
            if is_shown { Ok(()) } else { Err(format!("{data}, after {:?}", self.kinds())) }
        });
        self
    }

    #[track_caller]
    pub fn wait_until_deleted(&self) {
        eventually(&format!("{} is gone", self.name), || {
            self.api.try_get("ConfigMap", &self.name).map_or(Ok(()), |claim| Err(claim["data"].to_string()))
        });
    }

    #[track_caller]
    pub fn has_event(&self, reason: &str, part: &str) {
        eventually(&format!("{} has the event {reason}, saying {part:?}", self.name), || {
            self.api.list("Event", "").iter().any(|event| {
                let is_about = event["involvedObject"]["name"] == *self.name && event["reason"] == reason;
                is_about && event["message"].as_str().is_some_and(|message| message.contains(part))
            })
        });
    }

    /// The decoded entries of the Secret that it names; `null` if there is none.
    pub fn secret(&self) -> Value {
        entries(&self.api, &format!("{}-creds", self.name))
    }

    /// The decoded entries of the Secret that pods mount.
    pub fn mounted(&self) -> Value {
        entries(&self.api, &format!("podsmith-claim-{}", self.name))
    }

    /// The instances that the broker has for it.
    pub fn instances(&self) -> Vec<Value> {
        let state = self.bed.broker.state();
        items(&state["instances"]).iter().filter(|it| it["context"]["instance_name"] == *self.name).cloned().collect()
    }

    /// For each of those instances, how many bindings it has.
    pub fn bindings(&self) -> Vec<usize> {
        self.instances().iter().map(|instance| items(&instance["bindings"]).len()).collect()
    }

    /// How many instances the broker has ever made for it.
    pub fn times_provisioned(&self) -> usize {
        items(&self.bed.broker.state()["provisioned"]).iter().filter(|it| it["instance_name"] == *self.name).count()
    }

    pub fn calls(&self, kind: &str) -> Vec<BrokerCall> {
        self.bed.proxy.calls(&self.name).into_iter().filter(|call| call.kind == kind).collect()
    }

    /// The kinds of its calls so far, in order.
    pub fn kinds(&self) -> Vec<String> {
        self.bed.proxy.calls(&self.name).into_iter().map(|call| call.kind).collect()
    }

    /// The broker has one instance with one binding, the claim shows their ids, and both Secrets are that binding's.
    #[track_caller]
    pub fn assert_bound_once(&self) {
        let (instances, data) = (self.instances(), self.object()["data"].take());
        let held: Vec<_> = instances.iter().map(|it| json!([it["id"], it["bindings"]])).collect();
        assert_eq!(held, [json!([data["instance-id"], [data["bind-id"]]])], "{}: {:?}", self.name, self.kinds());
        assert_eq!([&self.secret()["username"], &self.mounted()["username"]], [&data["bind-id"]; 2], "{}", self.name);
    }
}

pub fn entries(api: &Api, secret: &str) -> Value {
    let decoded = |value: &Value| {
        let bytes = BASE64_STANDARD.decode(text(value)).expect("base64");
        String::from_utf8(bytes).expect("text")
    };
    let Some(secret) = api.try_get("Secret", secret) else { return Value::Null };
    pairs(&secret["data"]).map(|(key, value)| (key.clone(), decoded(value))).collect()
}
