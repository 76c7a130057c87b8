//! What each of an owner's pods should have.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use podsmith_api::{Cluster, Error, Owner, Result, WorkloadKind};

use crate::Instances;
use crate::admission::check_ordinals;
use crate::base::{Base, at_revision};
use crate::fallback_state::FallbackState;
use crate::keys::{INSTANCES, REQUESTED};
use crate::list::{List, Template};
use crate::overlay::Overlay;
use crate::pod_summary::{PodSummary, fingerprint};
use crate::record::Record;
use crate::update_request::has_current_digest;

/// What a pod should have: an instance template, or none, over the pod template of the pod's own revision.
pub struct Desired {
    /// The pod's owner, with the pod template of that revision.
    pub owner: Owner,
    list: Arc<List>,
    pub index: Option<usize>,
    pub record: Record,
    pub fingerprint: u64,
}

impl Desired {
    /// `is_outdated` says that the owner's pod template is an old one, for which the list need not have been written.
    pub fn new(owner: Owner, list: Arc<List>, index: Option<usize>, is_outdated: bool) -> Result<Self> {
        let overlay = index.map(|index| Overlay::new(&list, index, Base::of(&owner)));
        let record = overlay.as_ref().map(Overlay::record).unwrap_or_default();
        if let Some(overlay) = overlay.filter(|_| !is_outdated) {
            Error::unless_empty(overlay.conflicts)?;
        }
        Ok(Self { fingerprint: fingerprint(&record.to_string()), owner, list, index, record })
    }

    pub fn template(&self) -> Option<&Template> {
        self.list.templates.get(self.index?)
    }

    /// The template's name. It is empty for a base pod.
    pub fn name(&self) -> &str {
        self.template().map_or("", |template| &template.name)
    }

    pub fn is_met_by(&self, pod: &PodSummary) -> bool {
        pod.record == self.fingerprint && pod.template == self.name()
    }

    /// The position whose preview shows what the pod should be.
    pub fn position(&self, pod: &PodSummary) -> u32 {
        match pod.ordinal {
            Some(ordinal) => ordinal.saturating_sub(self.owner.direct().first_ordinal()),
            None => self.list.for_owner(&self.owner).preview_position(self.index),
        }
    }
}

/// The desired state of each pod; `None` for one that has to wait until its owner has all its pods. Where there is a
/// choice, the earlier pods keep what they have. `total` is how many pods the owner has, base pods included.
pub fn desired_states(
    plugin: &Instances,
    owner: &Owner,
    pods: &[&PodSummary],
    total: usize,
    cluster: Cluster<'_>,
) -> Result<Vec<Option<Arc<Desired>>>> {
    let mut revisions = HashMap::new();
    for revision in pods.iter().map(|pod| pod.revision.as_str()).chain([""]) {
        if let Entry::Vacant(vacant) = revisions.entry(revision) {
            let earlier = at_revision(owner, revision, cluster)?;
            let is_outdated = earlier.is_some() || owner.is_superseded();
            let owner = earlier.unwrap_or_else(|| owner.clone());
            vacant.insert((list_of(plugin, &owner)?, owner, is_outdated));
        }
    }
    let direct = owner.direct();
    let choices = if direct.has_ordinals() {
        let layouts: HashMap<_, _> =
            revisions.iter().map(|(name, (list, ..))| (*name, list.for_owner(owner))).collect();
        let at = |pod: &&PodSummary| Some(layouts[pod.revision.as_str()].template_at(pod.ordinal?));
        pods.iter().map(at).collect()
    } else {
        let list = &revisions[""].0;
        // When a Job's pod finishes, its template goes to the next new pod, and never to a running one.
        let refills = direct.kind() != WorkloadKind::Job;
        let has_all_pods = total == direct.pod_count() as usize;
        distribute(list, &quotas(list, owner, pods, total), pods, refills.then_some(has_all_pods))
    };

    let mut known = HashMap::new();
    let mut desired = |pod: &PodSummary, index: Option<usize>| -> Result<Arc<Desired>> {
        let Some((revision, (list, owner, is_outdated))) = revisions.get_key_value(pod.revision.as_str()) else {
            return Err(Error::Failed(format!("the revision of pod {} was not read", pod.name)));
        };
        Ok(match known.entry((*revision, index)) {
            Entry::Occupied(desired) => Arc::clone(desired.get()),
            Entry::Vacant(vacant) => {
                Arc::clone(vacant.insert(Arc::new(Desired::new(owner.clone(), list.clone(), index, *is_outdated)?)))
            }
        })
    };
    pods.iter().zip(choices).map(|(pod, choice)| choice.map(|index| desired(pod, index)).transpose()).collect()
}

/// How many pods each template should have among running pods. Percentages may be one pod off, as they are when
/// Kubernetes removes an unready pod first. The next new pod corrects that, so it is not worth an eviction.
pub fn quotas(list: &List, owner: &Owner, pods: &[&PodSummary], total: usize) -> Vec<u32> {
    let replicas = owner.direct().pod_count();
    let wanted = list.for_owner(owner).counts(replicas);
    if !list.split.has_percentages() || owner.direct().has_ordinals() {
        return wanted;
    }
    let mut actual = vec![0; wanted.len()];
    pods.iter().filter_map(|pod| list.position(&pod.template)).for_each(|index| actual[index] += 1);
    let must_be_exact =
        has_current_digest(owner.top(), &REQUESTED) || FallbackState::of_owner(owner).0.values().any(|it| it.returning);
    match total.cmp(&(replicas as usize)) {
        // The owner is about to remove pods, so none has to change for being one too many.
        Ordering::Greater if must_be_exact => wanted.iter().zip(actual).map(|(wanted, it)| it.max(*wanted)).collect(),
        _ if must_be_exact => wanted,
        Ordering::Equal if !is_within_one_pod(list, &wanted, &actual, replicas) => wanted,
        _ => actual,
    }
}

