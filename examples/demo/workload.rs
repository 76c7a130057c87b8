//! An applied workload and its pods.

use crate::changes::{MUTATED_BY, changes, key_values};
use podsmith_testbed::{Namespace, name};
use serde_json::Value;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Workload {
    pub title: String,
    /// How many pods it should have.
    pub size: usize,
    template: Value,
    selector: PodSelector,
}

enum PodSelector {
    Selector(String),
    BarePod(String),
}

impl Workload {
    /// Returns `None` for kinds whose pods the demo does not show.
    pub fn of(object: &Value) -> Option<Self> {
        let (kind, spec) = (object["kind"].as_str()?, &object["spec"]);
        let title = format!("{kind} {}", name(object));
        let size = match kind {
            "Deployment" | "ReplicaSet" | "StatefulSet" => spec["replicas"].as_u64()?,
            "Job" => spec["parallelism"].as_u64()?.min(spec["completions"].as_u64().unwrap_or(u64::MAX)),
            "Pod" => {
                let template = serde_json::from_str(object["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()?;
                return Some(Self { title, size: 1, template, selector: PodSelector::BarePod(name(object).into()) });
            }
            _ => return None,
        };
        let selector = PodSelector::Selector(key_values(&spec["selector"]["matchLabels"]).join(","));
        Some(Self { title, size: size.try_into().ok()?, template: spec["template"].clone(), selector })
    }

    pub fn pods(&self, namespace: &Namespace) -> Vec<Value> {
        match &self.selector {
            PodSelector::Selector(selector) => namespace.pods(selector),
            PodSelector::BarePod(name) => namespace.try_get("Pod", name).into_iter().collect(),
        }
    }

    /// Describes how each pod was mutated. Pods with the same changes are listed together.
    pub fn describe(&self, pods: &[Value]) -> String {
        let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
        for pod in pods {
            let summary = self.summary(pod);
            match groups.iter_mut().find(|(_, other)| *other == summary) {
                Some((names, _)) => names.push(name(pod)),
                None => groups.push((vec![name(pod)], summary)),
            }
        }
        let groups: String =
            groups.iter().map(|(names, summary)| format!("  {}\n{summary}", names.join(", "))).collect();
        format!("{}\n{groups}", self.title)
    }

    fn summary(&self, pod: &Value) -> String {
        let plugins = pod["metadata"]["annotations"][MUTATED_BY].as_str().unwrap_or("no plugin");
        let lines = [("mutated by", plugins.replace(',', ", "))].into_iter().chain(changes(&self.template, pod));
        lines.map(|(field, change)| format!("    {field:<18}{change}\n")).collect()
    }
}
