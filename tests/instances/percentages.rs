//! A percentage split holds as the workload scales and loses pods, with no eviction.

use podsmith_testbed::{PodState, eventually, name};
use serde_json::{Value, json};

use crate::support::*;

const COST: &str = "controller.kubernetes.io/pod-deletion-cost";

fn costs(pods: &[Value]) -> Vec<Option<u32>> {
    let mut costs: Vec<_> =
        pods.iter().map(|pod| pod["metadata"]["annotations"][COST].as_str()?.parse().ok()).collect();
    costs.sort_unstable();
    costs
}

/// Waits until the pods have the first positions of the split, and the list has been applied.
fn wait_for_costs(web: &Web, pods: u32) {
    let expected: Vec<_> = (1_000_001 - pods..=1_000_000).map(Some).collect();
    eventually("each pod has its deletion cost", || {
        let (costs, annotations) = (costs(&web.released()), web.stored()["metadata"]["annotations"].to_string());
        if costs == expected && !annotations.contains("requested") {
            Ok(())
        } else {
            Err(format!("{costs:?} {annotations}"))
        }
    });
}

#[test]
fn every_size_on_the_way_down_is_right_after_pods_were_replaced() {
    let list = "[{name: canary, args: [c]}, {name: a, replicas: 30%, minReplicas: 2, args: [a]}]";
    let web = Web::running(&web("Deployment", 11, list));
    for lost in ["a", "base", "canary", "base"] {
        let pods = web.wait_for_split("a=3 base=7 canary=1");
        web.delete("Pod", name(pods.iter().find(|pod| template(pod) == lost).unwrap()));
    }
    web.wait_for_split("a=3 base=7 canary=1");
    let before = web.all_ready();
    wait_for_costs(&web, 11);
    let line = format!("Deployment web in {} (actual/wanted): canary 1/1, a 3/3, base 7/7", web.name());
    let status = status_of(cluster());
    assert!(status.contains(&line), "{status}");

    for (replicas, expected) in [(10, "a=3 base=6"), (8, "a=2 base=5"), (5, "a=2 base=2"), (3, "a=2"), (2, "a=1")] {
        web.scale(replicas);
        let pods = web.wait_for_released(replicas as usize);
        assert_eq!(split(&pods), format!("{expected} canary=1"));
        assert!(uids(&pods).iter().all(|uid| uids(&before).contains(uid)));
    }
    assert_eq!(web.messages("InstanceReplaced"), [""; 0]);
}

#[test]
fn a_split_that_is_one_pod_off_is_corrected_by_the_next_new_pod() {
    let web = Web::running(&web("ReplicaSet", 10, "[{name: a, replicas: 30%, args: [a]}]"));
    wait_for_costs(&web, 10);
    // A ReplicaSet removes an unready pod first, whatever it costs.
    web.mark_pod(name(web.all().iter().find(|pod| template(pod) == "a").unwrap()), PodState::NotReady);
    eventually("the ReplicaSet has seen it", || web.stored()["status"]["readyReplicas"] == 9);
    web.scale(9);
    web.wait_for_split("a=2 base=7");
    web.assert_still();
    web.wait_for_status("Current");
    web.scale(10);
    web.wait_for_split("a=3 base=7");
    wait_for_costs(&web, 10);
}

#[test]
fn a_running_deployment_gains_changes_and_loses_percentages() {
    let web = Web::running(&web("Deployment", 5, "[{name: a}]"));
    let (before, _kubelet) = (web.all(), web.kubelet(|_| true));
    for (list, expected) in [("[{name: a, replicas: 40%}]", "a=2 base=3"), ("[{name: a, replicas: 60%}]", "a=3 base=2")]
    {
        web.edit(list);
        web.wait_for_split(expected);
        wait_for_costs(&web, 5);
    }
    web.patch("Pod", name(&before[0]), &json!({"metadata": {"annotations": {COST: "7"}}}));
    web.edit("");
    eventually("only the user's cost is left", || costs(&web.all()) == [None, None, None, None, Some(7)]);
    web.wait_for_status("");
    assert_eq!(uids(&web.all()), uids(&before));
}

#[test]
fn ordinals_are_split_by_percentage_too() {
    let list = "[{name: first, ordinals: [0]}, {name: a, replicas: 50%}, {name: b, replicas: 50%}]";
    for (kind, spec) in [("StatefulSet", "{}"), ("Job", "spec: {completionMode: Indexed}")] {
        let pods = Web::create(&with(web(kind, 5, list), spec)).wait_for_released(5);
        assert_eq!(pods.iter().map(template).collect::<Vec<_>>(), ["first", "a", "b", "a", "b"], "{kind}");
    }
}

#[test]
fn an_edit_that_shifts_ordinals_draws_a_warning_and_may_not_move_claims_to_another_zone() {
    let zones = "{name: a, replicas: 50%, nodeSelector: {topology.kubernetes.io/zone: a}},
                 {name: b, replicas: 50%, nodeSelector: {topology.kubernetes.io/zone: b}}";
    let claims = "spec: {volumeClaimTemplates: [{metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}";
    let add_canary = |patch: &str| {
        let set = |more: &str| with(web("StatefulSet", 4, &format!("[{zones}{more}]")), patch);
        let web = Web::create(&set(""));
        eventually("no other write conflicts", || match web.try_replace(&set(", {name: canary, args: [c]}")) {
            Err(error) if error.message.contains("has been modified") => None,
            result => Some(result.map(|it| it.warnings.join("\n")).map_err(|error| error.message)),
        })
    };
    let warning = add_canary("{}").unwrap();
    assert!(warning.contains("gives 4 of the first 4 pods another template, where 1 would do"), "{warning}");
    let refusal = add_canary(claims).unwrap_err();
    assert!(refusal.contains("ordinal 1 would move from zone b to a"), "{refusal}");
}
