//! What some of a gang's pods request together.

use std::collections::BTreeSet;

use podsmith_api::{Quantity, Requests};

/// The pods that one member of a gang may bring.
#[derive(Debug, Clone, Default)]
pub struct Demand {
    /// Each kind of pod, and how many there are of it.
    pub pod_sets: Vec<(Requests, u32)>,
    /// How many of them are there at once.
    pub at_once: u32,
}

impl Demand {
    /// The least that any `count` of these members' pods request together. A scheduler holds back a group whose
    /// `minResources` do not fit, so anything more could stop a gang that has room.
    pub fn least_total(demands: &[Self], count: u32) -> Requests {
        let pod_sets = demands.iter().flat_map(|demand| &demand.pod_sets);
        let names: BTreeSet<_> = pod_sets.flat_map(|(requests, _)| requests.iter()).map(|(name, _)| name).collect();
        let total = |name: &str| {
            let offered = demands.iter().flat_map(|demand| {
                smallest(
                    demand.pod_sets.iter().map(|(requests, pods)| (requests.get(name).unwrap_or_default(), *pods)),
                    demand.at_once,
                )
            });
            smallest(offered, count).fold(Quantity::default(), |sum, (amount, pods)| sum + amount * pods)
        };
        let totals = names.into_iter().map(|name| (name, total(name)));
        totals.filter(|(_, total)| !total.is_zero()).collect()
    }
}

/// The `count` pods that request least, from amounts and how many pods request each.
fn smallest(amounts: impl Iterator<Item = (Quantity, u32)>, mut count: u32) -> impl Iterator<Item = (Quantity, u32)> {
    let mut amounts: Vec<_> = amounts.collect();
    amounts.sort();
    amounts.into_iter().map(move |(amount, pods)| {
        let taken = pods.min(count);
        count -= taken;
        (amount, taken)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn part_of_a_gang_needs_what_its_smallest_pods_request() {
        let leader = Requests::from_json(&json!({"cpu": "4", "memory": "1Gi", "example.com/gpu": 1}));
        let worker = Requests::from_json(&json!({"cpu": "1", "memory": "2Gi"}));
        let member = |at_once| Demand { pod_sets: vec![(leader.clone(), 1), (worker.clone(), 2)], at_once };
        let rows = [
            ("all", vec![member(3)], 3, json!({"cpu": "6", "memory": "5Gi", "example.com/gpu": "1"})),
            ("two of three", vec![member(3)], 2, json!({"cpu": "2", "memory": "3Gi"})),
            ("members still to come add nothing", vec![member(1)], 5, json!({"cpu": "1", "memory": "1Gi"})),
            ("two members", vec![member(1), member(2)], 3, json!({"cpu": "3", "memory": "4Gi"})),
        ];
        for (name, demands, count, expected) in rows {
            assert_eq!(Demand::least_total(&demands, count).to_json(), expected, "{name}");
        }
    }
}
