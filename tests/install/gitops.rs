//! The examples of docs/gitops.md, from installation to deletion. Processes with the service accounts' own tokens stand
//! in for the pods, so they have exactly the rights that the chart gives at each moment.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use podsmith_api::json::{items, text};
use podsmith_testbed::manifest::{merged, pod};
use podsmith_testbed::{
    Api, ControlPlane, Kubelet, Namespace, Options, Output, PODSMITH_NAMESPACE, PodState, Podsmith, Scratch,
    eventually, free_port, k8s_bin, read, yaml,
};
use serde_json::{Value, json};

use crate::argo::{Application, KINDS, key};
use crate::support::PODSMITH;

const EXAMPLES: &str = "manifests/examples/gitops";
const REGISTRATION: &str = "MutatingWebhookConfiguration";
const NEEDS_CLAIM: &str = "metadata: {annotations: {podsmith.dev/claims: db}}";

struct Bed {
    // Declared first, so that they stop before the API server.
    _kubelets: [Kubelet; 2],
    cluster: ControlPlane,
    shop: Namespace,
    /// What the cluster had before podsmith.
    before: BTreeSet<String>,
}

/// One test, because a cluster has one podsmith at a time, and each part shows that the one before left nothing.
#[test]
fn argo_cd_and_flux_install_upgrade_and_delete_with_nothing_lost_and_nothing_left() {
    let bed = Bed::start();
    under_argo_cd(&bed, false);
    under_argo_cd(&bed, true);
    under_flux(&bed);
}

/// Argo CD runs pre-delete hooks from 3.3 on.
fn under_argo_cd(bed: &Bed, runs_pre_delete: bool) {
    let source = &yaml(&read(&format!("{EXAMPLES}/application.yaml")))["spec"]["source"];
    assert_eq!(source["path"], "manifests/chart");
    let values = yaml(&read(&format!("manifests/chart/{}", text(&source["helm"]["valueFiles"][0]))));
    let application = Application::render(&bed.cluster, &values);
    assert_eq!(application.sync(), [""; 0]);
    let podsmith = bed.start_replica();
    let stored = bed.stored_by_replicas();
    application.assert_synced();
    if runs_pre_delete {
        workloads_do_not_drift(bed);
    }

    let values = merged(values, &format!("{{podDisruptionBudget: {{enabled: false}}, config: {}}}", claims("[shop]")));
    let application = Application::render(&bed.cluster, &values);
    let position = |wanted| application.resources().into_iter().position(|it| key(it) == wanted).expect(wanted);
    assert!(position("RoleBinding shop/podsmith") < position("ConfigMap podsmith-system/podsmith"));
    assert_eq!(application.sync(), ["PodDisruptionBudget podsmith-system/podsmith"]);
    application.assert_synced();
    assert_eq!(bed.stored_by_replicas(), stored);
    bed.create_gated_pod();
    eventually("podsmith has its own Role", || bed.shop.try_get("RoleBinding", "podsmith-release"));

    if runs_pre_delete {
        application.run_hooks("pre-delete");
        assert!(bed.cluster.try_get(REGISTRATION, "podsmith").is_none());
    }
    application.cascade();
    eventually("the registration goes with the rest", || bed.cluster.try_get(REGISTRATION, "podsmith").is_none());
    podsmith.kill();
    application.run_hooks("post-delete");
    application.clean_up_hooks();
    bed.assert_nothing_is_left();
}

/// Flux's helm-controller calls Helm's library, and detects drift with a server-side dry run.
fn under_flux(bed: &Bed) {
    let release = &yaml(&read(&format!("{EXAMPLES}/helm-release.yaml")))["spec"];
    let upgrade = |values: &Value| {
        let args = ["upgrade", "--install", "podsmith", text(&release["chart"]["spec"]["chart"]), "--values=-"];
        bed.cluster.helm(&args, &values.to_string()).success()
    };
    upgrade(&release["values"]);
    let podsmith = bed.start_replica();
    let stored = bed.stored_by_replicas();
    upgrade(&merged(release["values"].clone(), "log: {level: debug}"));
    let manifest = bed.cluster.helm(&["get", "manifest", "podsmith"], "").success();
    let diff = ["diff", "--server-side", "--force-conflicts", "--field-manager=helm-controller", "-f-"];
    bed.cluster.kubectl(&diff, &manifest).success();
    assert_eq!(bed.stored_by_replicas(), stored);

    // As after an upgrade from a version that set no owner.
    bed.cluster.patch(REGISTRATION, "podsmith", &json!({"metadata": {"ownerReferences": null}}));
    podsmith.restart();
    eventually("the registration has an owner", || {
        bed.cluster.get(REGISTRATION, "podsmith")["metadata"]["ownerReferences"].is_array()
    });

    one_command_grants_what_an_edit_of_the_config_map_needs(bed);
    assert!(shell(&bed.cluster, "podsmith uninstall --purge").stderr.contains("still exists"));
    bed.cluster.helm(&["uninstall", "podsmith"], "").success();
    bed.assert_nothing_is_left();
}

