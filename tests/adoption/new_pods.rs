//! Every new pod gets what its workload asks for, whenever the workload was made.

use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{eventually, name};
use serde_json::json;

use crate::bed::*;

#[test]
fn an_older_deployments_new_pods_get_its_executor_with_no_rollout() {
    let shop = shared().namespace("executor");
    let created = shop.create(&replicated("Deployment", "web", 2, "", SANDBOXED, ""));
    shop.wait_for_pods("app=web", 2);
    adopt(&shop);

    assert_eq!(replace_a_pod(&shop, "web")["spec"]["runtimeClassName"], "gvisor");
    shop.patch("Deployment", "web/scale", &json!({"spec": {"replicas": 3}}));
    shop.wait_for_pods("app=web", 3);
    assert_eq!(classes(&shop, "web"), ["gvisor", "gvisor", "none"]);
    assert_eq!(shop.get("Deployment", "web")["spec"]["template"], created["spec"]["template"]);
}

#[test]
fn the_first_replacement_after_the_label_gets_its_template_and_its_group() {
    let gang = "metadata: {annotations: {podsmith.dev/min-members: all}}";
    for _ in 0..3 {
        let shop = shared().namespace("first");
        shop.create(&replicated("StatefulSet", "db", 1, "[{name: primary, image: 'app:2'}]", "", ""));
        shop.create(&replicated("Deployment", "train", 1, "", gang, ON_VOLCANO));
        let _kubelet = shop.kubelet(|_| true);
        wait_until_ready(&shop, 2);
        adopt(&shop);

        // A later repair would count as a second version of the spec, or leave podsmith out of `mutated-by`.
        let [db, train] = ["db", "train"].map(|app| replace_a_pod(&shop, app));
        assert_eq!(db["metadata"]["annotations"]["podsmith.dev/mutated-by"], "instances");
        assert_eq!(train["metadata"]["annotations"]["podsmith.dev/mutated-by"], "pod-group");
        let group = train["metadata"]["annotations"]["scheduling.k8s.io/group-name"].as_str().unwrap();
        eventually("the group exists", || shop.try_get(GROUP, group));
    }
}

#[test]
fn an_older_cron_job_daemon_set_and_shared_gang_pass_on_their_keys() {
    let shop = shared().namespace("kinds");
    let node = json!({"name": shop.name(), "labels": {"for": shop.name()}});
    shop.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": node}));
    let on_node = json!({"spec": {"nodeSelector": {"for": shop.name()}, "tolerations": [{"operator": "Exists"}]}});
    shop.create(&workload("DaemonSet", "agent", SANDBOXED, &on_node.to_string()));
    shop.create(&workload("CronJob", "nightly", SANDBOXED, ""));
    for app in ["front", "back"] {
        shop.create(&replicated(
            "Deployment",
            app,
            0,
            "",
            "metadata: {labels: {podsmith.dev/pod-group: shop}}",
            ON_VOLCANO,
        ));
    }
    shop.wait_for_pods("app=agent", 1);
    adopt(&shop);

    assert_eq!(replace_a_pod(&shop, "agent")["spec"]["runtimeClassName"], "gvisor");
    shop.kubectl(&["create", "job", "now", "--from=cronjob/nightly"], "").success();
    assert_eq!(shop.wait_for_pods("app=nightly", 1)[0]["spec"]["runtimeClassName"], "gvisor");

    eventually("workloads that nothing touches are labelled", || {
        shop.list("Deployment", "podsmith.dev/managed").len() == 2
    });
    for app in ["front", "back"] {
        shop.patch("Deployment", &format!("{app}/scale"), &json!({"spec": {"replicas": 1}}));
    }
    let pods = shop.wait_for_pods("podsmith.dev/pod-group=shop", 2);
    let group = eventually("there is one group of both", || match shop.list(GROUP, "").as_slice() {
        [group] if group["spec"]["minMember"] == 2 => Ok(group.clone()),
        groups => Err(format!("{groups:?}")),
    });
    assert!(pods.iter().all(|pod| pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == name(&group)));
}

#[test]
fn undo_takes_a_label_back_from_the_pods_although_it_stays_on_the_deployment() {
    let shop = shared().namespace_with_labels("undo", &[(LABEL, "true")]);
    let _kubelet = shop.kubelet(|_| true);
    shop.create(&replicated("Deployment", "web", 1, "", "", ""));
    wait_until_ready(&shop, 1);
    shop.kubectl(&["label", "deployment/web", "podsmith.dev/executor=sandbox"], "").success();
    eventually("the rollout is over", || classes(&shop, "web") == ["gvisor"]);

    shop.kubectl(&["rollout", "undo", "deployment/web"], "").success();
    eventually("it is undone", || classes(&shop, "web") == ["none"]);
    assert!(replace_a_pod(&shop, "web")["spec"]["runtimeClassName"].is_null());
}

#[test]
fn status_names_a_copy_whose_label_was_removed_while_podsmith_was_away() {
    let shop = shared().namespace_with_labels("stale", &[(LABEL, "true")]);
    let _kubelet = shop.kubelet(|_| true);
    shop.create(&replicated("Deployment", "web", 1, "", SANDBOXED, ""));
    wait_until_ready(&shop, 1);
    set_adopted(&shop, false);
    eventually("podsmith is not called", || {
        shop.dry_run(&pod("probe", SANDBOXED))["spec"]["runtimeClassName"].is_null()
    });
    shop.kubectl(&["label", "deployment/web", "podsmith.dev/executor-"], "").success();
    adopt(&shop);

    let note = format!("Deployment web in {}: its pods get podsmith.dev/executor=sandbox", shop.name());
    assert_says(&findings(shared(), "notes").concat(), &[&note]);
    shop.kubectl(&["rollout", "restart", "deployment/web"], "").success();
    eventually("the copy is gone", || classes(&shop, "web") == ["none"]);
}
