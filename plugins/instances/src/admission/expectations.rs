//! Counts the pods that this replica gave a template and that its watch has not shown yet.
//!
//! This only makes admission's guess better. Other replicas' pods are not in it, so the leader confirms each guess
//! before the pod can start. An expectation is met by the next new pod of its owner and template.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use podsmith_api::Result;

use crate::list::List;
use crate::pod_summary::PodSummary;

/// A pod that the watch has not shown by now was most likely refused after admission.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The expected pods, by their owner's uid.
#[derive(Default)]
pub struct Expectations(Mutex<HashMap<String, Expected>>);

struct Expected {
    /// The templates that were given out and when, oldest first.
    pending: VecDeque<(String, Instant)>,
    /// The pods that cannot meet an expectation, because they existed before it or have met one.
    seen: HashSet<u64>,
}

/// A pod that needs a template.
#[derive(Clone, Copy)]
pub struct NewPod<'a> {
    pub owner_uid: &'a str,
    pub list: &'a List,
    pub now: Instant,
}

impl Expectations {
    /// Calls `choose` with how many pods each template has, cached or expected. If `will_be_created` then says so, a
    /// pod of the chosen template is expected. `pods` lists the owner's cached pods.
    pub fn choose(
        &self,
        pod: NewPod<'_>,
        pods: impl FnOnce() -> Result<Vec<Arc<PodSummary>>>,
        choose: impl FnOnce(&mut [u64]) -> Option<usize>,
        will_be_created: impl FnOnce(usize) -> bool,
    ) -> Result<Option<usize>> {
        let (mut by_owner, templates) = (self.0.lock(), &pod.list.templates);
        // Read under the lock, or a pod could meet its expectation in between and be counted nowhere.
        let pods = pods()?;
        let mut by_name = HashMap::<&str, u64>::new();
        pods.iter().filter(|pod| pod.is_active()).for_each(|pod| *by_name.entry(&pod.template).or_default() += 1);
        if let Some(expected) = by_owner.get_mut(pod.owner_uid) {
            pods.iter().for_each(|pod| expected.observe(pod));
            expected.expire(pod.now);
            expected.pending.iter().for_each(|(template, _)| *by_name.entry(template).or_default() += 1);
        }
        let mut taken: Vec<_> =
            templates.iter().map(|it| by_name.get(it.name.as_str()).copied().unwrap_or(0)).collect();
        let chosen = choose(&mut taken);
        if let Some(index) = chosen.filter(|index| will_be_created(*index)) {
            if !by_owner.contains_key(pod.owner_uid) {
                by_owner.retain(|_, expected| expected.expire(pod.now));
            }
            let new = || Expected { pending: VecDeque::new(), seen: pods.iter().map(|pod| pod.id).collect() };
            let expected = by_owner.entry(pod.owner_uid.to_owned()).or_insert_with(new);
            expected.pending.push_back((templates[index].name.clone(), pod.now));
        }
        Ok(chosen)
    }

    /// Notes a pod that the watch shows. Without this, a pod that is deleted before the next admission would count
    /// until its expectation expires.
    pub fn observe(&self, pod: &PodSummary) {
        let mut by_owner = self.0.lock();
        let Some(expected) = by_owner.get_mut(&pod.owner_uid) else { return };
        expected.observe(pod);
        if expected.pending.is_empty() {
            by_owner.remove(&pod.owner_uid);
        }
    }
}

impl Expected {
    fn observe(&mut self, pod: &PodSummary) {
        if self.seen.insert(pod.id)
            && let Some(position) = self.pending.iter().position(|(template, _)| *template == pod.template)
        {
            self.pending.remove(position);
        }
    }

    /// Returns whether any pod is still expected.
    fn expire(&mut self, now: Instant) -> bool {
        self.pending.retain(|(_, since)| now.duration_since(*since) < TIMEOUT);
        !self.pending.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(id: u64, template: &str) -> Arc<PodSummary> {
        Arc::new(PodSummary::of_template(id, template))
    }

    fn choose(expectations: &Expectations, pods: &[Arc<PodSummary>], reserve: bool, now: Instant) -> Option<usize> {
        let list = List::parse("[{name: a, replicas: 2}, {name: b}]").unwrap();
        let (pod, layout) = (NewPod { owner_uid: "owner", list: &list, now }, list.layout(0));
        expectations.choose(pod, || Ok(pods.to_vec()), |taken| layout.first_missing(9, taken), |_| reserve).unwrap()
    }

    #[test]
    fn a_pod_counts_once_whether_or_not_the_watch_has_shown_it() {
        let (expectations, now) = (Expectations::default(), Instant::now());
        assert_eq!(choose(&expectations, &[], true, now), Some(0));
        assert_eq!(choose(&expectations, &[pod(1, "a")], true, now), Some(0));
        expectations.observe(&pod(1, "a"));
        assert_eq!(choose(&expectations, &[pod(1, "a")], true, now), Some(1));
        assert_eq!(choose(&expectations, &[pod(1, "a"), pod(2, "b")], true, now), None);
    }

    #[test]
    fn a_dry_run_is_not_counted() {
        let (expectations, now) = (Expectations::default(), Instant::now());
        assert_eq!([(); 3].map(|()| choose(&expectations, &[], false, now)), [Some(0); 3]);
        assert!(expectations.0.lock().is_empty());
    }

    #[test]
    fn a_pod_that_was_created_and_deleted_stops_counting_at_once() {
        let (expectations, now, others) = (Expectations::default(), Instant::now(), [pod(1, "a"), pod(2, "a")]);
        assert_eq!(choose(&expectations, &others, true, now), Some(1));
        expectations.observe(&pod(3, "b"));
        assert!(expectations.0.lock().is_empty());
        assert_eq!(choose(&expectations, &others, true, now), Some(1));
    }

    #[test]
    fn a_pod_that_was_never_created_stops_counting_after_the_timeout() {
        let (expectations, now, others) = (Expectations::default(), Instant::now(), [pod(1, "a"), pod(2, "a")]);
        assert_eq!(choose(&expectations, &others, true, now), Some(1));
        assert_eq!(choose(&expectations, &others, true, now + TIMEOUT / 2), None);
        assert_eq!(choose(&expectations, &others, true, now + TIMEOUT), Some(1));
    }
}
