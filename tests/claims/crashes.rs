//! Kills podsmith with SIGKILL at many points. A replica that restarts on the same port keeps its identity, so it
//! becomes leader again at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use parking_lot::Mutex;
use podsmith_testbed::{PODSMITH_NAMESPACE, eventually};
use serde_json::{Value, json};

use crate::bed::{Bed, exclusive};
use crate::claim::{Claim, asynchronous, once_only};
use crate::proxy::{Answer, BrokerCall};

const SEED: u64 = 8;

/// A synchronous plan, an asynchronous one, and one whose credentials cannot be had twice.
fn plans() -> [Value; 3] {
    let deleting = || json!({"deletion-policy": "delete"});
    [deleting(), asynchronous(deleting()), once_only(deleting())]
}

fn is_recorded(bed: &Bed, call: &BrokerCall) -> bool {
    let selector = format!("podsmith.dev/instance-id={}", call.instance);
    let records = bed.cluster.within(PODSMITH_NAMESPACE).list("ConfigMap", &selector);
    call.kind == "catalog" || records.iter().any(|record| record["data"].to_string().contains(&call.binding))
}

/// Runs `act`, and restarts podsmith until `is_done`. It is killed at the first call of each kind, whose answer it
/// never gets. Returns those kinds.
fn kill_at_each_call(
    bed: &'static Bed,
    claim: &str,
    reaches_broker: bool,
    act: impl FnOnce(),
    is_done: impl Fn() -> bool,
) -> BTreeSet<String> {
    let killed_at = Arc::new(Mutex::new(BTreeSet::new()));
    for subject in [claim, "main"] {
        let killed_at = killed_at.clone();
        bed.proxy.on(subject, move |call, forward| {
            let mut killed_at = killed_at.lock();
            if !killed_at.insert(call.kind.clone()) {
                return forward();
            }
            if !is_recorded(bed, call) {
                killed_at.insert(format!("{}, before its ids were stored", call.kind));
            }
            if reaches_broker {
                forward();
            }
            bed.podsmith.kill();
            Answer::Disconnect
        });
    }
    act();
    while !eventually(&format!("{claim} gets further"), || {
        if bed.podsmith.is_running() { is_done().then_some(true) } else { Some(false) }
    }) {
        // The next kill must wait until it is up.
        bed.proxy.hold_then_pass(|| bed.podsmith.restart(), 0);
    }
    [claim, "main"].into_iter().for_each(|subject| bed.proxy.clear(subject));
    killed_at.lock().clone()
}

fn kinds(list: &str) -> BTreeSet<String> {
    list.split(", ").map(String::from).collect()
}

#[test]
fn killed_before_and_after_each_broker_call() {
    let (bed, _guard) = exclusive();
    for (moment, reaches_broker) in [("before", false), ("after", true)] {
        let [plain, slow, once] = plans();
        // If one-time credentials were sent to a podsmith that died, the binding has to be unbound and replaced.
        let lost = if reaches_broker { "catalog, provision, bind, unbind" } else { "catalog, provision, bind" };
        let rows = [
            ("plain", plain, "catalog, provision, bind", "unbind, deprovision"),
            ("once", once, lost, "unbind, deprovision"),
            (
                "async",
                slow,
                "catalog, provision, poll provision, bind, poll bind, fetch",
                "unbind, poll unbind, deprovision, poll deprovision",
            ),
        ];
        for (plan, data, creating, deleting) in rows {
            let claim = bed.claim_named("apps", &format!("{moment}-{plan}"));
            let name = claim.name.as_str();
            let (create, is_bound) = (|| drop(bed.claim(name, data)), || claim.get("status") == "bound");
            assert_eq!(kill_at_each_call(bed, name, reaches_broker, create, is_bound), kinds(creating), "{name}");
            claim.assert_bound_once();

            if plan == "once" {
                let old = claim.get("bind-id");
                let rotate = || _ = claim.annotate("podsmith.dev/rotate", "1");
                let is_rotated = || claim.get("bind-id") != old && claim.bindings() == [1];
                assert_eq!(kill_at_each_call(bed, name, reaches_broker, rotate, is_rotated), kinds("bind, unbind"));
                claim.assert_bound_once();
            }

            let (delete, is_gone) = (|| _ = claim.delete(), || claim.api.try_get("ConfigMap", name).is_none());
            assert_eq!(kill_at_each_call(bed, name, reaches_broker, delete, is_gone), kinds(deleting), "{name}");
            assert_eq!((claim.times_provisioned(), claim.bindings()), (1, vec![]), "{name}");
        }
    }
}

#[test]
fn killed_at_100_random_moments_over_50_claims() {
    let (bed, _guard) = exclusive();
    let mut random = fastrand::Rng::with_seed(SEED);
    let claims: Vec<_> = (0..50).map(|number| bed.claim_named("apps", &format!("random-{number}"))).collect();
    // Each run of podsmith gets new work on top of what the last run left. It is killed shortly after one of its first
    // broker calls, so that the kill interrupts that work however fast the machine is.
    let mut restart_and_kill = |new_work: &dyn Fn(), most_calls| {
        let restart = || {
            bed.podsmith.restart();
            new_work();
        };
        bed.proxy.hold_then_pass(restart, random.usize(0..=most_calls));
        sleep(Duration::from_micros(random.u64(..30_000)));
        bed.podsmith.kill();
    };

    for (claim, data) in claims.iter().zip(plans().iter().cycle()) {
        restart_and_kill(&|| drop(bed.claim(&claim.name, data.clone())), 3);
    }
    bed.podsmith.restart();
    for claim in &claims {
        claim.becomes("bound").assert_bound_once();
    }

    for claim in &claims {
        restart_and_kill(&|| _ = claim.delete(), 2);
    }
    bed.podsmith.restart();
    for claim in &claims {
        claim.wait_until_deleted();
        assert_eq!((claim.times_provisioned(), claim.bindings()), (1, vec![]), "{}", claim.name);
        assert_eq!((claim.secret(), claim.mounted()), (Value::Null, Value::Null), "{}", claim.name);
    }
    let records = bed.cluster.within(PODSMITH_NAMESPACE).list("ConfigMap", "podsmith.dev/record");
    assert!(!records.iter().any(|record| record.to_string().contains("random-")), "{records:?}");
    bed.assert_no_credentials_shown();

    let repeats: usize = claims.iter().map(repeated_calls).sum();
    println!("{repeats} calls were sent again");
    assert!(repeats > 0, "no kill fell between a call and its record");
}

fn repeated_calls(claim: &Claim<'_>) -> usize {
    ["provision", "bind", "unbind", "deprovision"].iter().map(|kind| claim.calls(kind).len() - 1).sum()
}
