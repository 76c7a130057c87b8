//! A dry run counts a replacement on top of the pod that it replaces, so a full quota refuses it wrongly.

use podsmith_api::{Pod, Quantity};
use serde_json::Value;

/// Whether `message` is a ResourceQuota's refusal of a pod that would fit once `old` is gone.
///
/// The message reads `exceeded quota: q, requested: pods=1,cpu=2, used: pods=3,cpu=4, limited: pods=3,cpu=5`.
pub fn fits_without(old: Pod<'_>, message: &str) -> bool {
    let read = || {
        let (_, rest) = message.split_once("exceeded quota: ")?.1.split_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, limited) = rest.split_once(", limited: ")?;
        let fits = |(resource, extra): (&str, Quantity)| {
            let of = |list| amounts(list).find(|(name, _)| *name == resource).map(|(_, amount)| amount);
            of(used).zip(of(limited)).is_some_and(|(used, limit)| used + extra <= limit + quota_usage(old, resource))
        };
        Some(amounts(requested).next().is_some() && amounts(requested).all(fits))
    };
    read().unwrap_or(false)
}

fn amount(value: &Value) -> Option<Quantity> {
    Quantity::from_json(value).ok().filter(|_| !value.is_null())
}

fn amounts(list: &str) -> impl Iterator<Item = (&str, Quantity)> {
    list.split(',')
        .filter_map(|pair| pair.split_once('=').and_then(|(name, amount)| Some((name, amount.parse().ok()?))))
}

/// What a quota charges the pod for one resource.
fn quota_usage(pod: Pod<'_>, resource: &str) -> Quantity {
    let (map, name) = match resource.split_once('.') {
        _ if matches!(resource, "pods" | "count/pods") => return "1".parse().unwrap_or_default(),
        Some((map @ ("limits" | "requests"), name)) => (map, name),
        _ => ("requests", resource),
    };
    let running = pod.all_containers().filter(|container| !container.is_init() || container.is_sidecar());
    let amounts = running.filter_map(|container| amount(&container.json()["resources"][map][name]));
    let together = amounts.fold(Quantity::default(), |sum, amount| sum + amount);
    let at_start = pod.init_containers().filter_map(|container| amount(&container.json()["resources"][map][name]));
    let overhead = amount(&pod.spec()["overhead"][name]).filter(|_| !together.is_zero()).unwrap_or_default();
    let pod_level = amount(&pod.spec()["resources"][map][name]);
    pod_level.unwrap_or_else(|| at_start.fold(together, Quantity::max)) + overhead
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quota_is_checked_without_the_old_pod() {
        let rows = [
            ("exceeded quota: q, requested: pods=1, used: pods=3, limited: pods=3", true),
            ("exceeded quota: q, requested: pods=1, used: pods=4, limited: pods=3", false),
            (
                "exceeded quota: q, requested: limits.cpu=3,pods=1, used: limits.cpu=4,pods=3, limited: limits.cpu=5,pods=3",
                true,
            ),
            ("exceeded quota: q, requested: limits.cpu=3100m, used: limits.cpu=4, limited: limits.cpu=5", false),
            ("exceeded quota: q, requested: cpu=3, used: cpu=4, limited: cpu=5", false),
            ("failed quota: q: must specify limits.memory", false),
        ];
        let old = json!({"spec": {"containers": [{"resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "1"}}}]}});
        for (message, expected) in rows {
            assert_eq!(
                fits_without(Pod::new(&old), &format!("pods \"a\" is forbidden: {message}")),
                expected,
                "{message}"
            );
        }
    }
}
