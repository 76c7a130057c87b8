//! How cost follows the size of the input.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use podsmith_testbed::manifest::{creation, merged};
use podsmith_testbed::{ControlPlane, Podsmith, Protocol, Scratch, checkout_dir, memory_mib};
use serde_json::{Value, json};

use crate::load::Target;
use crate::rounds;
use crate::setup::{self, PODSMITH};
use crate::table::{Samples, Table};

pub fn measure(table: &mut Table) {
    let folder = Scratch::create();
    large_pods(table, &folder);
    densest_workload(table, &folder);
    for count in [1_000, 10_000] {
        let workloads = || (0..count).map(|index| setup::all_four_workload(&format!("w{index}")));
        let documents: String = workloads().map(|it| format!("---\n{}", podsmith_yaml::to_string(&it))).collect();
        let file = folder.write("manifests.yaml", documents);
        mutate(table, &format!("`mutate --pods` on {count} manifests"), &file, &["--pods", "-o=yaml"]);
        mutate(table, &format!("`mutate` on {count} manifests, as diffs"), &file, &[]);
    }
    for count in [100, 1_000] {
        let misspelt = "metadata: {labels: {podsmith.dev/executr: gpu}}";
        let items: Vec<_> = (0..count).map(|it| merged(setup::plain_workload(&format!("w{it}")), misspelt)).collect();
        let list = podsmith_yaml::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
        let file = folder.write("list.yaml", list);
        mutate(table, &format!("`mutate` on a List of {count} items that each draw a warning"), &file, &[]);
    }
}

fn large_pods(table: &mut Table, folder: &Scratch) {
    let cluster = setup::cluster(ControlPlane::builder());
    let [_, review, _] = setup::reviews(&cluster);
    let podsmith = Podsmith::start(PODSMITH, &cluster, setup::options());
    let peak = || memory_mib(podsmith.pid(), "VmHWM").expect("a running podsmith");
    for times in [1, 10, 100] {
        let body = enlarged(&review, times).to_string();
        let (file, size) = (folder.write("large.json", &body), body.len() as f64 / 1000.0);
        podsmith.restart();
        let target = Target::of(&podsmith, "pods");
        let samples = Samples((0..rounds()).map(|_| target.cpu_per_request(Protocol::Http2, &file)).collect());
        let comparison = format!("{:.1} µs a KB; peak {:.0} MiB", samples.median() / size, peak());
        table.add(&format!("CPU, all four plugins, {times} × the size ({size:.0} KB)"), &samples, "µs", &comparison);
    }
}

/// Adds environment variables until the review is `times` as large.
fn enlarged(review: &Value, times: usize) -> Value {
    let variable = |index| json!({"name": format!("SETTING_{index:06}"), "value": "a value of the usual length"});
    let count = review.to_string().len() * (times - 1) / (variable(0).to_string().len() + 1);
    let mut review = review.clone();
    let env = review["request"]["object"]["spec"]["containers"][0]["env"].as_array_mut().expect("variables");
    env.extend((0..count).map(variable));
    review
}

/// Just within the limits on maps and on values, and refused, which has the old object checked too.
fn densest_workload(table: &mut Table, folder: &Scratch) {
    let nested = |wrap: fn(Value) -> Value| (0..100).fold(json!(1), |inner, _| wrap(inner));
    let mut old = setup::plain_workload("dense");
    let new = merged(old.clone(), "metadata: {labels: {podsmith.dev/executor: unknown}}");
    old["spec"]["template"]["spec"]["maps"] = vec![nested(|inner| json!({"a": inner})); 595].into();
    old["spec"]["template"]["spec"]["lists"] = vec![nested(|inner| json!([inner])); 580].into();
    let mut review = merged(creation("demo", &new), "request: {operation: UPDATE}");
    review["request"]["oldObject"] = old;

    let podsmith = Podsmith::alone(PODSMITH, &["--config", &folder.write("config", setup::config()).to_string_lossy()]);
    assert_eq!(podsmith.review(&review)["response"]["allowed"], false);
    let (target, file) = (Target::of(&podsmith, "workloads"), folder.write("dense.json", review.to_string()));
    let samples = Samples((0..rounds()).map(|_| target.cpu_per_request(Protocol::Http1, &file) / 1000.0).collect());
    let peak = memory_mib(podsmith.pid(), "VmHWM").expect("a running podsmith");
    table.add("CPU, the densest workload that the limits allow", &samples, "ms", &format!("peak {peak:.0} MiB"));
}

fn mutate(table: &mut Table, measure: &str, file: &Path, flags: &[&str]) {
    let (mut seconds, mut peak) = (Samples::default(), 0.0);
    for _ in 0..3 {
        let mut mutate = Command::new(PODSMITH);
        mutate.args(["mutate", "-n=demo", "--config=manifests/examples/config.yaml"]).args(flags).arg(file);
        mutate.current_dir(checkout_dir()).stdout(Stdio::null()).stderr(Stdio::null());
        let started = Instant::now();
        let mut child = mutate.spawn().expect("podsmith");
        while let Some(so_far) = memory_mib(child.id(), "VmHWM") {
            peak = so_far;
            thread::sleep(Duration::from_millis(5));
        }
        assert!(child.wait().expect("an exit").success(), "{mutate:?} failed");
        seconds.0.push(started.elapsed().as_secs_f64());
    }
    table.add(measure, &seconds, "s", &format!("peak {peak:.0} MiB"));
}
