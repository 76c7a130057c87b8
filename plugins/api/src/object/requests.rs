//! What pods request, by the rules of Kubernetes' scheduler.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::pairs;
use crate::{Pod, Quantity};

/// Amounts by resource name, sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Requests(Vec<(Box<str>, Quantity)>);

impl Requests {
    /// A pod's effective requests, with `spec.overhead`.
    pub fn of_pod(pod: Pod<'_>) -> Self {
        let (mut requests, pod_level) = (Self::of_containers(pod), &pod.spec()["resources"]);
        // A pod-level request replaces the containers'. Where neither states one, the pod-level limit stands in.
        requests.combine(&Self::from_json(&pod_level["limits"]), |request, _| request);
        requests.combine(&Self::from_json(&pod_level["requests"]), |_, request| request);
        requests.add(&Self::from_json(&pod.spec()["overhead"]));
        requests.0.shrink_to_fit();
        requests
    }

    /// The most that a pod's containers request at any one time.
    pub fn of_containers(pod: Pod<'_>) -> Self {
        let (mut running, mut starting) = (BTreeMap::<&str, Quantity>::new(), BTreeMap::<&str, Quantity>::new());
        for container in pod.all_containers() {
            let resources = &container.json()["resources"];
            // The API server has not yet filled in the requests of a previewed pod's injected containers.
            let limits = amounts(&resources["limits"]).filter(|(name, _)| resources["requests"][name].is_null());
            for (name, amount) in amounts(&resources["requests"]).chain(limits) {
                if container.is_init() && !container.is_sidecar() {
                    // An init container runs together with only the sidecars that started before it.
                    let total = running.get(name).map_or(amount, |sidecars| amount + *sidecars);
                    starting.entry(name).and_modify(|most| *most = total.max(*most)).or_insert(total);
                } else {
                    running.entry(name).and_modify(|sum| *sum = *sum + amount).or_insert(amount);
                }
            }
        }
        for (name, total) in starting {
            running.entry(name).and_modify(|sum| *sum = total.max(*sum)).or_insert(total);
        }
        running.into_iter().collect()
    }

    /// From a map of quantities. What is not a quantity is left out; the API server refuses it.
    pub fn from_json(map: &Value) -> Self {
        amounts(map).collect()
    }

    /// A map of quantities, or `null` if there are none.
    pub fn to_json(&self) -> Value {
        let entries = self.0.iter().map(|(name, amount)| (name.to_string(), Value::from(amount.to_string())));
        if self.0.is_empty() { Value::Null } else { entries.collect() }
    }

    /// Adds the other's amounts.
    pub fn add(&mut self, other: &Self) {
        self.combine(other, |ours, theirs| ours + theirs);
    }

    /// The smaller amount of each resource.
    #[must_use]
    pub fn least(mut self, other: &Self) -> Self {
        self.0.retain_mut(|(name, amount)| {
            *amount = other.get(name).unwrap_or_default().min(*amount);
            !amount.is_zero()
        });
        self
    }

    /// Each resource and its amount, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// The amount of one resource.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.binary_search_by(|(known, _)| (**known).cmp(name)).ok().map(|found| self.0[found].1)
    }

    /// Merges in the other's amounts. `merge` decides for a resource that both have.
    fn combine(&mut self, other: &Self, merge: impl Fn(Quantity, Quantity) -> Quantity) {
        let sorted = self.0.len();
        for (name, amount) in &other.0 {
            match self.0[..sorted].binary_search_by(|(known, _)| known.cmp(name)) {
                Ok(found) => self.0[found].1 = merge(self.0[found].1, *amount),
                Err(_) => self.0.push((name.clone(), *amount)),
            }
        }
        self.0.sort();
    }
}

fn amounts(map: &Value) -> impl Iterator<Item = (&str, Quantity)> {
    pairs(map).filter_map(|(name, it)| Some((name.as_str(), Quantity::from_json(it).ok()?)))
}

/// From amounts of different resources.
impl<'a> FromIterator<(&'a str, Quantity)> for Requests {
    fn from_iter<I: IntoIterator<Item = (&'a str, Quantity)>>(amounts: I) -> Self {
        let mut amounts: Vec<_> = amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect();
        amounts.sort();
        Self(amounts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu(amount: &str) -> Value {
        json!({"resources": {"requests": {"cpu": amount}}})
    }

    fn sidecar(amount: &str) -> Value {
        json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": amount}}})
    }

    #[test]
    fn a_pod_requests_what_the_scheduler_counts() {
        let rows = [
            ("nothing", json!({"containers": [{}]}), Value::Null),
            ("containers add up", json!({"containers": [cpu("1"), cpu("250m")]}), json!({"cpu": "1250m"})),
            (
                "a limit stands in for a missing request",
                json!({"containers": [{"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "2", "memory": "1Gi"}}}]}),
                json!({"cpu": "1", "memory": "1Gi"}),
            ),
            (
                "the largest init container",
                json!({"initContainers": [cpu("3"), cpu("2")], "containers": [cpu("1")]}),
                json!({"cpu": "3"}),
            ),
            (
                "a sidecar runs beside the containers",
                json!({"initContainers": [sidecar("1")], "containers": [cpu("1")]}),
                json!({"cpu": "2"}),
            ),
            (
                "and beside later init containers only",
                json!({"initContainers": [cpu("4"), sidecar("2"), cpu("3"), sidecar("1")], "containers": [cpu("1")]}),
                json!({"cpu": "5"}),
            ),
            (
                "a pod-level request replaces the containers'",
                json!({"resources": {"requests": {"cpu": "4"}}, "containers": [cpu("1")]}),
                json!({"cpu": "4"}),
            ),
            (
                "a pod-level limit counts only where no container has a request",
                json!({"resources": {"limits": {"cpu": "4", "memory": "1Gi"}}, "containers": [cpu("1")]}),
                json!({"cpu": "1", "memory": "1Gi"}),
            ),
            (
                "overhead comes on top",
                json!({"overhead": {"cpu": "250m"}, "resources": {"requests": {"cpu": "1"}}, "containers": [{}]}),
                json!({"cpu": "1250m"}),
            ),
        ];
        for (name, spec, expected) in rows {
            assert_eq!(Requests::of_pod(Pod::new(&json!({"spec": spec}))).to_json(), expected, "{name}");
        }
    }
}
