//! Mounts and the scheduling gate.

use podsmith_api::json::items;
use podsmith_testbed::{documents, eventually, name};
use serde_json::{Value, json};

use crate::bed::{BED, assert_says, example, pod, with};

const GATE: &str = "podsmith.dev/claims";

fn gates(pod: &Value) -> Vec<&str> {
    items(&pod["spec"]["schedulingGates"]).iter().filter_map(|gate| gate["name"].as_str()).collect()
}

fn folders(container: &Value) -> Vec<&str> {
    items(&container["volumeMounts"]).iter().filter_map(|mount| mount["mountPath"].as_str()).collect()
}

#[test]
fn the_example_waits_for_both_claims_and_gets_a_folder_for_each() {
    let (shop, objects) = (BED.namespace("shop"), documents(&example("shop.yaml")));
    let _kubelet = shop.kubelet(|_| true);
    shop.apply(&objects[0].to_string());
    let pod = shop.wait_for_pods("app=web", 1).remove(0);
    assert_eq!(gates(&pod), [GATE]);
    let app = &pod["spec"]["containers"][0];
    assert_eq!(app["env"], json!([{"name": "SERVICE_BINDING_ROOT", "value": "/bindings"}]));
    for claim in ["db", "cache"] {
        let name = format!("podsmith-claim-{claim}");
        let mount = json!({"name": name, "mountPath": format!("/bindings/{claim}"), "readOnly": true});
        assert!(items(&app["volumeMounts"]).contains(&mount), "{app}");
        assert!(
            items(&pod["spec"]["volumes"]).iter().any(|it| it["name"] == name && it["secret"]["secretName"] == name)
        );
    }

    let [db, cache] = ["db", "cache"].map(|name| BED.claim_named("shop", name));
    shop.apply(&objects[1].to_string());
    db.becomes("bound");
    BED.claim_named("shop", name(&pod)).has_event("WaitingForClaim", "there is no claim cache yet");
    assert_eq!(gates(&shop.get("Pod", name(&pod))), [GATE]);

    shop.apply(&example("shop.yaml"));
    eventually("web is available", || shop.get("Deployment", "web")["status"]["availableReplicas"] == 1);
    assert_eq!(shop.get("Pod", name(&pod))["metadata"]["labels"]["podsmith.dev/awaits-claims"], Value::Null);
    assert_eq!([&db.mounted()["type"], &cache.mounted()["type"]], ["postgresql", "redis"]);
    assert_ne!(db.mounted()["password"], cache.mounted()["password"]);
}

#[test]
fn a_pod_that_comes_after_its_claim_is_not_gated_even_by_a_bad_edit() {
    let claim = BED.claim("early", json!({}));
    claim.becomes("bound");
    eventually("a new pod gets no gate", || gates(&claim.api.dry_run(&pod("late", "early"))).is_empty());
    claim.edit(json!({"action": "craete"})).becomes("failed");
    assert!(gates(&claim.api.dry_run(&pod("late", "early"))).is_empty());

    claim.edit(json!({"action": "unbind"})).becomes("unbound");
    eventually("a new pod is gated again", || gates(&claim.api.dry_run(&pod("late", "early"))) == [GATE]);
}

#[test]
fn only_podsmiths_gate_is_removed_and_a_failed_claim_keeps_it() {
    let claim = BED.claim("awaited", json!({"plan-id": null}));
    let (apps, other) = (&claim.api, json!({"spec": {"schedulingGates": [{"name": "example.com/quota"}]}}));
    assert_eq!(gates(&apps.create(&with(pod("twice-gated", "awaited"), other))), ["example.com/quota", GATE]);
    apps.create(&pod("freed-by-hand", "awaited"));
    apps.patch("Pod", "freed-by-hand", &json!({"spec": {"schedulingGates": null}}));
    BED.claim_named("apps", "twice-gated").has_event("WaitingForClaim", "the claim awaited has failed");

    claim.edit(json!({"plan-id": "plan-small"}));
    eventually("the gate is removed", || gates(&apps.get("Pod", "twice-gated")) == ["example.com/quota"]);
    eventually("no pod is watched any more", || apps.get("Pod", "freed-by-hand")["metadata"]["labels"].is_null());
}

