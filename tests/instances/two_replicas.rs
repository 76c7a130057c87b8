//! Counts are exact while two replicas admit pods at once, and while the leader changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use podsmith_api::json::{items, text};
use podsmith_testbed::{ControlPlane, Namespace, Options, Replicas, eventually, name};
use serde_json::{Value, json};

use crate::support::*;

const SPLIT: &str = "[{name: on-demand, replicas: 30%, args: [a]}, {name: spot, replicas: 70%, args: [b]}]";
const JOB_LIST: &str = "[{name: leader, args: [a]}, {name: large, replicas: 9, args: [b]}]";

/// Creates five Jobs at once. More would only saturate a small machine.
fn create_jobs(namespace: &Namespace, wave: u32) {
    for number in 0..5 {
        let job = with(web("Job", 40, JOB_LIST), &format!("metadata: {{name: job-{wave}-{number}}}"));
        let spec = format!("spec: {{backoffLimit: 0, template: {{metadata: {{labels: {{wave: '{wave}'}}}}}}}}");
        namespace.create(&with(job, &spec));
    }
}

/// Waits for their pods, and checks on the way that no template is ever overfilled and no released pod is lost.
fn wait_for_jobs(namespace: &Namespace, wave: u32) {
    let mut seen = BTreeSet::new();
    eventually("every Job has its pods", || {
        // Listing this many pods at the usual pace would take most of the CPU from the cluster.
        std::thread::sleep(Duration::from_millis(500));
        let (pods, mut by_job) = (namespace.pods(&format!("wave={wave},!{GATED}")), BTreeMap::<_, u32>::new());
        for pod in &pods {
            *by_job.entry((text(&pod["metadata"]["labels"]["job-name"]), template(pod))).or_default() += 1;
            seen.insert(uid(pod).to_owned());
        }
        for ((job, template), count) in by_job {
            let wanted = BTreeMap::from([("leader", 1), ("large", 9), ("base", 30)])[template];
            assert!(count <= wanted, "{job} has {count} pods of {template}");
        }
        assert_eq!(seen.len(), pods.len(), "a pod that could start was removed");
        if pods.len() == 200 { Ok(()) } else { Err(format!("{} pods", pods.len())) }
    });
}

#[test]
fn a_split_and_twenty_jobs_are_exact_with_two_replicas_and_the_leader_killed() {
    let cluster = ControlPlane::builder().http1().audit().start();
    let replicas = Replicas::start(BINARY, &cluster, 2, Options::new());
    let (web, jobs) =
        (Web::create_in(cluster.namespace("split"), &web("Deployment", 10, SPLIT)), cluster.namespace("jobs"));
    let started = Arc::new(Mutex::new(BTreeSet::new()));
    let kubelet = web.kubelet({
        let started = started.clone();
        move |pod| {
            started.lock().unwrap().extend(pod["spec"]["schedulingGates"].is_null().then(|| name(pod).to_owned()));
            true
        }
    });
    let check_step = |size: usize, expected: &str, ever_started: usize| {
        eventually("the step is over", || {
            let stored = web.stored();
            let is_done = |field| stored["status"][field] == size;
            ["replicas", "updatedReplicas", "readyReplicas"].into_iter().all(is_done)
                && stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
        });
        let pods = web.wait_for_released(size);
        assert_eq!(split(&pods), expected);
        let has_its_args = |pod: &Value| (template(pod) == "spot") == (pod["spec"]["containers"][0]["args"][0] == "b");
        assert!(pods.iter().all(has_its_args));
        assert_eq!(started.lock().unwrap().len(), ever_started, "a pod started and had to be replaced");
    };
    check_step(10, "on-demand=3 spot=7", 10);

    let leader = replicas.leader();
    create_jobs(&jobs, 0);
    web.scale(100);
    eventually("the scale-up is under way", || web.all().len() > 20);
    let reviews =
        || replicas.iter().map(|it| it.metric("podsmith_admission_duration_seconds_count")).collect::<Vec<_>>();
    assert!(reviews().iter().all(|count| *count > 10.0), "{:?}", reviews());
    leader.kill();
    leader.restart();
    wait_for_jobs(&jobs, 0);
    check_step(100, "on-demand=30 spot=70", 100);

    web.scale(7);
    check_step(7, "on-demand=2 spot=5", 100);
    web.scale(40);
    check_step(40, "on-demand=12 spot=28", 133);
    web.change(&json!({"spec": {"template": {"metadata": {"labels": {"tier": "next"}}}}}));
    check_step(40, "on-demand=12 spot=28", 173);
    assert_eq!(web.pods("tier=next").len(), 40);
    web.wait_for_status("Current");

    // The kubelet lists the Deployment's pods ten times a second, and is no longer needed.
    drop(kubelet);
    for wave in 1..4 {
        create_jobs(&jobs, wave);
        wait_for_jobs(&jobs, wave);
    }
    assert_eq!(split(&jobs.pods("")), "base=600 large=180 leader=20");
    for status in jobs.list("Job", "").iter().map(|job| &job["status"]) {
        assert!(status["failed"].is_null() && items(&status["conditions"]).is_empty(), "{status}");
    }

    let evictions: Vec<_> = cluster.podsmith_requests().into_iter().filter(|it| it.uri.contains("/eviction")).collect();
    assert!(evictions.iter().all(|eviction| !started.lock().unwrap().contains(&eviction.name)));
    assert!(evictions.iter().any(|eviction| eviction.namespace == jobs.name()), "the replicas never guessed wrong");
}
