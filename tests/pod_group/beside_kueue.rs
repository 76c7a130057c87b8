//! Beside Kueue's real controller, without its webhooks. `PODSMITH_KUEUE` is the path of its manager, and
//! `PODSMITH_KUEUE_CRDS` the folder of its CRDs.

use std::process::Command;

use podsmith_testbed::{Authority, ControlPlane, Options, Podsmith, Process, Scratch, eventually, free_port, name};
use serde_json::json;

use crate::bed::{Bed, GROUP, PODSMITH, group_crd};
use crate::manifest::*;

const OBJECTS: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: kueue-webhook-server-cert, namespace: default}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: kueue-mutating-webhook-configuration}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: kueue-validating-webhook-configuration}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 3}]}]}]
";

fn start_kueue(cluster: &ControlPlane, scratch: &Scratch) -> Process {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    cluster.kubectl(&["create", "--filename", &variable("PODSMITH_KUEUE_CRDS")], "").success();
    cluster.kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=120s"], "").success();
    // Kueue does not start until it has put its CA into the CRDs' conversion webhooks.
    let port = free_port();
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://127.0.0.1:{port}/convert")}});
    for crd in
        cluster.list("CustomResourceDefinition", "").iter().filter(|crd| crd["spec"]["group"] == "kueue.x-k8s.io")
    {
        cluster.patch(
            "CustomResourceDefinition",
            name(crd),
            &json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}}),
        );
    }
    cluster.apply(&format!("---{OBJECTS}"));
    let issued = Authority::new("kueue").issue("127.0.0.1");
    scratch.write("tls.crt", issued.certificate);
    scratch.write("tls.key", issued.key);
    let config = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "namespace": "default",
        "health": {"healthProbeBindAddress": format!("127.0.0.1:{}", free_port())},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": scratch.path()},
        "leaderElection": {"leaderElect": false},
        "integrations": {"frameworks": ["batch/job"]},
        "featureGates": {"VisibilityOnDemand": false},
    });
    let mut command = Command::new(variable("PODSMITH_KUEUE"));
    command.env_clear().arg("--kubeconfig").arg(cluster.kubeconfig());
    Process::spawn(
        command.arg("--config").arg(scratch.write("kueue.json", config.to_string())),
        &cluster.dir().join("kueue.log"),
    )
}

#[test]
#[ignore = "needs PODSMITH_KUEUE and PODSMITH_KUEUE_CRDS"]
fn a_queued_job_gets_its_group_when_it_is_admitted_and_never_exceeds_its_quota() {
    let (cluster, scratch) = (ControlPlane::builder().crd(group_crd()).start(), Scratch::create());
    let _kueue = start_kueue(&cluster, &scratch);
    let bed = Bed::on(&cluster, "queued", &[GROUP]);
    bed.add(custom("kueue.x-k8s.io/v1beta2", "LocalQueue", "team", json!({"clusterQueue": "team"})));
    let queued = |name, leader_cpu: &str| {
        let leader = format!("[{{name: leader, ordinals: [0], resources: {{requests: {{cpu: '{leader_cpu}'}}}}}}]");
        let job = job(name, 3, 3).spec(json!({"completionMode": "Indexed", "suspend": true}));
        job.annotation("podsmith.dev/instances", &leader).label("kueue.x-k8s.io/queue-name", "team")
    };
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new());
    assert!(bed.refusal(queued("large", "8")).contains("would request 8 cpu in place of 1"));
    bed.add(queued("first", "500m"));
    bed.wait_for_gates(0, 3);
    bed.add(queued("second", "500m"));
    bed.wait_for_spec(json!({"minMember": 3, "minResources": {"cpu": "2500m"}}));
    bed.keeps_minimums(&[3]);

    // A Job that podsmith did not check is admitted by Kueue, and its large pod is then refused.
    podsmith.set_config("{kind: Config, plugins: {instances: {enabled: false}}}");
    eventually("the edit is accepted", || bed.try_dry_run(&queued("unchecked", "8").0));
    bed.delete("Job", "second");
    bed.add(queued("unchecked", "8"));
    podsmith.set_config("kind: Config");
    eventually("podsmith checks again", || bed.try_dry_run(&queued("large", "8").0).is_err());
    bed.delete("Job", "first");
    eventually("the pod is refused", || bed.warning_events().concat().contains("would request 8 cpu in place of 1"));
}
