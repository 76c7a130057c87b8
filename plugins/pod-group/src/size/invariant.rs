//! The invariant, against step-by-step models of Kubernetes' controllers: a group's minimum is what was asked, but no
//! more than the pods that its owner comes to have while none of them is scheduled.

use std::sync::Arc;

use podsmith_api::{Owner, Workload, WorkloadKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{GangCounts, Part, PodCounts};
use crate::intent::MinMembers;

/// `None` when the owner wants no group.
fn minimum(owner: &Owner, asked: MinMembers, counted_succeeded: u32) -> Option<u32> {
    let counts = PodCounts::of(owner, 0);
    let gang = GangCounts {
        parts: vec![Part::new(asked, counts.full, counts.current)],
        counted_succeeded,
        ..GangCounts::default()
    };
    (counts.current > 0).then(|| gang.minimum().members)
}

fn expected(asked: MinMembers, full: u32, at_once: u32) -> Option<u32> {
    let asked = match asked {
        MinMembers::All => full,
        MinMembers::Number(number) => number.min(full),
        MinMembers::Percent(percent) => (0..=full).find(|pods| pods * 100 >= full * percent).unwrap(),
    };
    (at_once > 0).then(|| asked.min(at_once).max(1))
}

fn workload(kind: WorkloadKind, json: Value) -> Arc<Workload> {
    Arc::new(Workload::new(kind, json))
}

#[derive(Debug, Clone, Copy)]
enum Amount {
    Pods(u32),
    Percent(u32),
}

impl Amount {
    fn json(self) -> Value {
        match self {
            Self::Pods(pods) => pods.into(),
            Self::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn of(self, replicas: u32, round: fn(f64) -> f64) -> u32 {
        match self {
            Self::Pods(pods) => pods,
            Self::Percent(percent) => round(f64::from(replicas * percent) / 100.0) as u32,
        }
    }
}

/// A Deployment between two revisions. Any sizes may occur, after a rollback or a scale in mid-rollout.
#[derive(Debug, Clone, Copy)]
struct Rollout {
    replicas: u32,
    /// Surge and unavailable, or else Recreate.
    rolling: Option<(Amount, Amount)>,
    paused: bool,
    old: u32,
    old_ready: u32,
    new: u32,
    new_ready: u32,
}

impl Rollout {
    /// One sync of the Deployment controller. Returns whether it scaled anything.
    fn sync(&mut self) -> bool {
        let before = (self.old, self.new);
        match self.rolling {
            _ if self.paused => {}
            None if self.old > 0 => self.old = 0,
            None => self.new = self.replicas,
            Some((surge, unavailable)) => {
                let surge = surge.of(self.replicas, f64::ceil);
                let unavailable = unavailable.of(self.replicas, f64::floor).max(u32::from(surge == 0));
                let room = (self.replicas + surge).saturating_sub(self.old + self.new);
                self.new = (self.new + room).min(self.replicas);
                if self.new == before.1 {
                    self.shrink_old(self.replicas.saturating_sub(unavailable));
                }
            }
        }
        self.old_ready = self.old_ready.min(self.old);
        (self.old, self.new) != before
    }

    fn shrink_old(&mut self, must_be_ready: u32) {
        let allowed = (self.old + self.new_ready).saturating_sub(must_be_ready);
        if allowed > 0 {
            self.old -= allowed.min(self.old - self.old_ready);
            self.old -= (self.old_ready + self.new_ready).saturating_sub(must_be_ready).min(self.old);
        }
    }

    fn settled(mut self) -> Self {
        while self.sync() {}
        self
    }

    fn owner(&self, revision: u32, size: u32) -> Owner {
        let strategy = self.rolling.map_or(json!({"type": "Recreate"}), |(surge, unavailable)| {
            json!({"rollingUpdate": {"maxSurge": surge.json(), "maxUnavailable": unavailable.json()}})
        });
        let deployment = json!({
            "metadata": {"annotations": {"deployment.kubernetes.io/revision": "2"}},
            "spec": {"replicas": self.replicas, "strategy": strategy, "paused": self.paused},
            "status": {"replicas": self.old + self.new, "updatedReplicas": self.new},
        });
        let annotations = json!({
            "deployment.kubernetes.io/revision": revision.to_string(),
            "deployment.kubernetes.io/desired-replicas": self.replicas.to_string(),
        });
        let replica_set = json!({"metadata": {"annotations": annotations}, "spec": {"replicas": size}});
        Owner::new(
            workload(WorkloadKind::ReplicaSet, replica_set),
            Some(workload(WorkloadKind::Deployment, deployment)),
        )
    }
}

#[derive(Debug, Clone, Copy)]
struct Job {
    parallelism: u32,
    completions: Option<u32>,
    suspended: bool,
    succeeded: u32,
    failed_indexes: u32,
    active: u32,
}

impl Job {
    /// One sync of the Job controller.
    fn sync(&mut self) {
        self.active = match self.completions {
            _ if self.suspended => 0,
            Some(completions) => (completions - self.succeeded - self.failed_indexes).min(self.parallelism),
            None if self.succeeded > 0 => self.active,
            None => self.parallelism,
        };
    }

    fn owner(&self) -> Owner {
        let job = json!({
            "spec": {"parallelism": self.parallelism, "completions": self.completions, "suspend": self.suspended},
            "status": {
                "active": self.active,
                "succeeded": self.succeeded / 2,
                "uncountedTerminatedPods": {"succeeded": vec!["uid"; self.succeeded.div_ceil(2) as usize]},
                "failedIndexes": match self.failed_indexes {
                    0 => String::new(),
                    1 => "0".to_owned(),
                    more => format!("0,2-{more}"),
                },
            },
        });
        Owner::new(workload(WorkloadKind::Job, job), None)
    }
}

fn asked() -> impl Strategy<Value = MinMembers> {
    prop_oneof![
        Just(MinMembers::All),
        (1..16_u32).prop_map(MinMembers::Number),
        (1..=100_u32).prop_map(MinMembers::Percent)
    ]
}

fn amount() -> impl Strategy<Value = Amount> {
    prop_oneof![(0..6_u32).prop_map(Amount::Pods), (0..=100_u32).prop_map(Amount::Percent)]
}

fn rolling() -> impl Strategy<Value = Option<(Amount, Amount)>> {
    prop::option::weighted(0.85, (amount(), amount()))
}

proptest! {
    #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_rollout_has_its_minimum_from_the_first_pod_and_completes(
        replicas in 1..14_u32, rolling in rolling(), old_ready in 0..14_u32, asked in asked(),
    ) {
        let old_ready = old_ready.min(replicas);
        let mut rollout = Rollout { replicas, rolling, paused: false, old: replicas, old_ready, new: 0, new_ready: 0 };
        let first_wave = expected(asked, replicas, rollout.settled().new);
        loop {
            prop_assert_eq!(minimum(&rollout.owner(2, rollout.new), asked, 0), first_wave);
            if !rollout.sync() {
                break;
            }
        }
        for _ in 0..replicas {
            prop_assert_eq!(minimum(&rollout.owner(2, rollout.new), asked, 0), expected(asked, replicas, rollout.new));
            prop_assert_eq!(minimum(&rollout.owner(1, rollout.old), asked, 0), expected(asked, replicas, rollout.old));
            rollout.new_ready = rollout.new;
            rollout = rollout.settled();
        }
        prop_assert_eq!((rollout.old, rollout.new_ready), (0, replicas));
    }

    #[test]
    fn no_moment_of_a_rollout_asks_for_more_than_will_come(
        replicas in 1..14_u32, rolling in rolling(), paused in any::<bool>(),
        sizes in prop::array::uniform4(0..14_u32), asked in asked(),
    ) {
        let [old, old_ready, new, new_ready] = sizes;
        let new = new.min(replicas);
        let mut rollout =
            Rollout { replicas, rolling, paused, old, old_ready: old_ready.min(old), new, new_ready: new_ready.min(new) };
        let most = expected(asked, replicas, rollout.settled().new);
        while rollout.sync() {
            prop_assert!(minimum(&rollout.owner(2, rollout.new), asked, 0) <= most);
        }
        prop_assert_eq!(minimum(&rollout.owner(2, rollout.new), asked, 0), most);
    }

    #[test]
    fn a_stateful_set_asks_for_what_its_policy_makes(replicas in 0..14_u32, parallel in any::<bool>(), asked in asked()) {
        let spec = json!({"replicas": replicas, "podManagementPolicy": if parallel { "Parallel" } else { "OrderedReady" }});
        let owner = Owner::new(workload(WorkloadKind::StatefulSet, json!({"spec": spec})), None);
        let at_once = if parallel { replicas } else { replicas.min(1) };
        prop_assert_eq!(minimum(&owner, asked, 0), expected(asked, replicas, at_once));
    }

    #[test]
    fn a_job_asks_for_the_pods_that_it_has_left(
        parallelism in 0..8_u32, completions in prop::option::weighted(0.8, 0..14_u32), asked in asked(),
        counts_succeeded in any::<bool>(), happenings in prop::collection::vec(0..8_u8, 0..24),
    ) {
        let mut job = Job { parallelism, completions, suspended: false, succeeded: 0, failed_indexes: 0, active: 0 };
        let full = completions.unwrap_or(parallelism).min(parallelism);
        for happening in happenings {
            job.sync();
            let counted = if counts_succeeded { job.succeeded } else { 0 };
            let at_once = if job.active > 0 { job.active + counted } else { 0 };
            prop_assert_eq!(minimum(&job.owner(), asked, counted), expected(asked, full, at_once));

            match happening {
                0 => job.suspended = !job.suspended,
                _ if job.active == 0 => {}
                1 | 2 => job.active -= 1,
                3 if completions.is_some() => (job.active, job.failed_indexes) = (job.active - 1, job.failed_indexes + 1),
                _ => (job.active, job.succeeded) = (job.active - 1, job.succeeded + 1),
            }
        }
    }
}
