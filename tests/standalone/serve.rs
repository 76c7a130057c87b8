//! Starting, reloading, logging and stopping.

use std::fs;

use podsmith_testbed::manifest::{creation, merged, pod};
use podsmith_testbed::{Podsmith, Protocol, Scratch, eventually};
use serde_json::Value;

use crate::support::{ON_GPU, PODSMITH, failure, patch_of, podsmith};

const GPU: &str = "plugins: {runtime-class: {executors: {gpu: {runtimeClassName: nvidia}}}}";
const ON_LOOPBACK: [&str; 3] = ["serve", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0"];

fn mutates(server: &Podsmith) -> bool {
    !patch_of(&server.review(&creation("demo", &pod("p", ON_GPU)))).is_empty()
}

#[test]
fn a_bad_start_exits_with_2_and_says_why() {
    let folder = Scratch::create();
    let config = folder.write("config.yaml", "plugins:\n  instances:\n    enabeld: true\n");
    for (args, cause) in [
        (
            ["--config", config.to_str().unwrap()],
            "config.yaml:3: plugins.instances.enabeld: unknown key \"enabeld\"; did you mean \"enabled\"?",
        ),
        (["--config", "missing.yaml"], "missing.yaml: No such file"),
        (["--kubeconfig", "missing.yaml"], "--kubeconfig missing.yaml"),
        (["--register-url", "https://127.0.0.1:1"], "give --kubeconfig too"),
        (["--client-ca-file", "missing.pem"], "--client-ca-file missing.pem"),
    ] {
        let message = failure(podsmith(&[&ON_LOOPBACK[..], &args].concat(), ""), 2);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_config_file_is_followed_and_a_bad_edit_is_not() {
    let folder = Scratch::create();
    let file = folder.write("config.yaml", GPU);
    let server = Podsmith::alone(PODSMITH, &["--config", file.to_str().unwrap()]);
    assert!(mutates(&server));

    fs::write(&file, "plugins: {runtime-class: {enabled: maybe}}").unwrap();
    eventually("the edit is rejected", || server.metric("podsmith_config_valid") == 0.0);
    assert!(mutates(&server));
    assert!(server.logs().contains("plugins.runtime-class.enabled"), "{}", server.logs());

    fs::write(&file, "").unwrap();
    eventually("so is an empty file", || server.logs().contains("the config is empty"));
    assert!(mutates(&server));

    fs::rename(folder.write("next.yaml", "plugins: {runtime-class: {enabled: false}}"), &file).unwrap();
    eventually("the plugin is off", || !mutates(&server));
    assert_eq!(server.metric("podsmith_config_valid"), 1.0);
    assert_eq!(server.metric("podsmith_config_reloads_total{result=\"error\"}"), 2.0);
}

#[test]
fn the_log_has_the_requests_uid_and_nothing_of_its_body() {
    let server = Podsmith::alone(PODSMITH, &["--log-format=json", "--log-level=trace"]);
    let secret = "spec: {containers: [{name: app, env: [{name: PASSWORD, value: hunter2}]}]}";
    let review = creation("demo", &pod("p", secret));
    server.review(&review);
    server.review(&merged(review.clone(), "request: {object: {metadata: {labels: {podsmith.dev/executor: hunter2}}}}"));
    server.post(Protocol::Http1, "/mutate", r#"{"request": "hunter2"}"#);

    let log = server.logs();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let about_it = lines.iter().filter(|line| line["uid"] == review["request"]["uid"]);
    assert_eq!(about_it.map(|line| &line["message"]).collect::<Vec<_>>(), ["admitted", "refused"]);
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn no_request_adds_a_metric_label() {
    let server = Podsmith::alone(PODSMITH, &[]);
    for kind in ["Unicorn", "Gryphon"] {
        server.review(&creation(kind, &pod("p", &format!("kind: {kind}"))));
    }
    server.review(&creation("demo", &pod("p", ON_GPU)));
    assert_eq!(server.metric("podsmith_admission_duration_seconds_count{kind=\"other\",outcome=\"unchanged\"}"), 2.0);
    assert_eq!(
        server.metric("podsmith_plugin_duration_seconds_count{plugin=\"runtime-class\",outcome=\"refused\"}"),
        1.0
    );
    assert!(!server.ops("/metrics").unwrap().contains("Unicorn"));
}

#[test]
fn after_sigterm_it_goes_unready_keeps_accepting_and_moves_clients_away() {
    let server = Podsmith::alone(PODSMITH, &["--shutdown-delay=1h"]);
    let post = || server.post(Protocol::Http1, "/mutate", creation("demo", &pod("p", "")).to_string());
    assert_eq!(post().headers().get("connection"), None);

    server.send_sigterm();
    eventually("it is not ready", || server.ops("/readyz").is_err_and(|answer| answer.contains("stopping")));
    assert!(server.ops("/healthz").is_ok());
    let response = post();
    assert_eq!((response.status().as_u16(), response.headers()["connection"].to_str().unwrap()), (200, "close"));
    assert!(server.terminate().success(), "a second signal ends the wait");
}
