//! What an earlier podsmith stored opens whole, with no rollout, eviction or second provision.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use podsmith_api::json::items;
use podsmith_testbed::{
    Api, Authority, Broker, ControlPlane, Options, PODSMITH_NAMESPACE, Podsmith, Proxy, documents, eventually, name,
    read, yaml,
};
use serde_json::{Value, json};

use crate::bed::*;

/// Creates the stored objects in their order, in which Kubernetes' controllers adopt what they once made.
fn restore(cluster: &ControlPlane, stored: &[Value]) {
    let (mut uids, mut kubelet) = (Vec::<(String, String)>::new(), None);
    for object in stored {
        let text = uids.iter().fold(object.to_string(), |text, (old, new)| text.replace(old, new));
        let mut object: Value = serde_json::from_str(&text).expect("JSON");
        let old_uid = object["metadata"]["uid"].take().as_str().expect("a uid").to_owned();
        let owner = object["metadata"]["ownerReferences"][0]["uid"].clone();
        if uids.iter().all(|(_, new)| owner != *new) {
            object["metadata"]["ownerReferences"] = Value::Null;
        }
        let created = cluster.create(&object);
        uids.push((old_uid, created["metadata"]["uid"].as_str().expect("a uid").to_owned()));
        match created["kind"].as_str() {
            Some("Namespace") => drop(kubelet.replace(cluster.namespace_named(name(&created)).kubelet(|_| true))),
            // A Deployment that has not seen its ReplicaSet yet would make another.
            Some("ReplicaSet" | "Deployment" | "StatefulSet") => eventually("its pods are adopted", || {
                let workload = cluster.within("shop").get(created["kind"].as_str().unwrap_or_default(), name(&created));
                workload["status"]["readyReplicas"] == workload["spec"]["replicas"]
            }),
            _ => {}
        }
    }
}

/// No key is committed, so the Secret gets new ones, under the names that it had.
fn add_certificates(stored: &mut [Value], authority: &Authority) {
    let leaf = authority.issue("127.0.0.1");
    let pems = [
        ("ca.crt", authority.certificate()),
        ("ca.key", authority.key()),
        ("tls.crt", leaf.certificate),
        ("tls.key", leaf.key),
    ];
    for object in stored {
        if name(object) == "podsmith-certs" {
            object["data"] = pems.iter().map(|(key, pem)| (*key, BASE64_STANDARD.encode(pem))).collect();
        }
        for webhook in object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
            webhook["clientConfig"]["caBundle"] = BASE64_STANDARD.encode(authority.certificate()).into();
        }
    }
}

/// The claims' records, less what a later podsmith adds: how long each binding is valid, for which it asks the broker.
fn records(home: &Api) -> Vec<Value> {
    let read = |config_map: &Value| {
        let mut record = yaml(config_map["data"]["record.json"].as_str().expect("a record"));
        record["binding"].as_object_mut().map(|binding| binding.remove("validity"));
        record
    };
    home.list("ConfigMap", "podsmith.dev/record").iter().map(read).collect()
}

/// Kubernetes before 1.34 computes a StatefulSet's revision differently, and would itself roll the restored one.
#[test]
fn what_a2d1b85_stored_opens_with_no_rollout_eviction_or_provision_since_1_34() {
    let (cluster, broker, proxy) = (new_cluster(), Broker::start(), Proxy::start(&[]));
    let address = format!("https://127.0.0.1:{}", proxy.port());
    let text = read("tests/adoption/stored-by-a2d1b85.yaml").replace("https://broker.example", broker.url());
    let mut stored = documents(&text.replace("https://podsmith.example", &address));
    add_certificates(&mut stored, &Authority::new("podsmith CA"));
    let home = cluster.namespace_named(PODSMITH_NAMESPACE);
    home.create(&broker.secret("broker-auth"));
    restore(&cluster, &stored);

    let shop = cluster.namespace_named("shop");
    let _kubelet = shop.kubelet(|_| true);
    let stored_pods: Vec<_> = stored.iter().filter(|object| object["kind"] == "Pod").map(name).collect();
    assert_eq!(shop.pods("").iter().map(name).collect::<Vec<_>>(), stored_pods, "the restore is exact");
    let untouched = || {
        let templates = ["Deployment", "ReplicaSet", "StatefulSet"].iter().flat_map(|kind| shop.list(kind, ""));
        let templates: Vec<_> = templates.map(|mut workload| workload["spec"].take()).collect();
        let kinds = ["ConfigMap", "Secret", "ControllerRevision", GROUP].map(|kind| shop.list(kind, ""));
        json!([templates, kinds, records(&home), home.get("Secret", "podsmith-certs")])
    };
    let (pods_and_claims, before) = (Snapshot::of(&shop), untouched());

    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().register_url(address).without_probe());
    proxy.set_backends(&[podsmith.port()]);
    podsmith.wait_until_called();
    for controller in ["instances", "claims", "pod-group"] {
        let series = format!("podsmith_reconciliations_total{{controller=\"{controller}\"");
        eventually(&format!("{controller} has run"), || podsmith.metric(&series) > 0.0);
    }
    eventually("the counted list is taken up", || {
        shop.get("Deployment", "api").to_string().contains("instances-applied")
    });
    wait_until_all_is_well(&cluster);
    assert_says(
        &findings(&cluster, "notes").concat(),
        &["retained: the instance", "pods waiting for claims in shop: 1"],
    );
    assert_eq!(command(&cluster, &["sync", "--dry-run"]).success(), "");

    // An update that changes nothing of the user's keeps the keys that the earlier podsmith wrote.
    shop.kubectl(&["annotate", "deployments,statefulsets", "--all", "note=hello"], "").success();
    pods_and_claims.assert_holds("after the upgrade");
    assert_eq!(untouched(), before);
    assert_eq!(items(&broker.state()["provisioned"]).len(), 0);

    // Everything goes on from there.
    assert_eq!(replace_a_pod(&shop, "late")["spec"]["runtimeClassName"], "gvisor");
    let web = replace_a_pod(&shop, "web");
    assert!(
        web["spec"]["volumes"].to_string().contains("podsmith-claim-db") && web["spec"]["schedulingGates"].is_null()
    );
    let list = shop.get("StatefulSet", "db")["metadata"]["annotations"][LIST]
        .as_str()
        .unwrap()
        .replace("role: primary", "role: leader");
    let primary = shop.get("Pod", "db-0");
    shop.patch("StatefulSet", "db", &json!({"metadata": {"annotations": {LIST: list}}}));
    assert_eq!(shop.wait_for_pods("role=leader", 1)[0]["metadata"]["uid"], primary["metadata"]["uid"]);
}
