//! The chain on objects in memory, and ways to read its result.

use podsmith_api::json::{items, text};
use podsmith_engine::offline::{Admitted, Offline};
use podsmith_testbed::fluid::RUNTIMES;
use serde_json::{Value, json};

use crate::inputs::{Dataset, config};

pub const SERVERFUL: &str = "fuse.serverful.fluid.io/inject";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// A Thin dataset in the namespace of pods that name none.
pub fn dataset(name: &str) -> Dataset {
    Dataset::new("default", name)
}

impl Dataset {
    pub fn attribute(mut self, name: &str, value: &str) -> Self {
        self.volume["spec"]["csi"]["volumeAttributes"][name] = json!(value);
        self
    }

    pub fn of_type(mut self, runtime_type: &str) -> Self {
        let (_, kind) = RUNTIMES.iter().find(|(name, _)| *name == runtime_type).expect("a runtime type");
        self.dataset["status"]["runtimes"][0]["type"] = json!(runtime_type);
        self.runtime["kind"] = json!(kind);
        self
    }

    /// Makes its fuse container mount another claim.
    pub fn on_top_of(mut self, claim: &str) -> Self {
        self.mount(json!({"name": format!("below-{claim}"), "persistentVolumeClaim": {"claimName": claim}}));
        self
    }

    pub fn fuse_on(mut self, node_selector: Value) -> Self {
        self.runtime["spec"]["fuse"] = json!({"nodeSelector": node_selector});
        self
    }

    pub fn cached_in(mut self, zone: &str) -> Self {
        let term =
            json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}]});
        self.runtime["status"] = json!({"cacheAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}});
        self
    }
}

pub fn chain(settings: Value, datasets: &[Dataset]) -> Offline {
    chain_on(settings, datasets.iter().flat_map(Dataset::objects).collect())
}

pub fn chain_on(settings: Value, objects: Vec<Value>) -> Offline {
    podsmith::offline(&config(settings), objects).expect("a good config")
}

/// The pod that a chain admits. Sent again, it has to get no patch.
#[track_caller]
pub fn admitted(chain: &Offline, pod: &Value) -> Value {
    let Admitted { object, refusals, .. } = chain.admit(pod);
    assert_eq!(refusals, []);
    let again = chain.admit(&object);
    assert_eq!((again.patch, again.refusals), (vec![], vec![]), "on reinvocation");
    object
}

/// As [`admitted`], with the default settings.
#[track_caller]
pub fn mutated(datasets: &[Dataset], pod: &Value) -> Value {
    admitted(&chain(json!({}), datasets), pod)
}

#[track_caller]
pub fn assert_refused(chain: &Offline, pod: &Value, reason: &str) {
    let refusals: Vec<_> = chain.admit(pod).refusals.iter().map(ToString::to_string).collect();
    assert!(matches!(&refusals[..], [only] if only.contains(reason)), "expected {reason:?}, got {refusals:?}");
}

pub fn labelled(mut pod: Value, key: &str, value: &str) -> Value {
    pod["metadata"]["labels"][key] = json!(value);
    pod
}

pub fn annotated(mut pod: Value, key: &str, value: &str) -> Value {
    pod["metadata"]["annotations"][key] = json!(value);
    pod
}

pub fn deployment(pod: &Value) -> Value {
    let labels = &pod["metadata"]["labels"];
    let metadata = json!({"labels": labels, "annotations": pod["metadata"]["annotations"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": metadata, "spec": pod["spec"]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "readers"}, "spec": spec})
}

pub fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(|entry| text(&entry["name"])).collect()
}

#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// What a container's postStart hook gives to `bash -c`.
pub fn hook(container: &Value) -> &str {
    text(&container["lifecycle"]["postStart"]["exec"]["command"][2])
}

/// Each required term, as `key=value key=value`.
pub fn required(pod: &Value) -> Vec<String> {
    items(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]).iter().map(term).collect()
}

/// Each preferred term, as `weight key=value`.
pub fn preferred(pod: &Value) -> Vec<String> {
    let terms = items(&pod["spec"]["affinity"]["nodeAffinity"][PREFERRED]);
    terms.iter().map(|it| format!("{} {}", it["weight"], term(&it["preference"]))).collect()
}

fn term(term: &Value) -> String {
    let expressions = items(&term["matchExpressions"]).iter().chain(items(&term["matchFields"]));
    expressions.map(|it| format!("{}={}", text(&it["key"]), text(&it["values"][0]))).collect::<Vec<_>>().join(" ")
}
