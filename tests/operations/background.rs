//! The watches and controllers behind a replica. The server runs in this process, with a plugin that can stall or
//! panic.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use podsmith::config::Entry;
use podsmith::server::{Server, Settings};
use podsmith_api::resources::CONFIG_MAP;
use podsmith_api::{
    Cached, Cluster, Definition, Environment, Interest, Object, Plugin, PodRequest, Refusal, Reply, Source,
};
use podsmith_control::{Action, Change, Context, Controller, Error, ReconcileKey, async_trait};
use podsmith_runtime::registration::Address;
use podsmith_runtime::{Certificates, ClusterMode};
use podsmith_testbed::manifest::pod;
use podsmith_testbed::{ControlPlane, PODSMITH_NAMESPACE, consistently, eventually, free_port};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::bed::{needs_attention, needs_no_attention};

static FAULTS: Source<Fault> = Source::labelled(CONFIG_MAP, "fault");
static STALL: Mutex<()> = Mutex::new(());
/// The names of the faults that the controller has found, and has found deleted.
static RECONCILED: Mutex<BTreeSet<(String, bool)>> = Mutex::new(BTreeSet::new());

/// A ConfigMap whose label names the method that panics on it, or says `stall`.
struct Fault(String);

impl Fault {
    fn panic_in(&self, method: &str) {
        assert_ne!(self.0, method, "injected fault");
    }
}

impl Cached for Fault {
    fn read(json: Value) -> Option<Self> {
        let fault = Self(Object::new(&json).label("fault")?.to_owned());
        if fault.0 == "stall" {
            tokio::task::block_in_place(|| drop(STALL.lock()));
        }
        fault.panic_in("read");
        Some(fault)
    }

    fn index(&self) -> Vec<String> {
        self.panic_in("index");
        Vec::new()
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Watching {}

impl Definition for Watching {
    const NAME: &str = "watching";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Self;

    fn new(config: Self, _: &Environment) -> Result<Self, Refusal> {
        Ok(config)
    }
}

impl Plugin for Watching {
    fn interest(&self) -> Interest {
        Interest::default().watch(&FAULTS)
    }

    /// Reads the fault that has the pod's name.
    fn mutate_pod(&self, request: &PodRequest<'_>, _: &mut Reply) -> podsmith_api::Result<()> {
        request.context.cluster.get(&FAULTS, request.context.namespace, request.pod.name()).map(drop)
    }
}

#[async_trait]
impl Controller for Watching {
    fn map_event(&self, change: &Change, _: Cluster<'_>) -> Vec<ReconcileKey> {
        let faults = change.of(&FAULTS).into_iter().flatten().inspect(|fault| fault.panic_in("map_event"));
        faults.map(|_| ReconcileKey::new("Order", &change.namespace, &change.name)).collect()
    }

    async fn reconcile(&self, key: &ReconcileKey, context: &Context) -> Result<Action, Error> {
        let fault = context.read(|cluster| Ok(cluster.peek(&FAULTS, &key.namespace, &key.name))).await?;
        fault.iter().for_each(|fault| fault.panic_in("reconcile"));
        RECONCILED.lock().insert((key.name.clone(), fault.is_some()));
        Ok(Action::AwaitChange)
    }
}

#[test]
fn a_replica_is_unready_until_its_caches_are_read_and_a_panic_costs_one_object() {
    let cluster = ControlPlane::start();
    cluster.namespace_named(PODSMITH_NAMESPACE);
    let api = cluster.namespace_named("shop");
    let fault = |name: &str, fault: &str| {
        let metadata = json!({"name": name, "labels": {"fault": fault}});
        api.try_server_side_apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).unwrap();
    };
    let was_reconciled = |name: &str, exists| RECONCILED.lock().contains(&(name.to_owned(), exists));
    fault("slow", "stall");
    // These are in the first listing, and the others arrive through the watch.
    fault("unread", "read");
    fault("unmapped", "map_event");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let stall = STALL.lock();
    let server = runtime.block_on(bind(&cluster));
    let ops = server.addresses().unwrap().1;
    let server = runtime.spawn(server.run(CancellationToken::new(), CancellationToken::new()));

    eventually("all else has started", || get(ops, "metrics").contains("podsmith_leader 1"));
    consistently(Duration::from_secs(2), "it is not ready", || get(ops, "readyz").contains("caches are not read"));
    drop(stall);
    eventually("it is ready, or has ended", || get(ops, "readyz") == "ok\n" || server.is_finished());

    fault("unindexed", "none");
    eventually("it has a version that can be read", || was_reconciled("unindexed", true) || server.is_finished());
    fault("unindexed", "index");
    fault("failing", "reconcile");
    fault("sound", "none");
    eventually("other objects are served", || was_reconciled("sound", true) || server.is_finished());
    assert!(!server.is_finished(), "{:?}", runtime.block_on(server));
    assert!(!was_reconciled("unindexed", false), "an object that cannot be read was taken for deleted");
    for finding in [
        "reading ConfigMap shop/unread panicked",
        "reading ConfigMap shop/unindexed panicked",
        "the watching controller panicked on a change to ConfigMap shop/unmapped",
        "the watching controller panicked on Order shop/failing",
    ] {
        needs_attention(&cluster, finding);
    }
    assert!(get(ops, "metrics").contains("podsmith_contained_panics 4"));
    let admit = |name| api.try_dry_run(&pod(name, "metadata: {labels: {podsmith.dev/required: \"true\"}}"));
    for name in ["unread", "unindexed"] {
        let refusal = admit(name).expect_err("a pod that needs the object is refused").message;
        assert!(refusal.contains("panicked"), "{refusal}");
    }
    admit("sound").unwrap();

    api.delete("ConfigMap", "unread");
    for name in ["unindexed", "unmapped", "failing"] {
        fault(name, "none");
    }
    needs_no_attention(&cluster);
    eventually("the mended objects are served", || was_reconciled("unmapped", true) && was_reconciled("failing", true));
    admit("unindexed").unwrap();
}

async fn bind(cluster: &ControlPlane) -> Server {
    let kubeconfig = Kubeconfig::read_from(cluster.kubeconfig()).expect("a kubeconfig");
    let kube = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let registry = podsmith::plugins::all().with(Entry::with_controller::<Watching, _>(|_| Watching {}));
    let listen = SocketAddr::from(([127, 0, 0, 1], free_port()));
    let address = Some(Address::Url(format!("https://{listen}").parse().expect("a URL")));
    let options = podsmith_runtime::Options {
        loader: registry.loader(Environment::new(PODSMITH_NAMESPACE, "podsmith:test")),
        controllers: registry.controllers(),
        config_file: None,
        cluster: ClusterMode::Connected { kube: Box::new(kube.expect("a client's config")), address },
        certificates: Certificates::default(),
    };
    let settings = Settings { options, listen, ops_listen: ([127, 0, 0, 1], 0).into(), shutdown_delay: Duration::ZERO };
    Server::bind(settings).await.expect("free ports")
}

fn get(ops: SocketAddr, path: &str) -> String {
    let client = reqwest::blocking::Client::builder().no_proxy().build().expect("a client");
    client.get(format!("http://{ops}/{path}")).send().and_then(|answer| answer.text()).unwrap_or_default()
}
