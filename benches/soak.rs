//! Keeps podsmith under load through config reloads, CA rotations and an API server restart.
//!
//! `MINUTES` sets the length. It fails on a wrong answer, or if memory grows.

#[path = "webhook/setup.rs"]
mod setup;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use podsmith_testbed::manifest::pod;
use podsmith_testbed::{ControlPlane, Podsmith, Protocol, eventually, memory_mib};
use serde_json::Value;

const CLASSES: [&str; 2] = ["nvidia", "wasmtime-spin-v2"];
const MAX_GROWTH: f64 = 1.1;

fn main() -> ExitCode {
    let minutes = std::env::var("MINUTES").map_or(10, |minutes| minutes.parse().expect("MINUTES is a number"));
    let cluster = setup::cluster(ControlPlane::builder());
    let [_, review, _] = setup::reviews(&cluster);
    let podsmith = Podsmith::start(setup::PODSMITH, &cluster, setup::options().args(&["--ca-lifetime=3m"]));
    let configure = |round: usize| podsmith.set_config(&setup::config().replace(CLASSES[0], CLASSES[round % 2]));
    let expected = [1, 0].map(|round| {
        configure(round);
        let is_in_use = |answer: &Value| setup::patch_of(answer).contains(CLASSES[round]);
        eventually("the config is in use", || Some(podsmith.review(&review)).filter(is_in_use))
    });

    let (end, api_is_up) = (Instant::now() + Duration::from_mins(minutes), RwLock::new(()));
    let [direct, through_api, wrong] = [(); 3].map(|()| AtomicUsize::new(0));
    let record = |count: &AtomicUsize, outcome: Result<(), String>| {
        count.fetch_add(1, Relaxed);
        if let Err(answer) = outcome
            && wrong.fetch_add(1, Relaxed) < 10
        {
            eprintln!("wrong: {answer}");
        }
    };
    let (mut resident, mut bundles) = (Vec::new(), BTreeSet::new());
    thread::scope(|scope| {
        for protocol in [Protocol::Http1, Protocol::Http2] {
            let (client, url) = (podsmith.client(protocol), format!("{}/mutate", podsmith.url()));
            let (record, direct, review, expected) = (&record, &direct, &review, &expected);
            scope.spawn(move || {
                while Instant::now() < end {
                    let answer = client.post(&url).json(review).send().and_then(|reply| reply.json::<Value>());
                    let is_expected = answer.as_ref().is_ok_and(|answer| expected.contains(answer));
                    record(direct, if is_expected { Ok(()) } else { Err(format!("{answer:?}")) });
                    sleep(Duration::from_millis(2));
                }
            });
        }
        scope.spawn(|| {
            let (api, asking) =
                (cluster.within("default"), pod("asks", "metadata: {labels: {podsmith.dev/executor: gpu}}"));
            while Instant::now() < end {
                sleep(Duration::from_millis(50));
                let _up = api_is_up.read();
                let class =
                    api.try_dry_run(&asking).map(|mut admitted| admitted.object["spec"]["runtimeClassName"].take());
                let is_expected = class.as_ref().is_ok_and(|class| CLASSES.iter().any(|right| class == right));
                record(&through_api, if is_expected { Ok(()) } else { Err(format!("{class:?}")) });
            }
        });
        let half_time = end - Duration::from_mins(minutes) / 2;
        let mut restarted = false;
        while Instant::now() < end {
            configure(resident.len());
            sleep(Duration::from_secs(3));
            resident.push(memory_mib(podsmith.pid(), "VmRSS").expect("a running podsmith"));
            let registration = cluster.get("MutatingWebhookConfiguration", "podsmith");
            bundles.insert(registration["webhooks"][0]["clientConfig"]["caBundle"].to_string());
            if Instant::now() > half_time && !std::mem::replace(&mut restarted, true) {
                let _down = api_is_up.write();
                cluster.without_apiserver(|| sleep(Duration::from_secs(20)));
            }
        }
    });

    let mean = |part: &[f64]| part.iter().sum::<f64>() / part.len() as f64;
    let fifths: Vec<_> = resident.chunks(resident.len().div_ceil(5)).map(mean).collect();
    let reloads = podsmith.metric("podsmith_config_reloads_total{result=\"success\"");
    println!("{direct:?} direct reviews, {through_api:?} through the API server, {wrong:?} wrong");
    println!("{reloads} config reloads, {} CA bundles; resident MiB by fifths: {fifths:.1?}", bundles.len());
    let is_flat = fifths[fifths.len() - 1] <= fifths[1] * MAX_GROWTH;
    if wrong.into_inner() == 0 && is_flat { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
