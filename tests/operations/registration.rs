//! The MutatingWebhookConfiguration, and its other writers.

use std::time::Duration;

use base64::Engine;
use podsmith_api::json::items;
use podsmith_testbed::{Authority, ControlPlane, Podsmith, consistently, eventually};
use serde_json::json;

use crate::bed::{PODSMITH, REGISTRATION, bundle, cluster, config, gives, options, start, webhooks};

#[test]
fn a_clouds_own_selector_term_is_kept_and_nothing_more_is_written() {
    let (cluster, podsmith) = start();
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    let add = |index| json!({"op": "add", "path": format!("/webhooks/{index}/namespaceSelector/matchExpressions/-"), "value": term});
    let patch: Vec<_> = (0..webhooks(&cluster).len()).map(add).collect();
    cluster.kubectl(&["patch", REGISTRATION, "podsmith", "--type=json", "-p", &json!(patch).to_string()], "").success();
    stays_as_it_is(&cluster);

    podsmith.set_config(&format!("namespaceSelector: {{matchLabels: {{adopted: \"yes\"}}}}\n{}", config("nvidia", "")));
    eventually("podsmith's own term is added", || webhooks(&cluster)[0].to_string().contains("adopted"));
    for webhook in webhooks(&cluster) {
        assert!(items(&webhook["namespaceSelector"]["matchExpressions"]).contains(&term), "{webhook}");
    }

    podsmith.set_config(&config("nvidia", ""));
    eventually("podsmith's own term is removed", || !webhooks(&cluster)[0].to_string().contains("adopted"));
    assert!(items(&webhooks(&cluster)[0]["namespaceSelector"]["matchExpressions"]).contains(&term));
    stays_as_it_is(&cluster);
}

#[test]
fn a_deleted_or_damaged_registration_comes_back() {
    let (cluster, _podsmith) = start();
    let registered = webhooks(&cluster);
    cluster.delete(REGISTRATION, "podsmith");
    eventually("it is back", || webhooks(&cluster) == registered);

    let damage = json!([
        {"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"},
        {"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"},
        {"op": "remove", "path": "/webhooks/1"},
    ]);
    cluster.kubectl(&["patch", REGISTRATION, "podsmith", "--type=json", "-p", &damage.to_string()], "").success();
    eventually("it is repaired", || webhooks(&cluster) == registered);
}

#[test]
fn one_that_is_kept_in_git_gets_only_its_bundle() {
    let cluster = cluster();
    let unmanaged = format!("registration: {{managed: false}}\n{}", config("nvidia", ""));
    let podsmith = Podsmith::start(PODSMITH, &cluster, options().config(&unmanaged).without_probe());
    eventually("it leads", || podsmith.metric("podsmith_leader") == 1.0);
    assert!(cluster.try_get(REGISTRATION, "podsmith").is_none());

    let mut print = std::process::Command::new(PODSMITH);
    print.args(["registration", "--config", "-", "--register-url", &podsmith.url()]);
    let printed = podsmith_testbed::Output::of(&mut print, &unmanaged).success();
    cluster.apply(&printed.replace("timeoutSeconds: 10", "timeoutSeconds: 7"));

    let api = cluster.namespace("git");
    eventually("podsmith is called", || gives(&api, "nvidia"));
    assert!(bundle(&cluster).contains("BEGIN CERTIFICATE"));
    stays_as_it_is(&cluster);
    assert_eq!(webhooks(&cluster)[0]["timeoutSeconds"], 7);
}

fn stays_as_it_is(cluster: &ControlPlane) {
    let version = || cluster.get(REGISTRATION, "podsmith")["metadata"]["resourceVersion"].clone();
    let before = version();
    consistently(Duration::from_secs(3), "podsmith writes nothing", || version() == before);
}

#[test]
fn a_replica_is_not_ready_while_the_registration_does_not_trust_its_certificate() {
    let (cluster, podsmith) = start();
    cluster.withhold(&[("patch", "mutatingwebhookconfigurations")]);
    let foreign = base64::engine::general_purpose::STANDARD.encode(Authority::new("foreign").certificate());
    let replace =
        |index| json!({"op": "replace", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": foreign});
    let patch: Vec<_> = (0..webhooks(&cluster).len()).map(replace).collect();
    cluster.kubectl(&["patch", REGISTRATION, "podsmith", "--type=json", "-p", &json!(patch).to_string()], "").success();
    eventually("it goes unready", || podsmith.ops("/readyz").is_err_and(|answer| answer.contains("certificate")));

    cluster.withhold(&[]);
    eventually("it is ready once it has mended the bundle", || podsmith.ops("/readyz"));
}
