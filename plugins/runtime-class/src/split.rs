//! Splits pods among classes, by weighted rendezvous hashing.
//!
//! Each class gets a score for the pod, scaled by its weight, and the lowest score wins. So a pod's class does not
//! depend on the order of the list, and changing one weight moves pods only to or from that class. Pods must keep their
//! class across releases, so never change the identities or the arithmetic here.

use podsmith_api::{PodRequest, Result, names};

/// Classes with their weights.
#[derive(Debug, Default)]
pub(crate) struct Split(Vec<Share>);

#[derive(Debug)]
struct Share {
    class: String,
    weight: u32,
    seed: u64,
}

impl Split {
    pub fn new<'c>(weights: impl IntoIterator<Item = (&'c str, u32)>) -> Self {
        let share = |(class, weight): (&str, u32)| Share { class: class.into(), weight, seed: names::hash(&[class]) };
        Self(weights.into_iter().map(share).collect())
    }

    pub fn single(class: &str) -> Self {
        Self::new([(class, 1)])
    }

    /// Every class, including those with weight 0.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|share| share.class.as_str())
    }

    /// The classes that can be picked.
    pub fn candidates(&self) -> impl Iterator<Item = &str> {
        self.weighted().map(|share| share.class.as_str())
    }

    /// Picks the pod's class. Returns `None` if there are no classes.
    pub fn pick(&self, request: &PodRequest<'_>) -> Result<Option<&str>> {
        if self.candidates().nth(1).is_none() {
            return Ok(self.candidates().next());
        }
        Ok(self.class_for(identity(request)?))
    }

    fn class_for(&self, identity: u64) -> Option<&str> {
        let scores = self.weighted().map(|share| (share.score(identity), share.class.as_str()));
        scores.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, class)| class)
    }

    fn weighted(&self) -> impl Iterator<Item = &Share> {
        self.0.iter().filter(|share| share.weight > 0)
    }
}

impl Share {
    /// An exponentially distributed score whose rate is the weight. The chance of having the lowest score is then
    /// proportional to the weight.
    fn score(&self, identity: u64) -> f64 {
        let uniform = ((mix(identity ^ self.seed) >> 11) + 1) as f64 / (1u64 << 53) as f64;
        -uniform.ln() / f64::from(self.weight)
    }
}

/// SplitMix64's finalizer, which is much cheaper than a SHA-256 for each class.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A hash that a pod shares with its replacement and with the rest of its gang. It is random if there is no stable
/// identity.
fn identity(request: &PodRequest<'_>) -> Result<u64> {
    let (pod, namespace) = (request.pod, request.context.namespace);
    Ok(if let Some(gang) = request.gang()? {
        names::hash(&[namespace, "gang", &gang])
    } else if let Some((owner, ordinal)) = pod.controller().zip(pod.ordinal()) {
        names::hash(&[namespace, owner.kind, owner.name, &ordinal.to_string()])
    } else if !pod.name().is_empty() {
        names::hash(&[namespace, "Pod", pod.name()])
    } else if let Some(preview) = request.preview {
        names::hash(&[namespace, "preview", preview.owner.top().name(), &preview.position.to_string()])
    } else {
        fastrand::u64(..)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PODS: usize = 10_000;

    fn assign(weights: &[(&str, u32)]) -> Vec<String> {
        let split = Split::new(weights.iter().copied());
        (0..PODS).map(|pod| split.class_for(names::hash(&[&pod.to_string()])).unwrap().to_owned()).collect()
    }

    fn assert_share(count: usize, share: f64, what: &str) {
        let deviation = (PODS as f64 * share * (1.0 - share)).sqrt();
        assert!((count as f64 - PODS as f64 * share).abs() <= 4.0 * deviation, "{what}: {count} of {PODS}");
    }

    #[test]
    fn shares_follow_the_weights() {
        let rows: [&[(&str, u32)]; 4] = [
            &[("a", 90), ("b", 10)],
            &[("a", 1), ("b", 2), ("c", 3), ("d", 0)],
            &[("a", 999), ("b", 1)],
            &[("a", u32::MAX), ("b", u32::MAX)],
        ];
        for weights in rows {
            let total: f64 = weights.iter().map(|(_, weight)| f64::from(*weight)).sum();
            let classes = assign(weights);
            for (class, weight) in weights {
                let count = classes.iter().filter(|picked| picked == class).count();
                assert_share(count, f64::from(*weight) / total, &format!("{class} in {weights:?}"));
            }
        }
    }

    #[test]
    fn a_change_moves_only_the_pods_that_it_has_to() {
        type Weights = &'static [(&'static str, u32)];
        let rows: [(&str, Weights, Weights, f64); 5] = [
            ("widen a trial", &[("a", 90), ("new", 10)], &[("a", 70), ("new", 30)], 0.2),
            ("add a class", &[("a", 1), ("b", 2)], &[("a", 1), ("new", 1), ("b", 2)], 0.25),
            ("raise one of three", &[("a", 1), ("b", 1), ("new", 2)], &[("a", 1), ("b", 1), ("new", 6)], 0.25),
            ("reorder", &[("a", 3), ("b", 1)], &[("b", 1), ("a", 3)], 0.0),
            ("rescale", &[("a", 3), ("b", 1)], &[("a", 75), ("b", 25)], 0.0),
        ];
        for (what, before, after, least) in rows {
            let moved: Vec<_> = assign(before).into_iter().zip(assign(after)).filter(|(old, new)| old != new).collect();
            assert!(moved.iter().all(|(_, new)| new == "new"), "{what}");
            assert_share(moved.len(), least, what);
        }
    }
}
