//! The alerts and the dashboard.

use std::collections::BTreeSet;

use podsmith_api::json::{items, text};
use podsmith_testbed::manifest::{pod, workload};
use podsmith_testbed::{ControlPlane, Options, Output, Podsmith, Protocol, Scratch, eventually, read, yaml};
use serde_json::{Value, json};

use crate::support::{PODSMITH, tool};

const ALERTS: &str = "manifests/chart/files/alerts.yaml";

fn alerts() -> Vec<Value> {
    items(&yaml(&read(ALERTS))["groups"][0]["rules"]).to_vec()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("manifests/chart/files/dashboard.json")).expect("JSON");
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "5m")).collect()
}

#[test]
fn promtool_accepts_the_alerts_and_they_fire_when_they_should() {
    Output::of(tool("promtool").args(["check", "rules", ALERTS]), "").success();
    Output::of(tool("promtool").args(["test", "rules", "tests/install/alerts.test.yaml"]), "").success();
}

#[test]
fn promtool_accepts_the_dashboards_queries() {
    let queries = dashboard_queries();
    assert!(queries.len() >= 10);
    let rules =
        queries.iter().enumerate().map(|(index, expr)| json!({"record": format!("panel_{index}"), "expr": expr}));
    let rules = json!({"groups": [{"name": "dashboard", "rules": rules.collect::<Vec<_>>()}]});
    let folder = Scratch::create();
    Output::of(tool("promtool").args(["check", "rules"]).arg(folder.write("rules.yaml", rules.to_string())), "")
        .success();
}

#[test]
fn every_alert_has_advice_in_the_manual() {
    let manual = read("docs/operating.md");
    for alert in alerts() {
        assert!(manual.contains(&format!("| `{}` |", text(&alert["alert"]))), "{}", alert["alert"]);
    }
}

#[test]
fn alerts_dashboard_and_manual_use_the_metrics_that_podsmith_has() {
    let cluster = ControlPlane::builder().crd(read("manifests/examples/cluster/podgroup-crd.yaml")).start();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    let api = cluster.namespace("metrics");
    api.create(&workload("Job", "gang", "{}", "spec: {schedulerName: fluence}"));
    api.create(&pod("plain", "{}"));
    podsmith.post(Protocol::Http1, "/mutate", "{");
    podsmith.set_config("plugins: {}");

    let queries =
        alerts().iter().map(|alert| text(&alert["expr"]).to_owned()).chain(dashboard_queries()).collect::<Vec<_>>();
    let words = queries.iter().flat_map(|query| query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let used: BTreeSet<_> = words.filter(|word| word.starts_with("podsmith_")).collect();
    let metrics = eventually("every metric in use has a sample", || {
        let metrics = podsmith.ops("/metrics").expect("metrics");
        let is_served = |name: &&&str| metrics.lines().any(|line| line.split(['{', ' ']).next() == Some(name));
        let missing: Vec<_> = used.iter().filter(|name| !is_served(name)).collect();
        if missing.is_empty() { Ok(metrics.clone()) } else { Err(format!("{missing:?}")) }
    });

    let manual = read("docs/operating.md");
    for family in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(family), "docs/operating.md lacks {family}");
    }
}
