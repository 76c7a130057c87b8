//! `podsmith status` and `podsmith uninstall`.

use std::time::Duration;

use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{PODSMITH_NAMESPACE, Podsmith, consistently, eventually};
use serde_json::json;

use crate::bed::{
    ON_GPU, PODSMITH, REGISTRATION, class_given, cluster, command, gives, needs_attention, options, start,
};

#[test]
fn status_is_quiet_when_all_is_well_and_exits_with_1_for_each_problem() {
    let cluster = cluster();
    let api = cluster.namespace("status");
    api.create(&pod("early", ON_GPU));
    needs_attention(&cluster, "no replica is running");

    let podsmith = Podsmith::start(PODSMITH, &cluster, options());
    needs_attention(&cluster, &format!("{}/early lacks what runtime-class would give it", api.name()));

    api.delete("Pod", "early");
    api.create(&pod("late", ON_GPU));
    let screen = eventually("all is well", || {
        let output = command(&cluster, &["status"]);
        if output.status.success() { Ok(output.stdout) } else { Err(output.stdout) }
    });
    for part in ["Server", "Registration", "Certificate", "Config", "runtime-class", "is not installed", "Pods"] {
        assert!(screen.contains(part), "{part} is not in:\n{screen}");
    }

    cluster.within(PODSMITH_NAMESPACE).patch("ConfigMap", "podsmith", &json!({"data": {"config.yaml": "plugin: {}"}}));
    needs_attention(&cluster, "the last edit is not in use");

    podsmith.kill();
    needs_attention(&cluster, "cannot reach podsmith");
}

#[test]
fn uninstall_lists_what_depends_on_podsmith_and_the_registration_stays_gone() {
    let (cluster, podsmith) = start();
    let api = cluster.namespace("leaving");
    api.create(&workload("Deployment", "web", ON_GPU, "{}"));
    api.create(&pod("bare", ON_GPU));
    api.create(&pod("unrelated", "{}"));

    let listed = command(&cluster, &["uninstall", "--dry-run"]).success();
    for line in [format!("Deployment {}/web", api.name()), format!("Pod {}/bare", api.name()), "Would remove".into()] {
        assert!(listed.contains(&line), "{line} is not in:\n{listed}");
    }
    assert!(!listed.contains("unrelated"), "{listed}");
    assert!(gives(&api, "nvidia"));

    assert!(command(&cluster, &["uninstall"]).success().contains("Removed MutatingWebhookConfiguration podsmith"));
    consistently(Duration::from_secs(5), "it stays gone", || cluster.try_get(REGISTRATION, "podsmith").is_none());
    assert!(command(&cluster, &["uninstall"]).success().contains("There is no"));
    podsmith.kill();
    assert_eq!(class_given(&api), Ok(None));

    podsmith.restart();
    assert!(gives(&api, "nvidia"), "a restart undoes it");
}
