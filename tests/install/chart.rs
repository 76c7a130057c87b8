//! What the chart's values do.

use podsmith_api::json::items;
use podsmith_testbed::{helm, read, render_chart, yaml};
use serde_json::{Value, json};

use crate::support::{config_in, find, parse_config, render};

fn pod_spec(objects: &[Value]) -> &Value {
    &find(objects, "Deployment", "podsmith")["spec"]["template"]["spec"]
}

fn has_arg(objects: &[Value], arg: &str) -> bool {
    items(&pod_spec(objects)["containers"][0]["args"]).contains(&json!(arg))
}

fn example(name: &str) -> Vec<Value> {
    render(&yaml(&read(&format!("manifests/examples/install/{name}.values.yaml"))))
}

#[test]
fn helm_finds_nothing_to_lint() {
    helm(
        &["lint", "--strict", "manifests/chart", "--set=image.registry=registry.example", "--kube-version=1.34.0"],
        "",
    )
    .success();
}

#[test]
fn the_defaults_survive_the_loss_of_a_replica() {
    let objects = render(&json!({}));
    let (deployment, spec) = (find(&objects, "Deployment", "podsmith"), pod_spec(&objects));
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    assert_eq!(find(&objects, "PodDisruptionBudget", "podsmith")["spec"]["maxUnavailable"], 1);
    assert_eq!(spec["priorityClassName"], find(&objects, "PriorityClass", "podsmith")["metadata"]["name"]);
    assert_eq!(items(&spec["topologySpreadConstraints"]).len(), 2);
    let container = &spec["containers"][0];
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    for field in ["/readinessProbe", "/livenessProbe", "/resources/requests/memory", "/resources/limits/memory"] {
        assert!(container.pointer(field).is_some(), "{field}");
    }
}

#[test]
fn the_image_the_network_and_the_ports_are_values() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let objects = render(&json!({
        "image": {"registry": "mirror.example:5000/team", "tag": "9.9.9", "digest": digest},
        "imagePullSecrets": [{"name": "login"}],
        "hostNetwork": true,
        "listenAddress": "::",
        "ports": {"webhook": 10260, "ops": 10261},
        "networkPolicy": {"enabled": true},
    }));
    let spec = pod_spec(&objects);
    assert_eq!(spec["containers"][0]["image"], format!("mirror.example:5000/team/podsmith/podsmith:9.9.9@{digest}"));
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "login"}]));
    assert_eq!(spec["hostNetwork"], true);
    assert!(has_arg(&objects, "--listen=[::]:10260") && has_arg(&objects, "--ops-listen=[::]:10261"));
    assert_eq!(find(&objects, "NetworkPolicy", "podsmith")["spec"]["ingress"][0]["ports"][0]["port"], 10260);
}

#[test]
fn the_adoption_example_acts_only_in_labelled_namespaces_and_only_warns() {
    let config = parse_config(config_in(&example("adopt"))).expect("a good config");
    let selects = |name: &'static str, adopted: Option<&'static str>| {
        config.namespace_selector.matches(|key| if key == "kubernetes.io/metadata.name" { Some(name) } else { adopted })
    };
    assert!(selects("shop", Some("true")));
    assert!(!selects("shop", None) && !selects("istio-system", Some("true")));
    assert!(config.plugins.iter().all(|plugin| !plugin.enforces()));
}

#[test]
fn certificates_can_come_from_cert_manager_or_a_secret() {
    let issued = example("cert-manager");
    let certificate = &find(&issued, "Certificate", "podsmith")["spec"];
    assert_eq!(certificate["dnsNames"], json!(["podsmith.podsmith-system.svc"]));
    assert_eq!(certificate["issuerRef"]["name"], "internal");
    assert_eq!(pod_spec(&issued)["volumes"][0]["secret"]["secretName"], certificate["secretName"]);

    let own = example("own-secret");
    assert_eq!(pod_spec(&own)["volumes"][0]["secret"]["secretName"], "podsmith-serving");
    assert!(has_arg(&own, "--tls-ca-file=/etc/podsmith/tls/ca.crt"));

    let mutual = render(&json!({"certificates": {"clientCA": {"configMap": "api-servers"}}}));
    assert!(has_arg(&mutual, "--client-ca-file=/etc/podsmith/client-ca/ca.crt"));
}

