//! SpinKube's executors.

use std::fs;

use podsmith_api::json::items;
use podsmith_testbed::{ControlPlane, Namespace, Options, Podsmith, eventually, shared_dir, yaml};
use serde_json::{Value, json};

use crate::bed::*;

const SPIN_IMAGE: &str = "registry.example/spin:3";

fn executor(name: &str, config: Value) -> Value {
    spin_app_executor(name, json!({"createDeployment": true, "deploymentConfig": config}))
}

fn assert_the_example_works(namespace: &Namespace) {
    namespace.apply(&example("spin-app-executor.yaml"));
    namespace.create(&workload("Deployment", "web", Some("containerd-shim-spin"), 1, json!({})));
    let pod = &namespace.wait_for_pods("app=web", 1)[0];
    let container = &pod["spec"]["containers"][0];
    assert_eq!((class(pod), &container["command"]), ("wasmtime-spin-v2", &json!(["/"])));
    let env = json!([
        {"name": "SPIN_HTTP_LISTEN_ADDR", "value": "0.0.0.0:80"},
        {"name": "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "value": "http://collector.monitoring:4318/v1/traces"},
    ]);
    assert_eq!(container["env"], env);
    assert_eq!(container["volumeMounts"][0]["mountPath"], CA_PATH);
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["secretName"], "company-ca");
}

