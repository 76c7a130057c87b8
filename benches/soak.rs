//! Keeps podsmith under load through config reloads, CA rotations and an API server restart.
//!
//! `MINUTES` sets the length. It fails on a wrong answer, or if memory grows.

#[path = "webhook/stage.rs"]
mod stage;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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
    let cluster = stage::cluster(ControlPlane::builder());
    let [_, review] = stage::reviews(&cluster);
    let podsmith = Podsmith::start(stage::PODSMITH, &cluster, stage::options().args(&["--ca-lifetime=3m"]));
    let configure = |turn: usize| podsmith.set_config(&stage::config().replace(CLASSES[0], CLASSES[turn % 2]));
    let right_answers = [1, 0].map(|turn| {
        configure(turn);
        let is_in_use = |answer: &Value| stage::patch_of(answer).contains(CLASSES[turn]);
        eventually("the config is in use", || Some(podsmith.review(&review)).filter(is_in_use))
    });

    let (end, api_is_up) = (Instant::now() + Duration::from_mins(minutes), RwLock::new(()));
    let [direct, through_api, wrong] = [(); 3].map(|()| AtomicUsize::new(0));
    let judge = |count: &AtomicUsize, outcome: Result<(), String>| {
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
            let (judge, direct, review, right_answers) = (&judge, &direct, &review, &right_answers);
            scope.spawn(move || {
                while Instant::now() < end {
                    let answer = client.post(&url).json(review).send().and_then(|reply| reply.json::<Value>());
                    let is_right = answer.as_ref().is_ok_and(|answer| right_answers.contains(answer));
                    judge(direct, if is_right { Ok(()) } else { Err(format!("{answer:?}")) });
                    sleep(Duration::from_millis(2));
                }
            });
        }
        scope.spawn(|| {
            let (api, asking) =
                (cluster.within("demo"), pod("asks", "metadata: {labels: {podsmith.dev/executor: gpu}}"));
            while Instant::now() < end {
                sleep(Duration::from_millis(50));
                let _up = api_is_up.read();
                let class =
                    api.try_dry_run(&asking).map(|mut admitted| admitted.object["spec"]["runtimeClassName"].take());
                let is_right = class.as_ref().is_ok_and(|class| CLASSES.iter().any(|right| class == right));
                judge(&through_api, if is_right { Ok(()) } else { Err(format!("{class:?}")) });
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
