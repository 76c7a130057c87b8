//! The ValidatingAdmissionPolicy that keeps a namespace enforced when the webhook does not.

use std::time::Duration;

use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{
    Api, ControlPlane, Options, Output, PODSMITH_NAMESPACE, Podsmith, Replicas, consistently, documents, eventually,
    read,
};
use serde_json::json;

use crate::bed::{PODSMITH, REGISTRATION, command, needs_attention, needs_no_attention};
use crate::later_webhook::LaterWebhook;

const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";
const LOW_TRUST: (&str, &str) = ("trust", "low");
const SPIN: &str = "wasmtime-spin-v2";

fn cluster() -> ControlPlane {
    let cluster = ControlPlane::start();
    cluster.apply(&read("manifests/examples/runtime-class/classes.yaml"));
    cluster
}

/// The docs' config: `sandbox` is enforced where `trust` is `low`, with two gVisor classes and `kata`.
fn example() -> String {
    read("manifests/examples/runtime-class/config.yaml")
}

/// Whether the policy refuses a pod that names this class, or none.
fn is_refused(api: &Api, class: Option<&str>) -> bool {
    let mut pod = pod("probe", "{}");
    pod["spec"]["runtimeClassName"] = json!(class);
    api.try_dry_run(&pod).is_err_and(|refusal| refusal.message.contains("ValidatingAdmissionPolicy 'podsmith'"))
}

/// Runs the `kubectl delete` line of the chart's notes that names this kind.
fn run_emergency_command(cluster: &ControlPlane, kind: &str) {
    let notes = read("manifests/chart/templates/NOTES.txt");
    let line = notes.lines().find(|line| line.contains("kubectl delete") && line.contains(kind)).expect("a command");
    cluster.kubectl(&line.split_whitespace().skip(1).collect::<Vec<_>>(), "").success();
}

#[test]
fn only_the_allowed_classes_run_after_a_later_webhook_or_with_no_registration_until_the_policy_is_lifted() {
    let cluster = cluster();
    // `first` precedes `sandbox` by name, and `named` applies only through a namespace's label.
    let more = "      first:
        runtimeClassName: kata
        enforce: true
        namespaceSelector:
          matchExpressions:
            - {key: example.com/tier, operator: Exists}
            - {key: team, operator: NotIn, values: [core]}
            - {key: exempt, operator: DoesNotExist}
      named: {runtimeClassName: wasmtime-spin-v2, enforce: true}\n";
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(example() + more));
    let low = cluster.namespace_with_labels("low", &[LOW_TRUST]);
    assert!(low.dry_run(&pod("plain", "{}"))["spec"]["runtimeClassName"].is_string());

    let later = LaterWebhook::start(&cluster, json!([{"op": "remove", "path": "/spec/runtimeClassName"}]));
    eventually("a pod that lost its class to a later webhook is refused", || is_refused(&low, None));
    later.stop();
    eventually("that webhook is gone", || low.try_dry_run(&pod("plain", "{}")));

    run_emergency_command(&cluster, "mutatingwebhookconfiguration");
    eventually("a pod with no class is refused", || is_refused(&low, None));
    let refusal = low.try_create(&pod("plain", "{}")).unwrap_err().message;
    for part in ["spec.runtimeClassName", r#"executor "sandbox""#, "gvisor-v1, gvisor-v2, kata", "podsmith status"] {
        assert!(refusal.contains(part), "{part} is not in: {refusal}");
    }
    low.create(&workload("Deployment", "web", "{}", "{}"));
    eventually("its ReplicaSet says why it has no pods", || low.warning_events().concat().contains("sandbox"));

    let (tier, executor) = (("example.com/tier", "1"), "podsmith.dev/executor");
    let classes = [None, Some("gvisor-v1"), Some("gvisor-v2"), Some("kata"), Some(SPIN)];
    let rows: [(&[_], &[_]); 8] = [
        (&[LOW_TRUST], &classes[1..4]),
        (&[(executor, "sandbox")], &classes[1..4]),
        (&[(executor, "named")], &[Some(SPIN)]),
        (&[LOW_TRUST, (executor, "named")], &classes[1..4]),
        (&[LOW_TRUST, tier], &[Some("kata")]),
        (&[tier, ("team", "core")], &classes),
        (&[tier, ("exempt", "")], &classes),
        (&[("trust", "high"), (executor, "spin")], &classes),
    ];
    for (labels, allowed) in rows {
        let api = cluster.namespace_with_labels("row", labels);
        let admitted: Vec<_> = classes.into_iter().filter(|class| !is_refused(&api, *class)).collect();
        assert_eq!(admitted, allowed, "{labels:?}");
    }
    cluster.patch("Namespace", PODSMITH_NAMESPACE, &json!({"metadata": {"labels": {"trust": "low"}}}));
    cluster.within(PODSMITH_NAMESPACE).dry_run(&pod("podsmith", "{}"));

    run_emergency_command(&cluster, "validatingadmissionpolicy");
    low.wait_for_pods("app=web", 1);
    needs_attention(&cluster, "there is no ValidatingAdmissionPolicy podsmith");
    assert!(podsmith.is_running());
}