fn is_within_one_pod(list: &List, wanted: &[u32], actual: &[u32], replicas: u32) -> bool {
    let is_close = |(template, (wanted, actual)): (&Template, (&u32, &u32))| {
        // Pods that fell back can take a template beyond its bounds.
        let is_bounded = (template.share.min..=template.share.max).contains(actual) || *wanted > template.share.max;
        wanted == actual || (wanted.abs_diff(*actual) == 1 && is_bounded)
    };
    let [wanted_base, actual_base] = [wanted, actual].map(|counts| replicas.saturating_sub(counts.iter().sum()));
    let base_tolerance = u32::from(wanted_base > 0 || !list.split.takes_all());
    list.templates.iter().zip(wanted.iter().zip(actual)).all(is_close)
        && wanted_base.abs_diff(actual_base) <= base_tolerance
}

pub fn list_of(plugin: &Instances, owner: &Owner) -> Result<Arc<List>> {
    let Some(text) = owner.intent(&INSTANCES) else { return Ok(Arc::default()) };
    let list = plugin.lists.get(text)?;
    Error::unless_empty(check_ordinals(&list, owner)).map(|()| list)
}

/// Gives each template its quota, moving as few pods as possible. `refill` says whether running pods are moved to
/// a template that is short: `None` for never, and `Some(false)` for not yet, since new pods may still fill it.
fn distribute(list: &List, quotas: &[u32], pods: &[&PodSummary], refill: Option<bool>) -> Vec<Option<Option<usize>>> {
    let mut room = quotas.to_vec();
    let mut keep = |pod: &&PodSummary| {
        let index = list.position(&pod.template)?;
        room[index] = room[index].checked_sub(1)?;
        Some(index)
    };
    let mut choices: Vec<_> = pods.iter().map(|pod| Some(keep(pod))).collect();
    let mut places = room.iter().enumerate().flat_map(|(index, free)| (0..*free).map(move |_| index)).peekable();

    // A pod that loses its template has to change anyway, so it moves before a base pod does.
    let spare = (0..pods.len()).rev().filter(|at| choices[*at] == Some(None));
    let (base, displaced): (Vec<_>, Vec<_>) = spare.partition(|at| pods[*at].template.is_empty());
    match refill {
        Some(true) => {
            displaced.into_iter().chain(base).zip(places).for_each(|(at, index)| choices[at] = Some(Some(index)))
        }
        // One base pod waits too, so that the workload is not reported as current while a template is short.
        Some(false) if places.peek().is_some() => {
            displaced.into_iter().chain(base.into_iter().take(1)).for_each(|at| choices[at] = None);
        }
        _ => {}
    }
    choices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_may_be_one_pod_off_within_its_bounds() {
        let rows = [
            ("[{name: a, replicas: 30%}]", vec![4], true),
            ("[{name: a, replicas: 30%}]", vec![5], false),
            ("[{name: a, replicas: 30%, minReplicas: 3}]", vec![2], false),
            ("[{name: a, replicas: 30%, maxReplicas: 3}]", vec![4], false),
            ("[{name: a, replicas: 30%}, {name: b, replicas: 70%}]", vec![2, 8], true),
            ("[{name: a, replicas: 30%}, {name: b, replicas: 70%}]", vec![2, 7], false),
            ("[{name: a, replicas: 30%}, {name: b}]", vec![3, 0], false),
        ];
        for (text, actual, expected) in rows {
            let list = List::parse(text).unwrap();
            assert_eq!(
                is_within_one_pod(&list, &list.layout(0).counts(10), &actual, 10),
                expected,
                "{text} {actual:?}"
            );
        }
    }

    #[test]
    fn quotas_are_met_with_the_fewest_moves() {
        // One letter for each pod: its template, '.' for the base, and '?' for one that has to wait.
        let rows = [
            ("nothing to do", "aab..", Some(true), "aab.."),
            ("first added", ".....", Some(true), "..baa"),
            ("one too many", "aaab.", Some(true), "aa.b."),
            ("the surplus fills the gap", "aaa..", Some(true), "aab.."),
            ("a renamed template keeps its pods", "xx.b.", Some(true), "aa.b."),
            ("new pods may fill the gap", "ax...", Some(false), "a?..?"),
            ("the missing pod may never come", "aa...", Some(false), "aa..?"),
            ("no gap to wait for", "aabx.", Some(false), "aab.."),
            ("a Job", "a.x..", None, "a...."),
        ];
        let list = List::parse("[{name: a, replicas: 2}, {name: b}]").unwrap();
        for (name, before, refill, after) in rows {
            let pod = |letter: char| PodSummary::of_template(0, &letter.to_string().replace('.', ""));
            let pods: Vec<_> = before.chars().map(pod).collect();
            let choices = distribute(&list, &[2, 1], &pods.iter().collect::<Vec<_>>(), refill);
            let letter =
                |choice: Option<Option<usize>>| choice.map_or("?", |index| index.map_or(".", |at| ["a", "b"][at]));
            assert_eq!(choices.into_iter().map(letter).collect::<String>(), after, "{name}");
        }
    }
}
