use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::ByteString;

use super::material::{Data, KeyMaterial};
use super::plan::RotationStep::*;
use super::plan::{Planner, RotationStep};
use crate::Lifetimes;
use crate::cert::{Cert, Names};

const DAY: Duration = Duration::from_hours(24);
const LIFETIMES: Lifetimes = Lifetimes {
    ca: Duration::from_hours(300 * 24),
    leaf: Duration::from_hours(30 * 24),
    settle: DAY,
    grace: Duration::from_hours(5 * 24),
};

fn day(number: u32) -> SystemTime {
    UNIX_EPOCH + (20_000 + number) * DAY
}

/// What one replica knows.
struct Replica {
    day: u32,
    names: Names,
    published: Vec<Cert>,
    published_for: Duration,
    last_good: KeyMaterial,
}

fn on(day: u32) -> Replica {
    Replica {
        day,
        names: ["a".into()].into(),
        published: vec![],
        published_for: DAY,
        last_good: KeyMaterial::default(),
    }
}

impl Replica {
    fn named(self, name: &str) -> Self {
        Self { names: [name.into()].into(), ..self }
    }

    fn trusting(self, data: &Data) -> Self {
        Self { published: bundle(data), ..self }
    }

    fn published_recently(self) -> Self {
        Self { published_for: DAY / 2, ..self }
    }

    fn remembering(self, data: &Data) -> Self {
        Self { last_good: KeyMaterial::read(data), ..self }
    }

    fn planner(&self) -> Planner<'_> {
        let Self { names, published, published_for, .. } = self;
        Planner { now: day(self.day), names, published, published_for: *published_for, lifetimes: LIFETIMES }
    }

    fn reconcile(&self, stored: &Data) -> (Vec<RotationStep>, Data) {
        let mut material = self.planner().recover(KeyMaterial::read(stored), &self.last_good);
        let steps = self.planner().advance(&mut material).unwrap();
        let mut data = stored.clone();
        material.write(&mut data);
        (steps, data)
    }
}

fn bundle(data: &Data) -> Vec<Cert> {
    Cert::parse_lenient(&data["ca.crt"].0)
}

fn damaged(data: &Data, key: &str) -> Data {
    let mut data = data.clone();
    data.insert(key.into(), ByteString(b"-----BEGIN CERTIFICATE-----\nAAAA".into()));
    data
}

/// The Secret's data when new, after a rotation's first step, and after its second.
fn stages() -> [Data; 3] {
    let fresh = on(0).reconcile(&Data::new()).1;
    let both = on(201).reconcile(&fresh).1;
    let switched = on(203).trusting(&both).reconcile(&both).1;
    [fresh, both, switched]
}