/// Argo CD compares as `kubectl apply` does or on the server, and Flux on the server.
fn workloads_do_not_drift(bed: &Bed) {
    let manifests = read(&format!("{EXAMPLES}/apps/workloads.yaml"));
    let workloads = || [bed.shop.get("Deployment", "web"), bed.shop.get("StatefulSet", "db")];
    let is_current = |it: &Value| it["metadata"]["annotations"]["podsmith.dev/instances-status"] == "Current";
    for flags in [&[][..], &["--server-side", "--force-conflicts", "--field-manager=gitops"]] {
        let kubectl = |verb| bed.cluster.kubectl(&[&[verb, "-f-"], flags].concat(), &manifests).success();
        kubectl("apply");
        bed.shop.wait_for_pods("app", 4);
        eventually("the instances are current", || workloads().iter().all(is_current));
        let generations = || workloads().map(|workload| workload["metadata"]["generation"].clone());
        let before = generations();
        assert_eq!(kubectl("diff"), "");
        kubectl("apply");
        assert_eq!(generations(), before);
    }
    assert_eq!(workloads()[0]["spec"]["template"]["metadata"]["labels"]["podsmith.dev/executor"], "gpu");
    assert_eq!(bed.shop.list("ReplicaSet", "").len(), 1);
}

fn one_command_grants_what_an_edit_of_the_config_map_needs(bed: &Bed) {
    let own = bed.cluster.within(PODSMITH_NAMESPACE);
    let status = || shell(&bed.cluster, "podsmith status --all").stdout;
    // First two more plugins, and then only a namespace, whose missing rights block no plugin.
    for (namespaces, lacks) in [("[absent]", "datasets"), ("[absent, shop]", "secrets in shop")] {
        let config = merged(claims(namespaces), "plugins: {fluid: {enabled: true}}");
        own.patch("ConfigMap", "podsmith", &json!({"data": {"config.yaml": config.to_string()}}));
        let command_in = |lines: String| {
            let line = lines.lines().find(|line| line.contains(lacks) && line.contains("run: "))?;
            Some(line.split_once("run: ")?.1.to_owned())
        };
        let events = || own.list("Event", "").iter().map(|event| format!("{}\n", text(&event["message"]))).collect();
        let command = eventually("an event gives the command", || command_in(events()));
        assert_eq!(eventually("status gives it too", || command_in(status())), command);
        assert!(read("docs/installing.md").contains(&command));

        shell(&bed.cluster, &command).success();
        eventually("nothing is missing", || Some(status()).filter(|it| !it.contains("lacks the right")));
    }
    bed.create_gated_pod();
}

/// A config with claims in these namespaces. No claim is ever made, so the broker is never called.
fn claims(namespaces: &str) -> Value {
    let broker = json!({"url": format!("https://127.0.0.1:{}", free_port()), "credentialsSecret": "broker"});
    json!({"plugins": {"claims": {"enabled": true, "namespaces": yaml(namespaces), "brokers": {"main": broker}}}})
}

/// Runs a command line as the administrator, with podsmith and kubectl on its path.
fn shell(cluster: &ControlPlane, line: &str) -> Output {
    let path = env::join_paths([Path::new(PODSMITH).parent().expect("a folder"), k8s_bin()]).expect("a PATH");
    let mut command = Command::new("/bin/sh");
    command.env_clear().env("PATH", path).env("HOME", cluster.dir()).env("KUBECONFIG", cluster.kubeconfig());
    Output::of(command.args(["-c", line]), "")
}