#[test]
fn the_policy_follows_the_config_through_a_change_of_leader_and_goes_with_uninstall() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, Options::new().config(example()));
    let stored = || [POLICY, BINDING].map(|kind| cluster.try_get(kind, "podsmith").map(|mut it| it["spec"].take()));
    let right = eventually("both objects are there", || Some(stored()).filter(|it| it.iter().all(Option::is_some)));
    needs_no_attention(&cluster);

    let weaken = || {
        let never = json!({"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}});
        cluster.patch(POLICY, "podsmith", &never);
        cluster.delete(BINDING, "podsmith");
    };
    weaken();
    eventually("both are put right", || stored() == right);

    let leader = replicas.iter().position(|replica| replica.metric("podsmith_leader") == 1.0).expect("a leader");
    let (leader, other) = (&replicas[leader], &replicas[1 - leader]);
    leader.kill();
    weaken();
    needs_attention(&cluster, "ValidatingAdmissionPolicy podsmith differs from what the config needs");
    needs_attention(&cluster, "there is no ValidatingAdmissionPolicyBinding podsmith");
    // Spares the test the wait for the Lease to expire.
    cluster.within(PODSMITH_NAMESPACE).patch("Lease", "podsmith", &json!({"spec": {"holderIdentity": ""}}));
    eventually("the next leader puts them right", || stored() == right);

    other.set_config(&example().replace("    executors:", "    mode: audit\n    executors:"));
    eventually("audit mode has no policy", || stored() == [None, None]);
    other.set_config(&example().replace("allow: [kata]", "allow: []"));
    eventually("the policy is back, without kata", || {
        stored()[0].as_ref().is_some_and(|spec| !spec.to_string().contains("kata")) && stored()[1].is_some()
    });

    let listed = command(&cluster, &["uninstall", "--dry-run"]).success();
    assert!(listed.contains("Would remove ValidatingAdmissionPolicy podsmith"), "{listed}");
    assert!(stored().iter().all(Option::is_some));
    let done = command(&cluster, &["uninstall"]).success();
    assert!(done.contains("Removed ValidatingAdmissionPolicy podsmith"), "{done}");
    consistently(Duration::from_secs(1), "both stay gone", || stored() == [None, None]);
}

#[test]
fn status_names_a_namespace_that_an_executor_selects_and_podsmith_leaves_out() {
    let cluster = cluster();
    let config = format!("namespaceSelector: {{matchLabels: {{adopted: \"yes\"}}}}\n{}", example());
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(&config).without_probe());
    let label =
        |namespace: &str, labels| drop(cluster.patch("Namespace", namespace, &json!({"metadata": {"labels": labels}})));
    let left_out = cluster.namespace_with_labels("low", &[LOW_TRUST]);
    needs_attention(&cluster, &format!(r#"executor "sandbox" selects the namespace {}, but"#, left_out.name()));
    assert!(left_out.dry_run(&pod("plain", "{}"))["spec"]["runtimeClassName"].is_null());
    label(left_out.name(), json!({"adopted": "yes"}));
    needs_no_attention(&cluster);

    label("kube-system", json!({"podsmith.dev/executor": "sandbox"}));
    needs_attention(&cluster, "selects the namespace kube-system, but podsmith never acts there");
    label("kube-system", json!({"podsmith.dev/executor": null}));

    podsmith.set_config(&example().replace("{matchLabels: {trust: low}}", "{}"));
    eventually("a selector of all namespaces is no mistake", || {
        let output = command(&cluster, &["status"]);
        let is_noted = output.status.success() && output.stdout.contains("kube-system");
        if is_noted { Ok(()) } else { Err(output.stdout) }
    });
}

#[test]
fn a_registration_that_is_kept_in_git_is_printed_with_its_policy() {
    let cluster = cluster();
    let config = format!("registration: {{managed: false}}\n{}", example());
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(&config).without_probe());
    needs_attention(&cluster, "there is no ValidatingAdmissionPolicy podsmith");

    let mut print = std::process::Command::new(PODSMITH);
    let printed = Output::of(print.args(["registration", "--config=-", "--register-url", &podsmith.url()]), &config);
    let printed = printed.success();
    let kinds: Vec<_> = documents(&printed).into_iter().map(|mut object| object["kind"].take()).collect();
    assert_eq!(kinds, [REGISTRATION, POLICY, BINDING]);
    cluster.apply(&printed);
    needs_no_attention(&cluster);

    podsmith.set_config("registration: {managed: false}");
    needs_attention(&cluster, "ValidatingAdmissionPolicy podsmith still refuses pods");
}