#[test]
fn each_state_gets_the_expected_steps_and_a_second_reconcile_changes_nothing() {
    let [fresh, both, switched] = &stages();
    let (none, stalled) = (&Data::new(), &on(290).reconcile(both).1);
    let (bad_leaf, bad_ca) = (&damaged(fresh, "tls.key"), &damaged(fresh, "ca.key"));
    let (bad_next, bad_time) = (&damaged(both, "next-ca.key"), &damaged(switched, "retired-until"));
    let other_ca = &on(1).reconcile(none).1;
    let rows: [(&str, &Data, Replica, &[RotationStep], usize); _] = [
        ("first start", none, on(0), &[CreateCa, IssueLeaf], 1),
        ("first start beside a registration", none, on(1).trusting(fresh), &[CreateCa, IssueLeaf, StartGrace], 2),
        ("in order", fresh, on(19), &[], 1),
        ("leaf due", fresh, on(21), &[IssueLeaf], 1),
        ("leaf expired", fresh, on(31), &[IssueLeaf], 1),
        ("name missing", fresh, on(1).named("b"), &[IssueLeaf], 1),
        ("leaf damaged", bad_leaf, on(1), &[IssueLeaf], 1),
        ("CA key lost for good", bad_ca, on(1), &[CreateCa, IssueLeaf, StartGrace], 2),
        ("another CA appeared", other_ca, on(1).remembering(fresh).trusting(fresh), &[StartGrace], 2),
        ("CA due", fresh, on(201), &[AddNextCa, IssueLeaf], 2),
        ("next CA not published", both, on(203).trusting(fresh), &[], 2),
        ("next CA not settled", both, on(203).trusting(both).published_recently(), &[], 2),
        ("next CA settled", both, on(203).trusting(both), &[SwitchCa, IssueLeaf, StartGrace], 2),
        ("next CA's key damaged", bad_next, on(203).trusting(both), &[AddNextCa, StartGrace], 3),
        ("in grace", switched, on(207).trusting(both), &[], 2),
        ("grace's end damaged", bad_time, on(209).trusting(both), &[StartGrace], 2),
        ("grace over, registration reverted", switched, on(209).trusting(fresh), &[], 2),
        ("grace over", switched, on(209).trusting(both), &[DropRetired], 1),
        ("leaf due but as long-lived as its CA", stalled, on(299), &[], 2),
        ("CA expired while waiting", stalled, on(301), &[SwitchCa, IssueLeaf, DropRetired], 1),
        ("everything expired", both, on(900), &[SwitchCa, CreateCa, IssueLeaf, DropRetired], 1),
    ];
    for (name, stored, replica, expected, cas) in rows {
        let (steps, written) = replica.reconcile(stored);
        assert_eq!((&*steps, bundle(&written).len()), (expected, cas), "{name}");
        assert!(KeyMaterial::read(&written).leaf.unwrap().is_trusted_by(&bundle(&written), day(replica.day)), "{name}");
        assert!(replica.reconcile(&written) == (vec![], written), "{name}: a second pass changed something");
    }
}

#[test]
fn a_deleted_or_damaged_secret_is_restored_from_memory() {
    for (stage, today) in stages().iter().zip([1, 202, 204]) {
        let broken = ["tls.crt", "tls.key", "ca.crt", "ca.key"].map(|key| damaged(stage, key));
        for stored in broken.iter().chain([&Data::new()]) {
            assert!(on(today).remembering(stage).reconcile(stored).1 == *stage, "day {today}");
        }
    }
}

#[test]
fn replicas_with_different_names_share_one_certificate() {
    let first = on(0).named("10.0.0.1").reconcile(&Data::new()).1;
    let second = on(0).named("::1").reconcile(&first).1;
    assert_eq!(on(0).named("10.0.0.1").reconcile(&second).0, []);
    let renewed = KeyMaterial::read(&on(25).reconcile(&second).1);
    assert_eq!(Vec::from_iter(renewed.leaf.unwrap().cert.names), ["10.0.0.1", "::1", "a"]);
}

#[test]
fn the_stored_format_is_fixed() {
    let [fresh, both, switched] = stages();
    let keys = |data: &Data| Vec::from_iter(data.keys().map(String::as_str)).join(" ");
    assert_eq!(keys(&fresh), "ca.crt ca.key tls.crt tls.key");
    assert_eq!(keys(&both), "ca.crt ca.key next-ca.key tls.crt tls.key");
    assert_eq!(keys(&switched), "ca.crt ca.key retired-until tls.crt tls.key");
    assert_eq!(switched["retired-until"].0, b"1745971200");
    assert!(on(21).reconcile(&damaged(&fresh, "of-a-later-version")).1.contains_key("of-a-later-version"));
}

#[test]
fn a_trusted_certificate_is_served_until_its_replacement_is_trusted() {
    let [fresh, both, switched] = &stages();
    let dropped = &on(209).trusting(both).reconcile(switched).1;
    let served = KeyMaterial::read(both).leaf.unwrap();
    for (name, stored, replica, holds) in [
        ("only the old CA is published", switched, on(204).trusting(fresh), true),
        ("both are published", switched, on(204).trusting(both), false),
        ("nothing is published", switched, on(204), false),
        ("the old CA is gone", dropped, on(210).trusting(fresh), false),
    ] {
        assert_eq!(replica.planner().should_keep_serving(&served, &KeyMaterial::read(stored)), holds, "{name}");
    }
}