impl Bed {
    fn start() -> Self {
        let cluster = ControlPlane::builder().podsmith_groups(&[]).start();
        cluster.apply(&read("manifests/examples/cluster/runtime-classes.yaml"));
        cluster.apply(&read(&format!("{EXAMPLES}/apps/namespace.yaml")));
        cluster.kubectl(&["label", "namespace", "default", "example.com/podsmith=true"], "").success();
        let (shop, own) = (cluster.namespace_named("shop"), cluster.namespace_named(PODSMITH_NAMESPACE));
        let api = Api::clone(&own);
        let hooks = own.kubelet_with(move |pod| {
            let is_hook = pod["metadata"]["labels"]["app.kubernetes.io/component"] == "uninstall";
            is_hook.then(|| PodState::of(pod).unwrap_or_else(|| run_hook(&api, pod)))
        });
        let kubelets = [hooks, shop.kubelet(|pod| pod["metadata"]["labels"]["app"].is_string())];
        Self { before: installed(&cluster), cluster, shop, _kubelets: kubelets }
    }

    fn start_replica(&self) -> Podsmith {
        let kubeconfig = kubeconfig_of(&self.cluster.within(PODSMITH_NAMESPACE), "podsmith");
        fs::write(self.cluster.podsmith_kubeconfig(), kubeconfig).expect("a kubeconfig");
        Podsmith::start(PODSMITH, &self.cluster, Options::new())
    }

    /// The CA, and the identities of the objects that no manifest has.
    fn stored_by_replicas(&self) -> Value {
        let own = self.cluster.within(PODSMITH_NAMESPACE);
        let stored = |kind, name| eventually(name, || own.try_get(kind, name));
        let uids = [("ConfigMap", "podsmith-last-good"), ("Lease", "podsmith"), (REGISTRATION, "podsmith")]
            .map(|(kind, name)| stored(kind, name)["metadata"]["uid"].take());
        json!([stored("Secret", "podsmith-certs")["data"], uids])
    }

    fn create_gated_pod(&self) {
        let waiting = pod("waiting", NEEDS_CLAIM);
        let is_gated = |pod: &Value| !items(&pod["spec"]["schedulingGates"]).is_empty();
        eventually("claims gates pods", || self.shop.try_dry_run(&waiting).is_ok_and(|it| is_gated(&it.object)));
        assert!(is_gated(&self.shop.create(&waiting)));
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        eventually("nothing is left", || {
            let left: Vec<_> = installed(&self.cluster).difference(&self.before).cloned().collect();
            if left.is_empty() { Ok(()) } else { Err(format!("{left:?}")) }
        });
        assert_eq!(self.shop.get("Pod", "waiting")["spec"]["schedulingGates"], Value::Null);
        self.shop.delete("Pod", "waiting");
        assert_eq!(self.shop.list("Deployment", "podsmith.dev/managed"), [Value::Null; 0]);
    }
}

/// Every object that podsmith's installation could have left.
fn installed(cluster: &ControlPlane) -> BTreeSet<String> {
    let objects = KINDS.into_iter().flat_map(|kind| cluster.list(kind, "")).map(|object| key(&object));
    objects.filter(|key| key.contains("podsmith") && !key.ends_with("/kube-root-ca.crt")).collect()
}

fn kubeconfig_of(api: &Api, account: &str) -> String {
    let mut kubeconfig = yaml(&fs::read_to_string(api.kubeconfig()).expect("a kubeconfig"));
    kubeconfig["users"][0]["user"]["token"] = api.kubectl(&["create", "token", account], "").success().trim().into();
    kubeconfig.to_string()
}

/// Runs a hook's container, with its account and its ConfigMap.
fn run_hook(api: &Api, pod: &Value) -> PodState {
    let (spec, folder) = (&pod["spec"], Scratch::create());
    for name in items(&spec["volumes"]).iter().filter_map(|volume| volume["configMap"]["name"].as_str()) {
        // Argo creates a Job's ConfigMap at about the same time as the Job.
        let config_map = eventually(name, || api.try_get("ConfigMap", name));
        folder.write("config.yaml", text(&config_map["data"]["config.yaml"]));
    }
    let args = items(&spec["containers"][0]["args"]).iter().map(|arg| {
        text(arg)
            .replace("$(POD_NAMESPACE)", PODSMITH_NAMESPACE)
            .replace("/etc/podsmith", &folder.path().to_string_lossy())
    });
    let kubeconfig = folder.write("kubeconfig", kubeconfig_of(api, text(&spec["serviceAccountName"])));
    let output = Output::of(Command::new(PODSMITH).args(args).arg("--kubeconfig").arg(kubeconfig), "");
    eprintln!("{}{}", output.stdout, output.stderr);
    if output.status.success() { PodState::Succeeded } else { PodState::Failed }
}
