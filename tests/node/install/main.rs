//! The real image and the chart, on a real kubelet. `make test-node` runs this.

mod traffic;

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use podsmith_api::json::items;
use podsmith_testbed::{Api, Namespace, Node, Output, PODSMITH_NAMESPACE, checkout_dir, name, patiently, read};
use serde_json::{Value, json};
use traffic::Traffic;

const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
const IMAGE: &str = concat!("localhost/podsmith/podsmith:", env!("CARGO_PKG_VERSION"));
const REGISTRATION: &str = "MutatingWebhookConfiguration";

#[test]
fn helm_installs_upgrades_and_uninstalls_the_real_image() {
    let node = Node::attach();
    timed("load the images", || load_images(&node));
    node.install_crd(&read("manifests/examples/cluster/podgroup-crd.yaml"));
    node.apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: runc}");
    let (home, work) = (node.namespace_named(PODSMITH_NAMESPACE), node.namespace_named("work"));
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    node.patch("Namespace", PODSMITH_NAMESPACE, &restricted);
    let before = inventory(&home);

    timed("helm install", || install(&home, &work));
    timed("run the workload", || run_workload(&work));
    timed("helm upgrade", || upgrade(&home, &work));
    timed("helm uninstall", || uninstall(&home, &work, &before));
}

fn load_images(node: &Node) {
    let fuse = env::var("PODSMITH_FUSE").expect("PODSMITH_FUSE is set by `make test-node`");
    let archive = node.dir().join("podsmith-image.tar");
    Output::of(Command::new(checkout_dir().join("scripts/image")).args([PODSMITH, &fuse, IMAGE]).arg(&archive), "")
        .success();
    Output::of(Command::new("load-image").arg(&archive), "").success();
    let images = PathBuf::from(env::var_os("FUSE_IMAGES").expect("FUSE_IMAGES is set by `make test-node`"));
    node.load_image(&["localhost/tools:1"], &images.join("bindfs"), None);
}

fn install(home: &Namespace, work: &Namespace) {
    let traffic = Traffic::during(work, || {
        helm(home, &["install", "podsmith", "manifests/chart", "--values=tests/node/install/values.yaml"]);
    });
    assert!(traffic.failures.is_empty() && traffic.unmutated > 0, "{traffic:?}");
    assert_eq!(replicas(home).len(), 2);
    patiently("the registration fails closed", || {
        items(&home.get(REGISTRATION, "podsmith")["webhooks"]).iter().any(|entry| entry["failurePolicy"] == "Fail")
    });
}

fn run_workload(work: &Namespace) {
    work.apply(&read("tests/node/install/workload.yaml"));
    let group = patiently("the gang has a group", || work.list("PodGroup", "").pop());
    assert_eq!(group["spec"]["minMember"], 2);
    patiently("the Job succeeds", || {
        let status = work.get("Job", "all-four")["status"].take();
        assert!(status["failed"].is_null(), "a pod failed: {:#?}", work.warning_events());
        if status["succeeded"] == 2 { Ok(()) } else { Err(format!("{status} {:#?}", work.warning_events())) }
    });

    let pods = work.pods("");
    let logs = pods.iter().map(|pod| work.kubectl(&["logs", name(pod), "--container=app"], "").success());
    assert_eq!(logs.collect::<String>(), "leader sees /data/bindfs\nworker sees /data/bindfs\n");
    let leader = &pods[0];
    let mutated_by = &leader["metadata"]["annotations"]["podsmith.dev/mutated-by"];
    assert_eq!(mutated_by, "instances,runtime-class,fuse-sidecar,pod-group");
    assert_eq!(leader["spec"]["runtimeClassName"], "plain");
}

fn upgrade(home: &Namespace, work: &Namespace) {
    let bundle = || home.get(REGISTRATION, "podsmith")["webhooks"][0]["clientConfig"]["caBundle"].take();
    let (old_bundle, old) = (bundle(), replicas(home));
    let traffic = Traffic::during(work, || {
        let changes =
            ["--set=log.format=text", "--set=config.plugins.runtime-class.executors.new.runtimeClassName=plain"];
        helm(home, &[&["upgrade", "podsmith", "manifests/chart", "--reuse-values"], &changes[..]].concat());
        patiently("the old replicas are gone", || old.iter().all(|pod| home.try_get("Pod", name(pod)).is_none()));
    });
    println!("during the upgrade: {traffic:?}");
    assert!(traffic.failures.is_empty() && traffic.unmutated == 0 && traffic.mutated > 0, "{traffic:?}");
    assert!(old_bundle.is_string() && bundle() == old_bundle);
    assert_eq!(replicas(home).len(), 2);
    patiently("podsmith status finds nothing wrong", || {
        let status = Output::of(Command::new(PODSMITH).args(["status", "--kubeconfig"]).arg(home.kubeconfig()), "");
        if status.status.success() { Ok(()) } else { Err(status.stdout + &status.stderr) }
    });
}

fn uninstall(home: &Namespace, work: &Namespace, before: &str) {
    let mut traffic = Traffic::during(work, || helm(home, &["uninstall", "podsmith"]));
    traffic.send(work);
    assert!(traffic.failures.is_empty() && traffic.unmutated > 0, "{traffic:?}");
    assert_eq!(home.try_get(REGISTRATION, "podsmith"), None);
    patiently("nothing of podsmith's is left", || {
        let now = inventory(home);
        let left: Vec<_> = now.lines().filter(|object| !before.lines().any(|old| old == *object)).collect();
        if left.is_empty() { Ok(()) } else { Err(left.join(", ")) }
    });
}

/// The server's pods, none of which may have crashed or been refused a request.
fn replicas(home: &Namespace) -> Vec<Value> {
    let pods = home.pods("app.kubernetes.io/component=server");
    for pod in &pods {
        let log = home.kubectl(&["logs", name(pod)], "").success();
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0, "{log}");
        assert!(log.contains("serving") && !log.contains("forbidden") && !log.contains("lacks the right"), "{log}");
    }
    pods
}

fn inventory(home: &Api) -> String {
    let kinds = "all,configmaps,secrets,leases,serviceaccounts,poddisruptionbudgets,roles,rolebindings,clusterroles,\
                 clusterrolebindings,priorityclasses,csidrivers,mutatingwebhookconfigurations";
    home.kubectl(&["get", kinds, "--output=name"], "").success()
}

fn helm(home: &Namespace, args: &[&str]) {
    let output = home.helm(&[args, &["--wait", "--timeout=7m"]].concat(), "");
    if !output.status.success() {
        let logs = home.kubectl(&["logs", "--selector=app.kubernetes.io/name=podsmith", "--prefix"], "").stdout;
        panic!("helm {args:?}: {}\n{:#?}\n{logs}", output.stderr, home.warning_events());
    }
}

fn timed(step: &str, work: impl FnOnce()) {
    let start = Instant::now();
    work();
    println!("{step}: {:.0?}", start.elapsed());
}
