//! When podsmith, or the scheduler's CRD, comes after the workloads.

use podsmith_testbed::{ControlPlane, Options, PodState, Podsmith, eventually, name};

use crate::bed::{Bed, GROUP, PODSMITH, group_crd, group_of};
use crate::manifest::*;

#[test]
fn podsmith_and_the_crd_may_be_installed_in_any_order() {
    let cluster = ControlPlane::start();
    let [running, waiting, unchecked, fresh] =
        ["running", "waiting", "unchecked", "fresh"].map(|name| Bed::on(&cluster, name, &[GROUP]));
    running.add(deployment("web", 3));
    for pod in running.wait_for_unfinished("web", 3) {
        running.mark_pod(&pod, PodState::Ready);
    }
    waiting.add(deployment("web", 3));
    waiting.wait_for_unfinished("web", 3);
    unchecked.add(replica_set("wrong", 2).annotation(MIN_MEMBERS, "most"));
    unchecked.add(stateful_set("front", 2).in_gang("shop", 4).pod_label(POD_GROUP, "shop"));
    unchecked.add(stateful_set("back", 2).in_gang("shop", 5).pod_label(POD_GROUP, "shop"));
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());

    let message = fresh.refusal(deployment("web", 2));
    assert!(
        message.contains("spec.template.spec.schedulerName") && message.contains("podgroups.scheduling.x-k8s.io"),
        "{message}"
    );
    assert!(fresh.refusal(job("work", 2, 2).all_on(VOLCANO)).contains("podgroups.scheduling.volcano.sh"));
    assert!(fresh.refusal(pod("bare")).contains("is not installed"));

    cluster.install_crd(&group_crd());
    eventually("the workload is accepted", || fresh.try_create(&deployment("web", 2).0));
    fresh.wait_for_minimums(&[2]);

    // Pods that still wait are taken into the group.
    let group = waiting.wait_for_minimums(&[3]).remove(0);
    eventually("the pods have joined", || waiting.pods("").iter().all(|pod| group_of(pod) == Some(name(&group))));

    // What admission would have refused still gets a group, and an event.
    unchecked.wait_for_minimums(&[2, 4]);
    assert!(unchecked.wait_for_event("ReplicaSet", "PodGroupMisconfigured").contains("\"most\" is not a minimum"));
    assert!(unchecked.wait_for_event("StatefulSet", "PodGroupDisputed").contains("both 4 and 5"));

    // Pods that run are left alone, so their replacements must not wait for them.
    let _scheduler = running.gang_scheduler();
    running.wait_for_minimums(&[1]);
    for (old, minimum) in running.wait_for_unfinished("web", 3).iter().zip(1..) {
        assert_eq!(group_of(&running.get("Pod", old)), None);
        running.delete("Pod", old);
        running.wait_for_pods(GROUP_LABEL, minimum);
        running.wait_for_minimums(&[minimum as u64]);
        running.wait_for_rollout("deployment/web");
    }

    // What happens while podsmith is down is made good from present state.
    podsmith.kill();
    fresh.scale("Deployment", "web", 0);
    waiting.delete(GROUP, name(&group));
    podsmith.restart();
    fresh.wait_for_minimums(&[]);
    waiting.wait_for_minimums(&[3]);
}