#[test]
fn a_pod_with_a_node_name_gets_the_volume_and_no_gate() {
    let pod = BED.namespace("apps").dry_run(&with(pod("pinned", "absent"), json!({"spec": {"nodeName": "node-1"}})));
    assert!(gates(&pod).is_empty());
    let secret = &pod["spec"]["volumes"][0]["secret"];
    assert_eq!((&secret["secretName"], &secret["optional"]), (&json!("podsmith-claim-absent"), &Value::Null));
}

#[test]
fn chosen_containers_get_the_mounts_under_their_own_root() {
    let container = |name| json!({"name": name, "image": "app"});
    let rooted = with(container("app"), json!({"env": [{"name": "SERVICE_BINDING_ROOT", "value": "/etc/services/"}]}));
    let changes = json!({
        "metadata": {"annotations": {"podsmith.dev/containers": "migrate,app"}},
        "spec": {"initContainers": [container("migrate")], "containers": [container("proxy"), rooted]},
    });
    let spec = BED.namespace("apps").dry_run(&with(pod("chosen", " b, a,b "), changes))["spec"].take();
    assert_eq!(folders(&spec["initContainers"][0]), ["/bindings/a", "/bindings/b"]);
    assert!(folders(&spec["containers"][0]).is_empty());
    assert_eq!(folders(&spec["containers"][1]), ["/etc/services/a", "/etc/services/b"]);
}

#[test]
fn a_claim_with_the_longest_name_reaches_its_pod() {
    let name = format!("{}.x", "n".repeat(251));
    let claim = BED.claim(&name, json!({"target-name": "longest"}));
    let pod = claim.api.create(&pod("longest", &name));
    eventually("the gate is removed", || gates(&claim.api.get("Pod", "longest")).is_empty());
    claim.api.get("Secret", pod["spec"]["volumes"][0]["secret"]["secretName"].as_str().unwrap());
}

#[test]
fn what_cannot_be_mounted_is_refused_on_the_workload() {
    let deployment = documents(&example("shop.yaml")).remove(0);
    let spec = |spec| json!({"spec": {"template": {"spec": spec}}});
    let app = |changes| with(json!({"name": "app", "image": "app"}), changes);
    let rows = [
        (json!({"metadata": {"annotations": {"podsmith.dev/claims": "db cache"}}}), "is not a ConfigMap's name"),
        (spec(json!({"volumes": [{"name": "podsmith-claim-db", "emptyDir": {}}]})), "rename the volume"),
        (
            spec(json!({"containers": [app(json!({"env": [{"name": "SERVICE_BINDING_ROOT", "value": "$(HOME)"}]}))]})),
            "give it an absolute path",
        ),
        (
            spec(json!({
                "volumes": [{"name": "own", "emptyDir": {}}],
                "containers": [app(json!({"volumeMounts": [{"name": "own", "mountPath": "/bindings/db/"}]}))],
            })),
            "a claim has to be mounted at /bindings/db",
        ),
    ];
    for (changes, says) in rows {
        let refusal = BED.namespace("apps").try_dry_run(&with(deployment.clone(), changes)).unwrap_err();
        assert_says(&refusal.message, &[says]);
    }
}

#[test]
fn its_own_output_gets_no_patch() {
    let offline = podsmith::offline(&example("config.yaml"), Vec::new()).unwrap();
    let once = offline.admit(&with(pod("again", "db,cache"), json!({"metadata": {"namespace": "shop"}}))).object;
    assert_eq!(gates(&once), [GATE]);
    assert_eq!(offline.admit(&once).object, once);
}
