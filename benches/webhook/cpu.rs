//! Server CPU time per request. The servers are measured in turn, in each round.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use podsmith_testbed::fluid::crds;
use podsmith_testbed::{
    AuditedRequest, ControlPlane, Podsmith, Process, Protocol, Scratch, documents, eventually, find_shared_dir,
    memory_mib, name,
};

use crate::load::Target;
use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};
use crate::{floor, rounds};

const UNTOUCHED: &str = "nothing applies";

pub fn measure(table: &mut Table) {
    let folder = Scratch::create();
    let (_floor, floor) = floor::start(&folder);
    default_plugins(table, &floor, &folder);
    match find_shared_dir() {
        Some(shared) => fluid(table, &floor, &shared.join("fluid")),
        None => eprintln!("skipped Fluid's recorded requests, which need PODSMITH_SHARED"),
    }
}

fn default_plugins(table: &mut Table, floor: &Target, folder: &Scratch) {
    let cluster = setup::cluster(ControlPlane::builder().audit());
    let [plain, all_four, replacement] = setup::reviews(&cluster);
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options());
    eventually("podsmith has settled", || cluster.within("demo").list("PodGroup", "").len() == 2);
    let anonymous = format!("{:.1} MiB is not from files", resident(podsmith.pid(), "RssAnon").median());
    table.add("Resident memory, idle", &resident(podsmith.pid(), "VmRSS"), "MiB", &anonymous);
    assert_eq!(setup::patch_of(&podsmith.review(&plain)), "");
    for (review, is_gated) in [(&all_four, true), (&replacement, false)] {
        let patch = setup::patch_of(&podsmith.review(review));
        assert!(patch.contains("instances,runtime-class,fuse-sidecar,pod-group"), "{patch}");
        assert_eq!(patch.contains("awaits-pod-group"), is_gated, "{patch}");
    }

    let bodies = [(UNTOUCHED, plain), ("all four plugins", all_four)];
    let bodies = bodies.map(|(title, review)| (title, folder.write(title, review.to_string())));
    compare(table, floor, &cluster, &podsmith, running_peer(), &bodies);
    let replacement = [("all four plugins, a replacement", folder.write("replacement", replacement.to_string()))];
    compare(table, floor, &cluster, &podsmith, None, &replacement);
}

fn fluid(table: &mut Table, floor: &Target, recordings: &Path) {
    let cluster = setup::cluster(ControlPlane::builder().crd(crds()).audit());
    for object in documents(&fs::read_to_string(recordings.join("cluster.yaml")).expect("Fluid's objects")) {
        match object["kind"].as_str() {
            Some("Namespace") => drop(cluster.namespace_named(name(&object))),
            Some("ServiceAccount") => {}
            _ => drop(cluster.create(&object)),
        }
    }
    let config = "plugins: {fluid: {enabled: true, sidecarMode: legacy}}";
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options().config(config));
    let bodies = [("Fluid plain", "plain"), ("Fluid serverful", "serverful"), ("Fluid serverless", "serverless")];
    let bodies = bodies.map(|(title, file)| (title, recordings.join(format!("review-{file}.json"))));
    for (title, file) in &bodies {
        let review: serde_json::Value = serde_json::from_slice(&fs::read(file).expect("a recording")).expect("JSON");
        assert_ne!(setup::patch_of(&podsmith.review(&review)), "", "{title}");
        // The controller makes the scripts' ConfigMaps once a pod exists.
        cluster.create(&review["request"]["object"]);
    }
    let (_process, started) = start_peer(&cluster).unzip();
    compare(table, floor, &cluster, &podsmith, started.or_else(running_peer), &bodies);
}

fn compare(
    table: &mut Table,
    floor: &Target,
    cluster: &ControlPlane,
    podsmith: &Podsmith,
    peer: Option<Target>,
    bodies: &[(&str, PathBuf)],
) {
    let ours = |title| Target::of(podsmith, if title == UNTOUCHED { "other-pods" } else { "pods" });
    let reads = || {
        let requests = cluster.podsmith_requests().into_iter();
        // The cluster-wide lists are watches that wait for a CRD to be installed.
        let is_read = |it: &AuditedRequest| it.verb == "get" || (it.verb == "list" && !it.namespace.is_empty());
        requests
            .filter(|it| is_read(it) && it.namespace != "podsmith-system")
            .map(|it| format!("{} {}", it.resource, it.name))
            .collect::<Vec<_>>()
    };
    bodies.iter().for_each(|(title, body)| _ = ours(*title).cpu_per_request(Protocol::Http2, body));
    peer.iter().for_each(|peer| bodies.iter().for_each(|(_, body)| _ = peer.cpu_per_request(Protocol::Http2, body)));
    let reads_before = reads().len();
    for (title, body) in bodies {
        let ours = ours(*title);
        for (protocol, version) in [(Protocol::Http1, "HTTP/1.1"), (Protocol::Http2, "HTTP/2")] {
            let targets: Vec<_> = [floor, &ours].into_iter().chain(&peer).collect();
            let mut samples = vec![Samples::default(); targets.len()];
            for _ in 0..rounds() {
                for (target, samples) in targets.iter().zip(&mut samples) {
                    samples.0.push(target.cpu_per_request(protocol, body));
                }
            }
            let (floor, ours) = (&samples[0], &samples[1]);
            let mut comparison = format!("{:.1} × the floor's {:.1} µs", ours.times(floor), floor.median());
            if let Some(peer) = samples.get(2) {
                comparison += &format!("; 1/{:.0} of the peer's {:.0} µs", peer.times(ours), peer.median());
            }
            let size = fs::metadata(body).expect("a body").len() as f64 / 1000.0;
            table.add(&format!("CPU, {title} ({size:.1} KB), {version}"), ours, "µs", &comparison);
        }
    }
    let mut late = reads().split_off(reads_before);
    let count = late.len() as f64;
    late.sort();
    late.dedup();
    table.add("API reads during that load", &count.into(), "", &late.join(", "));
    let peers = peer.map(|peer| format!("the peer's {:.0} MiB", resident(peer.pid, "VmHWM").median()));
    table.add(
        "Resident memory, peak of that load",
        &resident(podsmith.pid(), "VmHWM"),
        "MiB",
        &peers.unwrap_or_default(),
    );
}

fn running_peer() -> Option<Target> {
    let pid = variable("PEER_PID")?.parse().expect("PEER_PID is a process id");
    Some(Target { url: variable("PEER_URL").expect("PEER_PID needs PEER_URL"), pid })
}

/// Starts the peer on the cluster that has Fluid's objects.
fn start_peer(cluster: &ControlPlane) -> Option<(Process, Target)> {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec {}", variable("PEER_COMMAND")?)]).env("KUBECONFIG", cluster.kubeconfig());
    let process = Process::spawn(&mut command, &cluster.dir().join("peer.log"));
    let url = variable("PEER_URL").expect("PEER_COMMAND needs PEER_URL");
    let addresses = reqwest::Url::parse(&url).expect("a URL").socket_addrs(|| None).expect("an address");
    eventually("the peer listens", || TcpStream::connect(&addresses[..]).is_ok());
    let pid = process.pid();
    Some((process, Target { url, pid }))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn resident(pid: u32, field: &str) -> Samples {
    memory_mib(pid, field).expect("a running process").into()
}