#[test]
fn the_monitoring_example_adds_a_monitor_alerts_and_a_dashboard() {
    let objects = example("monitoring");
    assert_eq!(find(&objects, "ServiceMonitor", "podsmith")["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(find(&objects, "PrometheusRule", "podsmith")["spec"], yaml(&read("manifests/chart/files/alerts.yaml")));
    assert!(find(&objects, "ConfigMap", "podsmith-dashboard")["data"]["podsmith.json"].is_string());
}

#[test]
fn the_node_plugin_comes_with_a_profile_and_has_no_token() {
    let profile = read("manifests/profiles/s3fs.yaml");
    let disabled = profile.replace("    profiles:", "    enabled: false\n    profiles:");
    let rows = [
        (json!({}), false),
        (json!({"configFile": profile}), true),
        (json!({"config": yaml(&profile)}), true),
        (json!({"configFile": disabled}), false),
        (json!({"configFile": profile, "nodePlugin": {"enabled": false}}), false),
        (json!({"nodePlugin": {"enabled": true}}), true),
    ];
    for (values, expected) in rows {
        let kinds = render(&values).into_iter().filter(|it| it["kind"] == "DaemonSet" || it["kind"] == "CSIDriver");
        assert_eq!(kinds.count(), if expected { 2 } else { 0 }, "{values}");
    }

    let settings = json!({"enabled": true, "namespace": "storage", "kubeletDir": "/var/lib/k0s/kubelet/"});
    let objects = render(&json!({"nodePlugin": settings, "networkPolicy": {"enabled": true}}));
    let daemon_set = find(&objects, "DaemonSet", "podsmith-fuse");
    let spec = &daemon_set["spec"]["template"]["spec"];
    assert_eq!(daemon_set["metadata"]["namespace"], "storage");
    assert_eq!(spec["containers"][0]["args"], json!(["--kubelet-dir=/var/lib/k0s/kubelet"]));
    assert_eq!(spec["volumes"][0]["hostPath"]["path"], "/var/lib/k0s/kubelet/pods");
    assert_eq!(spec["automountServiceAccountToken"], false);
    let policy = &find(&objects, "NetworkPolicy", "podsmith-fuse")["spec"];
    assert!(policy["ingress"].is_null() && policy["egress"].is_null() && items(&policy["policyTypes"]).len() == 2);
}

#[test]
fn a_mistake_in_the_values_is_named() {
    for (values, named) in [
        (json!({"image": {}}), "image.registry"),
        (json!({"replica": 3}), "replica"),
        (json!({"nodePlugin": {"kubeletDir": "kubelet"}}), "kubeletDir"),
        (json!({"ports": {"ops": 9443}}), "ports.ops"),
        (json!({"config": {"plugins": {"pod-groups": {}}}}), "pod-groups"),
        (json!({"config": {"plugins": {"pod-group": {"mode": "dry"}}}}), "mode"),
        (json!({"config": {"plugins": {}}, "configFile": "plugins: {}"}), "keep one"),
        (json!({"configFile": "# nothing\n---\n"}), "configFile is empty"),
        (json!({"configFile": "null", "excludedNamespaces": ["a"]}), "configFile is empty"),
        (json!({"configFile": "kind: Config\n---\nplugins: {}"}), "a second document"),
        (json!({"configFile": "plugins: {}\nkind: Config\nplugins: {}"}), "repeats a top-level key"),
        (json!({"certificates": {"secret": {"name": "mine"}}}), "certificates.source"),
        (json!({"alerts": {"enabled": true, "disabled": ["Nope"]}}), "Nope"),
    ] {
        let error = render_chart(&values, &[]).expect_err(named);
        assert!(error.contains(named), "{values}: {error}");
    }
}

#[test]
fn a_mistake_fails_in_config_file_as_it_does_in_config() {
    for (config, named) in [
        ("plugin: {}", "plugin"),
        ("plugins: {runtime-class: {executors: {gpu: {runtimeClasName: a}}}}", "runtimeClasName"),
        ("plugins: {instances: {mode: audti}}", "mode"),
        ("plugins: {instances: {enabled: 'no'}}", "enabled"),
        ("plugins: {runtime-class: {executors: {a: {runtimeClasses: [{name: a, weight: -1}]}}}}", "weight"),
        ("plugins: {runtime-class: {executors: {a: {runtimeClasses: [{name: a, weight: 0.5}]}}}}", "weight"),
        ("plugins: {runtime-class: {executors: {a: {env: [{name: A, valueFrom: {fieldRf: {}}}]}}}}", "valueFrom"),
        ("namespaceSelector: {matchExpressions: [{key: a}]}", "operator"),
        ("apiVersion: podsmith.dev/v2", "apiVersion"),
    ] {
        for values in [json!({"config": yaml(config)}), json!({"configFile": config})] {
            let error = render_chart(&values, &[]).expect_err(config);
            assert!(error.contains(named), "{values}: {error}");
        }
    }
}

#[test]
fn config_file_takes_every_example_and_keys_with_nothing_below_them() {
    let examples = ["claims", "fluid", "fuse", "pod-group", "runtime-class"].map(|it| format!("examples/{it}/config"));
    let profiles = ["rclone", "s3-identity", "s3fs", "sshfs"].map(|name| format!("profiles/{name}"));
    let files = examples.iter().chain(&profiles).map(|file| read(&format!("manifests/{file}.yaml")));
    for config in files.chain(["---\nnamespaceSelector:\nplugins:\n  instances:\n  fluid: {mode: }\n---\n".to_owned()])
    {
        assert_eq!(config_in(&render(&json!({"configFile": config}))), config);
    }
}

#[test]
fn the_server_listens_on_every_address_by_default() {
    let objects = render(&json!({}));
    assert!(has_arg(&objects, "--listen=9443") && has_arg(&objects, "--ops-listen=8080"));
    assert!(has_arg(&render(&json!({"listenAddress": "0.0.0.0"})), "--listen=0.0.0.0:9443"));
}

#[test]
fn the_least_version_of_kubernetes_is_the_one_in_the_docs() {
    let chart = yaml(&read("manifests/chart/Chart.yaml"));
    let least = chart["kubeVersion"].as_str().and_then(|it| it.strip_prefix(">=")?.strip_suffix(".0-0")).unwrap();
    for page in ["README.md", "docs/installing.md"] {
        assert!(read(page).contains(&format!("Kubernetes {least} or later")), "{page}");
    }
}
