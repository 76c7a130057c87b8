//! Checks a pod's node constraints against those of a RuntimeClass.
//!
//! The API server merges a class's `scheduling` into each pod. Without this check, a conflict would show only in the
//! owner's events, as a pod that stays pending, or as a pod that the kubelet rejects.

use std::collections::BTreeMap;

use podsmith_api::cluster::sources::RUNTIME_CLASSES;
use podsmith_api::json::{items, text};
use podsmith_api::{
    Cached, Error, Object, Place, Pod, PodRequest, Refusal, Reply, Requirement, Resource, Result, Source, names, path,
};
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) const NODE: Resource = Resource::cluster_wide("", "v1", "Node", "nodes");

/// Nodes are read by name and not watched, because few pods set `nodeName`.
static NODES: Source<NodeLabels> = Source::all(NODE);

struct NodeLabels(BTreeMap<String, String>);

impl Cached for NodeLabels {
    fn read(json: Value) -> Option<Self> {
        Some(Self(Object::new(&json).entries(Place::Label).map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

/// Refuses a pod that conflicts with any of these classes. For a workload, also warns of classes that do not exist.
pub(crate) fn check(classes: &[&str], request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let cluster = request.context.cluster;
    let mut refusals = Vec::new();
    for &name in classes.iter().filter(|name| names::is_dns_subdomain(name)) {
        // The API server itself refuses a real pod whose class is missing, so a cache miss needs no live read.
        let class = match request.preview {
            Some(_) => cluster.get(&RUNTIME_CLASSES, "", name)?,
            None => cluster.peek(&RUNTIME_CLASSES, "", name),
        };
        let Some(class) = class else {
            if request.preview.is_some() && cluster.is_live() {
                reply.warn(format!("RuntimeClass {name:?} does not exist; pods that get it are refused until it does"));
            }
            continue;
        };
        if let Some(labels) = class.scheduling["nodeSelector"].as_object().filter(|labels| !labels.is_empty()) {
            let pool = NodePool { class: name, labels };
            refusals.extend(pool.check_node_selector(request.pod));
            refusals.extend(pool.check_affinity(request.pod));
            refusals.extend(pool.check_node_name(request, reply)?);
        }
    }
    Error::unless_empty(refusals)
}

/// The nodes that a class runs on.
#[derive(Clone, Copy)]
struct NodePool<'a> {
    class: &'a str,
    labels: &'a Map<String, Value>,
}

impl<'a> NodePool<'a> {
    fn labels(self) -> impl Iterator<Item = (&'a String, &'a str)> {
        self.labels.iter().map(|(key, value)| (key, text(value)))
    }

    fn describe(self) -> String {
        let labels: Vec<_> = self.labels().map(|(key, value)| format!("{key}={value}")).collect();
        format!("RuntimeClass {:?} runs only on nodes with {}", self.class, labels.join(","))
    }

    fn check_node_selector(self, pod: Pod<'a>) -> impl Iterator<Item = Refusal> {
        self.labels().filter_map(move |(key, needed)| {
            let requested = pod.spec()["nodeSelector"][key].as_str().filter(|requested| *requested != needed)?;
            let problem = format!("{requested:?} conflicts with the class: {}", self.describe());
            Some(Refusal::new(path!["spec", "nodeSelector", key], problem, "remove it, or use another executor"))
        })
    }

    /// Terms are ORed and their expressions are ANDed, so the pod conflicts only if every term has a conflicting
    /// expression.
    fn check_affinity(self, pod: Pod<'_>) -> Option<Refusal> {
        const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
        let terms = pod.spec()["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].as_array()?;
        let rules_out = |term: &Value| items(&term["matchExpressions"]).iter().any(|it| self.contradicts(it));
        (!terms.is_empty() && terms.iter().all(rules_out)).then(|| {
            let problem = format!("every term conflicts with the class: {}", self.describe());
            let fix = "let one term match those nodes, or use another executor";
            Refusal::new(path!["spec", "affinity", "nodeAffinity", REQUIRED], problem, fix)
        })
    }

    fn contradicts(self, expression: &Value) -> bool {
        let Some(value) = expression["key"].as_str().and_then(|key| self.labels.get(key)?.as_str()) else {
            return false;
        };
        let order = || Some(value.parse::<i64>().ok()?.cmp(&expression["values"][0].as_str()?.parse().ok()?));
        match expression["operator"].as_str() {
            Some("Gt") => order().is_none_or(|order| order.is_le()),
            Some("Lt") => order().is_none_or(|order| order.is_ge()),
            _ => Requirement::deserialize(expression).is_ok_and(|requirement| !requirement.holds(Some(value))),
        }
    }

    fn check_node_name(self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<Option<Refusal>> {
        let Some(name) = request.pod.spec()["nodeName"].as_str().filter(|name| names::is_dns_subdomain(name)) else {
            return Ok(None);
        };
        let cluster = request.context.cluster;
        let Some(node) = cluster.get(&NODES, "", name)? else {
            if cluster.is_live() {
                reply.warn(format!("nodeName {name:?} is not a node yet, and {}", self.describe()));
            }
            return Ok(None);
        };
        let fits = self.labels().all(|(key, needed)| node.0.get(key).is_some_and(|value| value == needed));
        Ok((!fits).then(|| {
            let problem = format!("node {name:?} conflicts with the class: {}", self.describe());
            Refusal::new(path!["spec", "nodeName"], problem, "name such a node, or use another executor")
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn affinity_conflicts_only_when_no_term_can_match() {
        let labels = json!({"pool": "wasm", "generation": "5"});
        let pool = NodePool { class: "spin", labels: labels.as_object().unwrap() };
        let is =
            |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
        let rows = [
            (vec![vec![is("pool", "In", &["gpu"])]], true),
            (vec![vec![is("pool", "In", &["gpu", "wasm"])]], false),
            (vec![vec![is("pool", "NotIn", &["wasm"])]], true),
            (vec![vec![is("pool", "DoesNotExist", &[])]], true),
            (vec![vec![is("pool", "Exists", &[])]], false),
            (vec![vec![is("generation", "Gt", &["5"])]], true),
            (vec![vec![is("generation", "Gt", &["4"])]], false),
            (vec![vec![is("generation", "Lt", &["5"])]], true),
            (vec![vec![is("generation", "Lt", &["10"])]], false),
            (vec![vec![is("zone", "In", &["a"])]], false),
            (vec![vec![is("zone", "In", &["a"]), is("pool", "In", &["gpu"])]], true),
            (vec![vec![is("zone", "In", &["a"])], vec![is("pool", "In", &["gpu"])]], false),
            (vec![], false),
        ];
        for (terms, conflicts) in rows {
            let terms: Vec<_> = terms.iter().map(|term| json!({"matchExpressions": term})).collect();
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            let pod = json!({"spec": {"affinity": {"nodeAffinity": required}}});
            assert_eq!(pool.check_affinity(Pod::new(&pod)).is_some(), conflicts, "{terms:?}");
        }
    }
}
