//! `make run`: podsmith on a throwaway control plane, acting on `manifests/examples`.

mod changes;
mod claims;
mod workload;

use anyhow::{Context, Result, ensure};
use podsmith_testbed::{ControlPlane, Namespace, Options, Podsmith, checkout_dir, k8s_bin, name};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};
use tokio::signal::unix::{SignalKind, signal};
use workload::Workload;

const TIMEOUT: Duration = Duration::from_secs(60);
const POD_GROUP: &str = "PodGroup.scheduling.x-k8s.io";
const POD_GROUP_LABEL: &str = "scheduling.x-k8s.io/pod-group";

fn main() -> Result<()> {
    let mut flags: BTreeSet<_> = env::args().skip(1).collect();
    let (claims, once) = (flags.remove("--claims"), flags.remove("--once"));
    ensure!(flags.is_empty(), "usage: demo [--claims] [--once]");
    let binary = podsmith_binary()?;
    if claims {
        return claims::run(&binary, once);
    }
    let examples = checkout_dir().join("manifests/examples");

    eprintln!("Starting etcd, kube-apiserver and kube-controller-manager...");
    let cluster = ControlPlane::builder().crd(read_manifests(&examples.join("cluster"))?).start();
    eprintln!("Starting podsmith with manifests/examples/config.yaml...");
    let podsmith = Podsmith::start(binary, &cluster, Options::new().config(read(&examples.join("config.yaml"))?));

    eprintln!("Applying manifests/examples/workloads...");
    let demo = cluster.namespace_named("demo");
    let _kubelet = demo.kubelet(|_| true);
    let shown = apply_and_show(&demo, &read_manifests(&examples.join("workloads"))?);
    if shown.is_err() {
        eprintln!("\nWarning events:\n{}\n\npodsmith's log:\n{}", demo.warning_events().join("\n"), podsmith.logs());
    }
    shown?;

    let suggestions = ["kubectl -n demo get pods,podgroups", "kubectl -n podsmith-system edit configmap podsmith"];
    if once { Ok(()) } else { wait_for_ctrl_c(&cluster, "demo", &suggestions) }
}

/// Cargo puts examples in a folder beside the binary.
fn podsmith_binary() -> Result<PathBuf> {
    let demo = env::current_exe()?;
    let binary = demo.ancestors().nth(2).context("the demo is not in a target folder")?.join("podsmith");
    ensure!(binary.exists(), "{} is not built; use `make run`", binary.display());
    Ok(binary)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("read {}", file.display()))
}

fn read_manifests(folder: &Path) -> Result<String> {
    let entries = fs::read_dir(folder).with_context(|| format!("read {}", folder.display()))?;
    let files = entries.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
    let manifests = files.iter().filter(|file| file.extension().is_some_and(|it| it == "yaml"));
    Ok(manifests.map(|file| read(file)).collect::<Result<Vec<_>>>()?.join("\n---\n"))
}

fn apply_and_show(demo: &Namespace, manifests: &str) -> Result<()> {
    let applied = demo.try_apply(manifests)?;
    for warning in &applied.warnings {
        eprintln!("Warning: {warning}");
    }
    let workloads: Vec<_> = applied.objects.iter().filter_map(Workload::of).collect();
    wait_for(|| workloads.iter().all(|workload| workload.pods(demo).len() >= workload.size));

    let mut problems = Vec::new();
    for workload in &workloads {
        let pods = workload.pods(demo);
        print!("\n{}", workload.describe(&pods));
        if pods.len() < workload.size {
            problems.push(format!("{} got {} of its {} pods", workload.title, pods.len(), workload.size));
        }
    }

    let pods = demo.pods("");
    let groups: BTreeSet<_> =
        pods.iter().filter_map(|pod| pod["metadata"]["labels"][POD_GROUP_LABEL].as_str()).collect();
    let missing = || groups.iter().filter(|group| demo.try_get(POD_GROUP, group).is_none());
    wait_for(|| missing().count() == 0);
    problems.extend(missing().map(|group| format!("the PodGroup {group} was not created")));
    println!("\nPodGroups");
    for group in demo.list(POD_GROUP, "") {
        println!("  {}  minMember {}", name(&group), group["spec"]["minMember"]);
    }

    ensure!(problems.is_empty(), "{}", problems.join("; "));
    Ok(())
}

/// Returns after the timeout without an error, so that the caller still prints partial results.
fn wait_for(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() && start.elapsed() < TIMEOUT {
        thread::sleep(Duration::from_millis(200));
    }
}

fn wait_for_ctrl_c(cluster: &ControlPlane, namespace: &str, suggestions: &[&str]) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        println!(
            "
The cluster has no nodes: pods in `{namespace}` are marked ready, and no container runs. In another terminal:

  export KUBECONFIG='{}' PATH='{}':\"$PATH\"
  {}

Press Ctrl-C to stop and clean up.",
            cluster.kubeconfig().display(),
            k8s_bin().display(),
            suggestions.join("\n  "),
        );
        interrupt.recv().await;
        Ok(())
    })
}
