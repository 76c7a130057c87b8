//! `make run-claims`: the example in `manifests/examples/claims`, with the broker in `testbed/broker`.

use anyhow::{Result, ensure};
use podsmith_api::json::{items, pairs, text};
use podsmith_testbed::{
    Broker, ControlPlane, Namespace, Options, Output, PODSMITH_NAMESPACE, Podsmith, checkout_dir, name, yaml,
};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;

use crate::{read, wait_for, wait_for_ctrl_c};

const COLUMNS: &str = "NAME:.metadata.name,STATUS:.data.status,INSTANCE:.data.instance-id";
const CLAIMS: &str = "type=service-plan-claim";

pub fn run(binary: &Path, once: bool) -> Result<()> {
    let examples = checkout_dir().join("manifests/examples/claims");
    eprintln!("Starting a broker, etcd, kube-apiserver and kube-controller-manager...");
    let (broker, cluster) = (Broker::start(), ControlPlane::start());
    cluster.namespace_named(PODSMITH_NAMESPACE).create(&broker.secret("broker-auth"));

    eprintln!("Starting podsmith with manifests/examples/claims/config.yaml, and the broker at {}...", broker.url());
    let mut config = yaml(&read(&examples.join("config.yaml"))?);
    config["plugins"]["claims"]["brokers"]["main"]["url"] = json!(broker.url());
    let podsmith = Podsmith::start(binary, &cluster, Options::new().config(format!("{config:#}")));
    let catalog = Output::of(Command::new(binary).args(["catalog", "--kubeconfig"]).arg(cluster.kubeconfig()), "");
    println!("\n$ podsmith catalog\n{}", catalog.success());

    println!("$ kubectl -n shop apply -f manifests/examples/claims/shop.yaml");
    let shop = cluster.namespace_named("shop");
    let _kubelet = shop.kubelet(|_| true);
    shop.try_apply(&read(&examples.join("shop.yaml"))?)?;
    let is_available = || shop.get("Deployment", "web")["status"]["availableReplicas"] == 1;
    let mut printed = Vec::new();
    wait_for(|| {
        let is_done = is_available();
        let states = states(&shop);
        states.iter().filter(|state| !printed.contains(*state)).for_each(|state| println!("  {state}"));
        printed = states;
        is_done
    });
    ensure!(is_available(), "web did not start:\n{}\n{}", shop.warning_events().join("\n"), podsmith.logs());
    shop.pods("app=web").iter().for_each(|pod| show_files(&shop, pod));

    if once {
        return Ok(());
    }
    let suggestions = [
        &*format!("kubectl -n shop get configmaps -l {CLAIMS} -o custom-columns={COLUMNS}"),
        "kubectl -n shop annotate --overwrite configmap db podsmith.dev/rotate=1",
        "kubectl -n shop delete configmap db cache",
        &format!("{} status", binary.display()),
    ];
    wait_for_ctrl_c(&cluster, "shop", &suggestions)
}

/// A line for each claim and each pod.
fn states(shop: &Namespace) -> Vec<String> {
    let of_claim = |claim: &Value| Some(format!("claim {}: {}", name(claim), claim["data"]["status"].as_str()?));
    let of_pod = |pod: &Value| {
        let is_gated = !items(&pod["spec"]["schedulingGates"]).is_empty();
        format!("pod {}: {}", name(pod), if is_gated { "held by its gate" } else { "free to start" })
    };
    let pods = shop.pods("app=web");
    shop.list("ConfigMap", CLAIMS).iter().filter_map(of_claim).chain(pods.iter().map(of_pod)).collect()
}

fn show_files(shop: &Namespace, pod: &Value) {
    println!("\nThe files of {}", name(pod));
    for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
        let volume = items(&pod["spec"]["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let Some(secret) = volume.and_then(|volume| volume["secret"]["secretName"].as_str()) else { continue };
        let secret = shop.get("Secret", secret);
        let files: Vec<_> = pairs(&secret["data"]).map(|(key, _)| key.as_str()).collect();
        println!("  {}/{{{}}}", text(&mount["mountPath"]), files.join(","));
    }
}
