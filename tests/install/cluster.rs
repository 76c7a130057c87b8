//! The chart and the manifests on a control plane. A process here stands in for the Deployment's pods.

use podsmith_api::json::items;
use podsmith_testbed::{
    ControlPlane, Options, PODSMITH_NAMESPACE, Podsmith, checkout_dir, documents, eventually, read,
};
use serde_json::{Value, json};

use crate::support::{PODSMITH, config_in, find, parse_config, render};

const REGISTRATION: &str = "MutatingWebhookConfiguration";
const RESTRICTED: &str = "pod-security.kubernetes.io/enforce=restricted";

/// A cluster where podsmith has no permissions but those that the test installs.
fn bare_cluster() -> ControlPlane {
    let cluster = ControlPlane::builder().podsmith_groups(&[]).start();
    cluster.namespace_named(PODSMITH_NAMESPACE);
    cluster.kubectl(&["label", "namespace", PODSMITH_NAMESPACE, RESTRICTED], "").success();
    cluster
}

/// Starts podsmith with the roles that are bound to its service account.
fn start_as_installed(cluster: &ControlPlane) -> Podsmith {
    let own = cluster.within(PODSMITH_NAMESPACE);
    for binding in ["clusterrolebinding/podsmith", "clusterrolebinding/podsmith-registration", "rolebinding/podsmith"] {
        let (kind, name) = binding.split_once('/').expect("a kind and a name");
        let role = format!("--{}={name}", kind.trim_end_matches("binding"));
        own.kubectl(&["create", kind, &format!("{name}-process"), &role, "--user=podsmith"], "").success();
    }
    Podsmith::start(PODSMITH, cluster, Options::new())
}

fn webhooks(cluster: &ControlPlane) -> Value {
    let webhooks = cluster.get(REGISTRATION, "podsmith")["webhooks"].clone();
    assert!(webhooks[0]["clientConfig"]["caBundle"].is_string(), "{webhooks}");
    webhooks
}

#[test]
fn helm_installs_without_blocking_and_upgrades_without_touching_the_bundle() {
    let cluster = bare_cluster();
    let helm = |verb, flags: &[&str]| {
        let args = [verb, "podsmith", "manifests/chart", "--set=image.registry=registry.example"];
        cluster.helm(&[&args, flags].concat(), "").success()
    };
    helm("install", &[]);
    assert!(cluster.try_get(REGISTRATION, "podsmith").is_none(), "nothing blocks until a replica runs");
    cluster.namespace_named(PODSMITH_NAMESPACE).wait_for_pods("app.kubernetes.io/name=podsmith", 2);

    let podsmith = start_as_installed(&cluster);
    let registered = webhooks(&cluster);
    // With podsmith gone, nothing could repair what an upgrade broke.
    podsmith.kill();
    helm("upgrade", &["--set=log.level=debug"]);
    assert_eq!(webhooks(&cluster), registered);

    let rendered = json!({"apiVersion": "v1", "kind": "List", "items": render(&json!({}))}).to_string();
    cluster
        .within(PODSMITH_NAMESPACE)
        .kubectl(&["apply", "--server-side", "--force-conflicts", "-f-"], &rendered)
        .success();
    assert_eq!(webhooks(&cluster), registered);
}

#[test]
fn an_upgrade_with_an_empty_config_file_is_refused() {
    let cluster = bare_cluster();
    let upgrade = |flag: &str| {
        let args =
            ["upgrade", "--install", "podsmith", "manifests/chart", "--set=image.registry=registry.example", flag];
        cluster.helm(&args, "")
    };
    let stored = || cluster.within(PODSMITH_NAMESPACE).get("ConfigMap", "podsmith")["data"].to_string();
    upgrade("--set-file=configFile=manifests/examples/runtime-class/config.yaml").success();
    let refused = upgrade("--set-file=configFile=/dev/null");
    assert!(!refused.status.success() && refused.stderr.contains("config.kind=Config"), "{}", refused.stderr);
    assert!(stored().contains("sandbox"));
    upgrade("--set=config.kind=Config").success();
    assert!(!stored().contains("sandbox"));
}

#[test]
fn the_kustomization_installs_and_applying_it_again_keeps_the_bundle() {
    let cluster = bare_cluster();
    let overlay = checkout_dir().join("manifests/examples/install/overlay").display().to_string();
    let objects = documents(&cluster.kubectl(&["kustomize", &overlay], "").success());
    parse_config(config_in(&objects)).expect("a good config");
    let container = &find(&objects, "Deployment", "podsmith")["spec"]["template"]["spec"]["containers"][0];
    assert!(container["image"].to_string().contains("registry.example/platform/podsmith"));
    assert!(items(&container["env"]).iter().any(|env| env["value"] == container["image"]), "PODSMITH_IMAGE follows");

    cluster.kubectl(&["apply", "-k", &overlay], "").success();
    cluster.namespace_named(PODSMITH_NAMESPACE).wait_for_pods("app.kubernetes.io/name=podsmith", 2);
    let podsmith = start_as_installed(&cluster);
    let registered = webhooks(&cluster);
    let looks = r#"podsmith_reconciliations_total{controller="policy",result="success"}"#;
    eventually("the leader has looked at the policy", || podsmith.metric(looks) > 0.0);
    assert!(cluster.try_get("ValidatingAdmissionPolicyBinding", "podsmith").is_some(), "it is the manifests' own");
    podsmith.kill();
    cluster.kubectl(&["apply", "-k", &overlay], "").success();
    assert_eq!(webhooks(&cluster), registered);
    cluster.kubectl(&["apply", "--server-side", "-k", &overlay], "").success();
    assert_eq!(webhooks(&cluster), registered);

    cluster.kubectl(&["delete", "--wait=false", "-k", &overlay], "").success();
    assert!(cluster.try_get(REGISTRATION, "podsmith").is_none());
    assert!(cluster.try_get("ValidatingAdmissionPolicyBinding", "podsmith").is_none());
}

#[test]
fn access_to_the_registration_is_limited_to_its_name_and_the_emergency_command_holds() {
    let cluster = bare_cluster();
    cluster.helm(&["install", "podsmith", "manifests/chart", "--set=image.registry=registry.example"], "").success();
    let podsmith = start_as_installed(&cluster);
    let other =
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": REGISTRATION, "metadata": {"name": "other"}});
    assert_eq!(cluster.as_podsmith().try_create(&other).expect_err("POST is forbidden").code, Some(403));
    assert_eq!(cluster.as_podsmith().try_server_side_apply(&other).expect_err("so is another name").code, Some(403));

    let manual = read("docs/operating.md");
    let emergency = manual.lines().find(|line| line.starts_with("kubectl delete")).expect("the emergency command");
    for command in manual.lines().filter(|line| line.starts_with("kubectl delete")) {
        assert!(read("manifests/chart/templates/NOTES.txt").contains(command), "{command}");
    }
    cluster.delete("ClusterRoleBinding", "podsmith-registration-process");
    cluster.kubectl(&emergency.split(' ').skip(1).collect::<Vec<_>>(), "").success();
    eventually("podsmith cannot register again", || podsmith.metric("podsmith_registration_failing") == 1.0);
    assert!(cluster.try_get(REGISTRATION, "podsmith").is_none());
}