#[test]
fn the_crd_may_be_installed_after_podsmith_starts() {
    assert_says(&BEFORE_SPINKUBE, &[r#"unknown executor "spinn""#, r#"did you mean "spin"?"#]);
    assert_the_example_works(&namespace(&[]));
}

#[test]
#[ignore = "needs ../shared"]
fn spinkubes_own_crd_works() {
    let crd = fs::read_to_string(shared_dir().join("crds/spinappexecutor.yaml")).unwrap();
    let cluster = ControlPlane::builder().crd(crd).start();
    cluster.apply(&example("classes.yaml"));
    let _podsmith = Podsmith::start(env!("CARGO_BIN_EXE_podsmith"), &cluster, Options::new());
    assert_the_example_works(&cluster.namespace("spin"));
}

#[test]
fn a_name_resolves_in_the_config_and_then_in_the_pods_namespace() {
    let (here, elsewhere) = (namespace(&[(EXECUTOR, "local")]), namespace(&[]));
    for name in ["local", "vm"] {
        here.create(&executor(name, json!({"runtimeClassName": "left"})));
    }
    assert_eq!(class(&here.dry_run(&pod(None))), "left");
    assert_eq!(class(&here.dry_run(&pod(Some("vm")))), "kata");
    assert_says(&refusal(&elsewhere, &pod(Some("local"))), &["unknown executor"]);
    eventually("it is among the known ones", || refusal(&here, &pod(Some("x"))).contains("halves, local, long"));

    here.patch("SpinAppExecutor", "local", &json!({"spec": {"deploymentConfig": {"runtimeClassName": "right"}}}));
    eventually("the edit is seen", || class(&here.dry_run(&pod(None))) == "right");
}

#[test]
fn an_executor_applied_just_after_a_refusal_is_found() {
    let (namespace, executor) = (namespace(&[]), executor("late", json!({"runtimeClassName": "left"})));
    let deployment = workload("Deployment", "web", Some("late"), 1, json!({}));
    assert_says(&refusal(&namespace, &deployment), &["unknown executor"]);
    namespace.create(&executor);
    namespace.create(&deployment);
    assert_eq!(class(&namespace.wait_for_pods("app=web", 1)[0]), "left");
}

#[test]
fn create_deployment_false_leaves_the_pod_alone() {
    let namespace = namespace(&[("tier", "batch")]);
    let spec = json!({"createDeployment": false, "deploymentConfig": {"runtimeClassName": "left"}});
    namespace.create(&spin_app_executor("external", spec));
    let stored = namespace.create(&pod(Some("external")));
    assert_eq!(class(&stored), "");
    assert!(
        stored["metadata"]["annotations"].is_null() && stored["spec"]["containers"][0]["env"].is_null(),
        "{stored}"
    );
}

#[test]
fn spin_image_runs_the_app_in_an_ordinary_container() {
    let namespace = namespace(&[]);
    let config = json!({"spinImage": SPIN_IMAGE, "runtimeClassName": "", "installDefaultCACerts": true});
    let executor = namespace.create(&executor("spintainer", config));
    let offline = offline(vec![executor]);
    let app = |changes| {
        let spec =
            json!({"containers": [with(container("app"), changes)], "volumes": [{"name": "config", "emptyDir": {}}]});
        with(pod(Some("spintainer")), json!({"spec": spec}))
    };
    let usual = "up --listen 0.0.0.0:80 -f registry.example/app:1";
    let rows = [
        (json!({}), usual.to_owned()),
        (json!({"command": ["/"]}), usual.to_owned()),
        (json!({"args": ["--component-id", "api"]}), format!("{usual} --component-id api")),
        (
            json!({"volumeMounts": [{"name": "config", "mountPath": "/runtime-config.toml"}]}),
            format!("{usual} --runtime-config-file /runtime-config.toml"),
        ),
        (
            json!({"image": "$(TOKEN)", "env": [{"name": "SPIN_HTTP_LISTEN_ADDR", "value": "[::]:3000"}]}),
            "up --listen $(SPIN_HTTP_LISTEN_ADDR) -f $$(TOKEN)".to_owned(),
        ),
    ];
    for (changes, expected) in rows {
        let mut stored = namespace.create(&app(changes));
        let container = &stored["spec"]["containers"][0];
        assert_eq!(items(&container["args"]), expected.split(' ').collect::<Vec<_>>());
        assert_eq!(
            (class(&stored), &container["image"], &container["command"]),
            ("", &json!(SPIN_IMAGE), &Value::Null)
        );
        assert_eq!(stored["spec"]["volumes"][1]["secret"]["secretName"], "spin-ca");

        stored["spec"]["containers"][0]["image"] = json!("mirror.example/spin:3");
        let again = offline.admit(&stored);
        assert_eq!((again.patch, again.refusals), (vec![], vec![]));
    }
    assert_says(&refusal(&namespace, &app(json!({"command": ["sh"]}))), &["spec.containers[app].command"]);
}

#[test]
fn an_invalid_executor_is_refused_by_name() {
    let namespace = namespace(&[]);
    let rows = [
        ("both", "{runtimeClassName: left, spinImage: spin}", "has both"),
        ("neither", "{runtimeClassName: ''}", "has neither"),
        ("absent", "null", "has neither"),
        ("invalid", "{runtimeClassName: ../left}", "has a runtimeClassName that no RuntimeClass can have"),
    ];
    for (name, config, problem) in rows {
        namespace.create(&executor(name, yaml(config)));
        let message = refusal(&namespace, &workload("Deployment", "web", Some(name), 1, json!({})));
        assert_says(&message, &[&format!("SpinAppExecutor {name:?} {problem}"), "spec.deploymentConfig"]);
    }
}

#[test]
fn a_new_image_in_an_instance_template_reaches_a_pod_that_runs_it_as_an_argument() {
    let namespace = namespace(&[]);
    namespace.create(&executor("spintainer", json!({"spinImage": SPIN_IMAGE})));
    let _kubelet = namespace.kubelet(|_| true);
    let list = |image| json!({"metadata": {"annotations": {"podsmith.dev/instances": format!("[{{name: a, image: '{image}'}}]")}}});
    let runs =
        |image| namespace.pods("").iter().any(|pod| pod["spec"]["containers"][0]["args"].to_string().contains(image));

    namespace.create(&with(workload("Deployment", "web", Some("spintainer"), 1, json!({})), list("app:2")));
    podsmith_testbed::eventually("the first image runs", || runs("app:2"));
    namespace.patch("Deployment", "web", &list("app:3"));
    podsmith_testbed::eventually("the second image runs", || runs("app:3"));
}
