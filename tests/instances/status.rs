//! What podsmith writes on a workload, and what it costs the API server.

use std::time::Duration;

use podsmith_testbed::{consistently, eventually};
use serde_json::Value;

use crate::support::*;

#[test]
fn applying_server_side_again_and_again_causes_no_drift() {
    for (kind, revisions) in [("Deployment", "ReplicaSet"), ("StatefulSet", "ControllerRevision")] {
        let namespace = cluster().namespace("gitops");
        let _kubelet = namespace.kubelet(|_| true);
        let run = |verb, manifest: &Value| {
            namespace
                .kubectl(&[verb, "--server-side", "--field-manager=gitops", "-f", "-"], &manifest.to_string())
                .success()
        };
        for list in ["[{name: a, image: 'app:2'}]", "[{name: a, image: 'app:2', args: [x]}]"] {
            let manifest = web(kind, 3, list);
            run("apply", &manifest);
            let settled = eventually("the update is over", || {
                let pods = namespace.pods(&format!("{TEMPLATE}=a"));
                let is_done =
                    pods.len() == 1 && pods[0]["spec"]["containers"][0]["args"].is_null() != list.contains("args");
                let stored = namespace.get(kind, "web");
                let is_quiet = stored["status"]["availableReplicas"] == 3
                    && stored["status"]["observedGeneration"] == stored["metadata"]["generation"];
                let marks = &stored["metadata"]["annotations"];
                (is_done
                    && is_quiet
                    && marks[STATUS] == "Current"
                    && marks["podsmith.dev/instances-requested"].is_null())
                .then_some(stored)
            });
            for _ in 0..2 {
                run("apply", &manifest);
            }
            assert_eq!(run("diff", &manifest), "");
            let stored = namespace.get(kind, "web");
            for field in ["generation", "annotations", "labels"] {
                assert_eq!(stored["metadata"][field], settled["metadata"][field], "{kind}: {field}");
            }
        }
        assert_eq!(namespace.list(revisions, "").len(), 1);
    }
}

#[test]
fn the_cost_does_not_grow_with_the_replicas() {
    let web = Web::create(&web("StatefulSet", 60, "[{name: a, ordinals: ['0-29'], image: 'app:2'}]"));
    let pods = web.wait_for_split("a=30 base=30");
    web.wait_for_status("Current");
    let annotations = web.stored()["metadata"]["annotations"].take();
    assert_eq!(annotations.as_object().unwrap().keys().collect::<Vec<_>>(), [LIST, STATUS]);
    assert!(pods.iter().all(|pod| pod["metadata"]["annotations"].to_string().len() < 150));

    let requests = || cluster().podsmith_requests().into_iter().filter(|request| request.namespace == web.name());
    let reads = requests().filter(|request| request.verb == "get").count();
    assert!(reads < 30, "{reads} reads for 60 pods");

    // Once all is current, pods that get ready cost nothing at all.
    let settled = eventually("podsmith is done", || {
        let before = requests().count();
        std::thread::sleep(Duration::from_secs(1));
        (requests().count() == before).then_some(before)
    });
    web.all_ready();
    consistently(Duration::from_secs(1), "podsmith makes no request", || requests().count() == settled);
}
