//! More than one replica.

use std::time::Duration;

use podsmith_testbed::manifest::workload;
use podsmith_testbed::{PODSMITH_NAMESPACE, Podsmith, Replicas, consistently, eventually};

use crate::bed::{ON_GPU, PODSMITH, bundle, cluster, config, decoded, gives, options};
use crate::traffic::Traffic;

#[test]
fn three_that_start_together_share_one_ca_and_one_leader() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 3, options());
    let secret = cluster.within(PODSMITH_NAMESPACE).get("Secret", "podsmith-certs");
    assert_eq!(bundle(&cluster), decoded(&secret["data"]["ca.crt"]));
    assert_eq!(bundle(&cluster).matches("BEGIN CERTIFICATE").count(), 1);

    let api = cluster.namespace("three");
    for index in 0..3 {
        replicas.route_to(index);
        assert!(gives(&api, "nvidia"));
    }
    assert_eq!(replicas.iter().filter(|replica| leads(replica)).count(), 1);
}

#[test]
fn no_pod_fails_through_a_rolling_restart_and_a_config_change() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, options());
    let (api, ports) = (cluster.namespace("steady"), [replicas[0].port(), replicas[1].port()]);
    Traffic::during(&api, |traffic| {
        for (replica, other) in [(&replicas[0], &replicas[1]), (&replicas[1], &replicas[0])] {
            // As in a cluster, the signal comes first and the Service's endpoints follow.
            replica.send_sigterm();
            eventually("it goes unready", || replica.ops("/readyz").is_err());
            replicas.proxy().set_backends(&[other.port()]);
            assert!(replica.wait_for_exit().success());
            traffic.wait_for_more();
            replica.restart();
            replicas.proxy().set_backends(&ports);
        }
        replicas[0].set_config(&config("wasmtime-spin-v2", ""));
        eventually("the change is in use", || gives(&api, "wasmtime-spin-v2"));
    });
}

#[test]
fn no_pod_fails_through_a_ca_rotation() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, options().args(&["--ca-lifetime=90s"]));
    let (api, first) = (cluster.namespace("steady"), bundle(&cluster));
    Traffic::during(&api, |traffic| {
        eventually("the first CA is gone", || {
            // An open connection would hide a certificate that is not trusted, so each replica gets new ones.
            for replica in replicas.iter() {
                traffic.paused(|| {
                    replicas.proxy().set_backends(&[replica.port()]);
                    replicas.proxy().cut();
                });
                traffic.wait_for_more();
            }
            !bundle(&cluster).contains(&first)
        });
    });
    assert_eq!(bundle(&cluster).matches("BEGIN CERTIFICATE").count(), 1);
    assert!(replicas.iter().all(|replica| replica.metric("podsmith_tls_handshake_failures") == 0.0));
}

#[test]
fn the_other_replica_runs_the_controllers_after_the_leader_is_killed() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, options());
    let leader = eventually("one leads", || replicas.iter().position(leads));
    let follower = &replicas[1 - leader];
    replicas.route_to(1 - leader);

    replicas[leader].kill();
    let api = cluster.namespace("takeover");
    assert!(gives(&api, "nvidia"), "admission needs no leader");

    // Only a controller labels a Job.
    api.create(&workload("Job", "batch", ON_GPU, "{}"));
    eventually("the Job is labelled", || !api.list("Job", "podsmith.dev/managed").is_empty());
    assert!(leads(follower));

    replicas[leader].restart();
    consistently(Duration::from_secs(3), "the new leader stays", || leads(follower) && !leads(&replicas[leader]));
}

#[test]
fn the_leader_keeps_its_lease_through_an_outage_that_is_longer_than_the_lease() {
    let cluster = cluster();
    let replicas = Replicas::start(PODSMITH, &cluster, 2, options());
    let leader = replicas.leader();
    let spec = || cluster.within(PODSMITH_NAMESPACE).get("Lease", "podsmith")["spec"].take();
    let term = || ["holderIdentity", "leaseTransitions"].map(|field| spec()[field].take());
    let before = term();
    let wait = || {
        eventually("it pauses its controllers, since it cannot tell an outage from a partition", || !leads(leader));
        consistently(Duration::from_secs(13), "nobody leads", || !replicas.iter().any(leads));
    };
    cluster.without_apiserver(wait);
    eventually("it leads again", || leads(leader));
    assert_eq!(term(), before);
    assert_eq!(spec()["leaseDurationSeconds"], 15, "the Lease is long after failed calls");
}

fn leads(replica: &Podsmith) -> bool {
    replica.metric("podsmith_leader") == 1.0
}
