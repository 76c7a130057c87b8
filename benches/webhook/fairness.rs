//! How long a small review takes while costly ones keep the server busy.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use podsmith_testbed::manifest::{creation, pod, workload};
use podsmith_testbed::{Podsmith, Protocol, checkout_dir};
use serde_json::{Value, json};

use crate::setup::{self, PODSMITH};
use crate::table::Table;

const TARGET_MILLISECONDS: f64 = 50.0;
const DURATION: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);
const CLIENTS_PER_CORE: usize = 4;

type CostlyReview = fn(usize) -> Value;

pub fn measure(table: &mut Table) {
    let config = checkout_dir().join("manifests/examples/config.yaml");
    let server = Podsmith::alone(PODSMITH, &["--config", &config.to_string_lossy()]);
    let loads: [(&str, CostlyReview); 3] = [
        ("pods with 8,000 containers", many_containers),
        ("small StatefulSets with 256 instance templates", many_templates),
        ("small pods whose instance list expands aliases", many_aliases),
    ];
    for (load, review) in loads {
        let (mut latencies, answered) = under_load(&server, review);
        latencies.sort_by(f64::total_cmp);
        let [median, p99] = [50, 99].map(|percent| latencies[(latencies.len() - 1) * percent / 100]);
        let comparison = format!("median {median:.2} ms of {}, beside {answered} costly reviews", latencies.len());
        table.add(&format!("A small review at the 99th percentile, during {load}"), &p99.into(), "ms", &comparison);
        assert!(p99 <= TARGET_MILLISECONDS, "the target is {TARGET_MILLISECONDS} ms");
    }
}

/// The milliseconds that each small review took, and how many costly ones were answered meanwhile.
fn under_load(server: &Podsmith, costly: CostlyReview) -> (Vec<f64>, usize) {
    let post = |client: &reqwest::blocking::Client, body: String| {
        let request = client.post(format!("{}/mutate?timeout=30s", server.url()));
        request.header("content-type", "application/json").body(body).send()?.error_for_status()?.bytes()
    };
    let small = [pod("small", "metadata: {labels: {podsmith.dev/executor: gpu}}"), setup::all_four_workload("small")];
    let small = small.map(|object| creation("demo", &object).to_string());
    let clients = CLIENTS_PER_CORE * thread::available_parallelism().map_or(1, usize::from);
    let (end, answered, failed) = (Instant::now() + DURATION, AtomicUsize::new(0), AtomicBool::new(false));
    let mut latencies = Vec::new();
    thread::scope(|scope| {
        for number in 0..clients {
            let (client, body) = (server.client(Protocol::Http1), creation("demo", &costly(number)).to_string());
            let (answered, failed) = (&answered, &failed);
            scope.spawn(move || {
                // podsmith remembers an instance list by its text, so each review gets its own.
                for run in (0..).take_while(|_| Instant::now() < end) {
                    match post(&client, body.replace("RUN", &run.to_string())) {
                        Ok(_) => _ = answered.fetch_add(1, Relaxed),
                        Err(error) => _ = failed.fetch_or(error.status().is_none_or(|status| status != 429), Relaxed),
                    }
                }
            });
        }
        let client = server.client(Protocol::Http2);
        for body in small.iter().cycle().take_while(|_| Instant::now() < end) {
            let started = Instant::now();
            let answer = post(&client, body.clone()).expect("an answer");
            latencies.push(started.elapsed().as_secs_f64() * 1000.0);
            assert!(!setup::patch_of(&serde_json::from_slice(&answer).expect("JSON")).is_empty());
            thread::sleep(PAUSE);
        }
    });
    assert!(!failed.into_inner(), "a costly review got neither an answer nor a 429");
    (latencies, answered.into_inner())
}

fn many_containers(_: usize) -> Value {
    let names: Vec<_> = (0..8000).map(|number| format!("c{number}")).collect();
    let mut pod = pod("large", "metadata: {labels: {podsmith.dev/executor: spin}}");
    pod["metadata"]["annotations"]["podsmith.dev/containers"] = names.join(",").into();
    pod["spec"]["containers"] = names.iter().map(|name| json!({"name": name, "image": "app"})).collect();
    pod
}

fn many_templates(client: usize) -> Value {
    let list: String = (0..256).map(|number| format!("- name: t{number}\n")).collect();
    let mut set = workload("StatefulSet", "many", "spec: {replicas: 256}", "");
    set["metadata"]["annotations"]["podsmith.dev/instances"] = format!("{list}# {client} RUN").into();
    set["spec"]["template"]["spec"]["containers"][0]["env"] =
        (0..500).map(|it| json!({"name": format!("V{it}")})).collect();
    set
}

fn many_aliases(client: usize) -> Value {
    let tenfold = |item: &str| [item; 10].join(",");
    let (a, b, c, d) = (tenfold("x"), tenfold("*a"), tenfold("*b"), tenfold("*c"));
    let list = format!("- {{name: one, args: [&a [{a}], &b [{b}], &c [{c}], &d [{d}], *d, *d]}} # {client} RUN");
    let mut pod = pod("aliases", "");
    pod["metadata"]["annotations"]["podsmith.dev/instances"] = list.into();
    pod
}
