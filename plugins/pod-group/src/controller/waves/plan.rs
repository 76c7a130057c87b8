//! Decides which wave each new pod joins, and each wave's minimum.
//!
//! Only one wave waits for the scheduler at a time, and it is as large as all that the gang lacks. So the pods that
//! run never grow to less than the gang's minimum.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wave {
    /// `None` until it has all of its pods.
    pub minimum: Option<u32>,
    /// Its active pods.
    pub pods: u32,
    /// Those of them that have a node.
    pub placed: u32,
    /// Whether any pod of it has ever had a node.
    pub has_started: bool,
    /// Set by [`update`]: how many of the unassigned pods join it.
    pub gains: u32,
    /// Set by [`update`]: it cannot shrink, and will never get the pods of its minimum.
    pub is_stuck: bool,
}

impl Wave {
    pub fn size(&self) -> u32 {
        self.pods.saturating_add(self.gains)
    }

    /// Whether its pods may lose their gates.
    pub fn is_released(&self) -> bool {
        self.minimum.is_some_and(|minimum| self.has_started || self.size() >= minimum)
    }

    fn is_pending(&self) -> bool {
        self.minimum.is_some() && !self.has_started && !self.is_stuck && self.size() > 0
    }
}

/// Updates the waves, and appends one if the unassigned pods need it. `wanted` is the minimum of the whole gang.
pub fn update(waves: &mut Vec<Wave>, mut unassigned: u32, wanted: u32, can_shrink: bool) {
    for wave in waves.iter_mut().filter(|wave| wave.placed > 0) {
        // Its group was deleted while it ran.
        wave.minimum.get_or_insert(wave.placed);
    }
    let lacking = wanted.saturating_sub(total(waves, |wave| wave.minimum.is_some() && wave.has_started));
    let in_open_waves = total(waves, |wave| wave.minimum.is_none());
    for wave in waves.iter_mut() {
        let Some(minimum) = wave.minimum else { continue };
        let enough = if wave.has_started { wave.pods } else { lacking }.max(1);
        let minimum = *wave.minimum.insert(if can_shrink { minimum.min(enough) } else { minimum });
        // A group that has no pods is reused only if it has just the right size.
        if !wave.has_started && minimum <= enough && (wave.pods > 0 || (minimum == enough && unassigned >= minimum)) {
            wave.gains = minimum.saturating_sub(wave.pods).min(unassigned);
            unassigned -= wave.gains;
        }
        let gets_no_more = wave.has_started || minimum > enough || wave.size().saturating_add(in_open_waves) >= lacking;
        wave.is_stuck = wave.pods > 0 && wave.placed == 0 && wave.size() < minimum && gets_no_more;
    }
    let pending = total(waves, Wave::is_pending);
    let missing = lacking.saturating_sub(pending);
    if unassigned > 0 {
        // Pods above the minimum, and a single replacement, need no wave of their own.
        let takes_them = |wave: &&mut Wave| match pending {
            0 => missing <= 1 && wave.placed > 0,
            _ => missing == 0 && wave.is_pending(),
        };
        match waves.iter_mut().rfind(takes_them) {
            Some(wave) => wave.gains += unassigned,
            None => waves.push(Wave { gains: unassigned, ..Wave::default() }),
        }
    }
    if pending == 0
        && total(waves, |wave| wave.minimum.is_none()) >= missing
        && let Some(wave) = waves.iter_mut().find(|wave| wave.minimum.is_none() && wave.size() > 0)
    {
        wave.minimum = Some(missing.clamp(1, wave.size()));
    }
}

fn total(waves: &[Wave], counts: impl Fn(&Wave) -> bool) -> u32 {
    waves.iter().filter(|wave| counts(wave)).map(Wave::size).fold(0, u32::saturating_add)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// A workload that wants all of its pods together, on a scheduler with room for so many.
    #[derive(Debug, Default)]
    struct Model {
        waves: Vec<Wave>,
        unassigned: u32,
        replicas: u32,
        room: u32,
    }

    impl Model {
        fn pods(&self) -> u32 {
            self.unassigned + total(&self.waves, |_| true)
        }

        fn placed(&self) -> u32 {
            self.waves.iter().map(|wave| wave.placed).sum()
        }

        /// As a ReplicaSet does, it prefers a pod that has no node.
        fn delete_pod(&mut self) {
            if self.unassigned > 0 {
                self.unassigned -= 1;
            } else if let Some(wave) =
                self.waves.iter_mut().filter(|it| it.pods > 0).max_by_key(|it| it.pods - it.placed)
            {
                wave.pods -= 1;
                wave.placed = wave.placed.min(wave.pods);
            }
        }

        fn reconcile(&mut self) {
            let before: Vec<_> = self.waves.iter().map(|wave| wave.minimum).collect();
            update(&mut self.waves, self.unassigned, self.replicas, true);
            assert!(self.waves.iter().zip(before).all(|(wave, before)| wave.minimum <= before), "a minimum was raised");
            for wave in &mut self.waves {
                if wave.is_released() {
                    (wave.pods, self.unassigned) = (wave.size(), self.unassigned - wave.gains);
                }
                wave.gains = 0;
                assert!(wave.placed == 0 || wave.minimum <= Some(wave.pods), "KAI would evict {wave:?}");
            }
            self.waves.retain(|wave| wave.pods > 0);
        }

        fn schedule(&mut self) {
            let mut free = self.room.saturating_sub(self.placed());
            for wave in &mut self.waves {
                let placed = wave.pods.min(wave.placed + free);
                if Some(placed) >= wave.minimum {
                    (free, wave.placed, wave.has_started) = (free - (placed - wave.placed), placed, true);
                }
            }
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_scale_up_starts_whole_or_not_at_all_and_starts_if_it_fits(
            room in 0..24_u32, sizes in prop::collection::vec(1..16_u32, 1..8),
        ) {
            let mut model = Model { room, ..Model::default() };
            for replicas in sizes {
                model.replicas = replicas;
                while model.pods() > replicas {
                    model.delete_pod();
                }
                model.reconcile();
                model.schedule();
                let (placed, pods) = (model.placed(), model.pods());
                while model.pods() < replicas {
                    prop_assert!(model.placed() <= pods.max(placed), "part of a scale-up started: {model:?}");
                    model.unassigned += 1;
                    model.reconcile();
                    model.schedule();
                }
                for _ in 0..3 {
                    model.reconcile();
                    model.schedule();
                }
                if replicas <= room {
                    prop_assert_eq!(model.placed(), replicas, "{:?}", model);
                } else {
                    prop_assert!(model.placed() <= pods.max(placed), "{model:?}");
                }
            }
        }
    }

    #[test]
    fn a_wave_that_cannot_shrink_is_stuck_only_if_no_pod_will_complete_it() {
        let pending = |pods| Wave { minimum: Some(4), pods, ..Wave::default() };
        let open = Wave { pods: 1, ..Wave::default() };
        let rows = [
            ("a replacement is on its way", vec![pending(3)], 4, false),
            ("the gang was scaled down", vec![pending(2)], 2, true),
            ("the replacement went to another wave", vec![pending(3), open], 4, true),
            ("it only lacks room", vec![pending(4)], 2, false),
        ];
        for (name, mut waves, wanted, is_stuck) in rows {
            update(&mut waves, 0, wanted, false);
            assert_eq!(waves[0].is_stuck, is_stuck, "{name}");
        }
    }
}
