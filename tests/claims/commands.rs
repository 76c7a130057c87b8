//! `podsmith catalog`, `status` and `uninstall`.

use std::process::Command;

use podsmith_testbed::{Output, PODSMITH_NAMESPACE, checkout_dir, eventually};
use serde_json::{Value, json};

use crate::bed::{BED, BINARY, assert_says, exclusive, pod};
use crate::proxy::Answer;

#[test]
fn catalog_prints_the_table_in_the_docs() {
    let table = BED.run(&["catalog", "main"]).success();
    assert_eq!(table.lines().count(), 5, "{table}");
    assert_says(&std::fs::read_to_string(checkout_dir().join("docs/claims.md")).unwrap(), &[&table]);
}

#[test]
fn catalog_lists_what_may_be_ordered_and_names_the_brokers_that_fail() {
    let output = BED.run(&["catalog", "narrow", "locked", "--output=json"]);
    assert_eq!(output.status.code(), Some(1));
    assert_says(&output.stderr, &["the broker locked answered 401"]);
    let small = json!({
        "broker": "narrow", "service-name": "postgres", "plan-name": "small",
        "service-id": "service-postgres", "plan-id": "plan-small",
        "bindable": true, "free": true, "description": "Ready at once",
    });
    assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap(), json!([small]));

    for (args, says) in [(["catalog", "mian"], "no broker \"mian\""), (["catalog", "-ndefault"], "plugin is off")] {
        let output = BED.run(&args);
        assert_eq!(output.status.code(), Some(2));
        assert_says(&output.stderr, &[says]);
    }
}

#[test]
fn catalog_keeps_a_brokers_text_on_one_line() {
    let plans = json!([{"id": "p", "name": "plan", "description": "two\nlines\u{1b}[31m"}]);
    let catalog = json!({"services": [{"id": "s", "name": "service", "plans": plans}]}).to_string();
    BED.proxy.on("odd", move |_, _| Answer::new(200, &catalog));
    assert!(BED.run(&["catalog", "odd"]).success().ends_with("two lines [31m\n"));
}

#[test]
fn catalog_works_with_podsmiths_own_rights() {
    let mut command = Command::new(BINARY);
    command.args(["catalog", "secure", "--kubeconfig"]).arg(BED.cluster.podsmith_kubeconfig());
    assert_says(&Output::of(&mut command, "").success(), &["plan-small"]);
}

#[test]
fn status_names_a_failed_claim() {
    BED.claim("reported", json!({"claim-id": null})).becomes("failed");
    assert_says(&BED.status_line("apps/reported"), &["has failed: claim-id: is missing"]);
}

#[test]
fn uninstall_removes_gates_and_finalizers_and_a_reinstall_continues() {
    let (bed, _guard) = exclusive();
    let claim = bed.claim("outliving", json!({"deletion-policy": "delete"}));
    let id = claim.becomes("bound").get("instance-id");
    claim.api.create(&pod("waiting", "absent"));
    let holds = || {
        let gates = claim.api.get("Pod", "waiting")["spec"]["schedulingGates"].take();
        [gates, claim.object()["metadata"]["finalizers"].take()].map(|list| !list.is_null())
    };
    let lines = ["the gate of the pod apps/waiting", "the finalizer of the claim apps/outliving", &id];

    assert_says(&bed.run(&["uninstall", "--dry-run"]).success(), &lines);
    assert_eq!(holds(), [true, true]);
    assert_says(&bed.run(&["uninstall"]).success(), &lines);
    assert_eq!(holds(), [false, false]);
    let selector = format!("podsmith.dev/instance-id={id}");
    assert_eq!(bed.cluster.within(PODSMITH_NAMESPACE).list("ConfigMap", &selector).len(), 1);

    bed.podsmith.restart();
    eventually("the claim is held again", || holds()[1]);
    claim.assert_bound_once();
    claim.delete().wait_until_deleted();
    assert_eq!(claim.kinds(), ["provision", "bind", "unbind", "deprovision"]);
}
