//! The watches behind a replica. The server runs in this process, with a plugin whose cache can stall or break.

use std::net::SocketAddr;
use std::sync::mpsc;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use podsmith::config::{Entry, Loader, Registry};
use podsmith::server::{Certificates, Server, Setting, Settings};
use podsmith_api::cluster::resources::CONFIG_MAP;
use podsmith_api::{Cached, Definition, Environment, Interest, Object, Plugin, PodRequest, Refusal, Reply, Source};
use podsmith_testbed::{ControlPlane, PODSMITH_NAMESPACE, consistently, eventually};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

static ORDERS: Source<Order> = Source::labelled(CONFIG_MAP, "order");
static STALL: Mutex<()> = Mutex::new(());

/// A ConfigMap whose label says what reading it does.
struct Order;

impl Cached for Order {
    fn read(json: Value) -> Option<Self> {
        match Object::new(&json).label("order") {
            Some("stall") => tokio::task::block_in_place(|| drop(STALL.lock())),
            _ => panic!("as ordered"),
        }
        Some(Self)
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
        Interest::default().watch(&ORDERS)
    }

    fn mutate_pod(&self, _: &PodRequest<'_>, _: &mut Reply) -> podsmith_api::Result<()> {
        Ok(())
    }
}

#[test]
fn a_replica_is_unready_until_its_caches_are_read_and_ends_when_a_watch_dies() {
    let cluster = ControlPlane::start();
    let namespace = cluster.namespace_named(PODSMITH_NAMESPACE);
    let order = |order: &str| {
        let metadata = json!({"name": order, "labels": {"order": order}});
        namespace.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    };
    order("stall");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let stall = STALL.lock();
    let server = runtime.block_on(bind(&cluster));
    let (ops, (ended, end)) = (server.addresses().unwrap().1, mpsc::channel());
    runtime.spawn(async move { ended.send(server.run(CancellationToken::new(), CancellationToken::new()).await) });

    eventually("all else has started", || get(ops, "metrics").contains("podsmith_leader 1"));
    consistently(Duration::from_secs(2), "it is not ready", || get(ops, "readyz").contains("caches are not read"));
    drop(stall);
    eventually("it is ready", || get(ops, "readyz") == "ok\n");

    order("panic");
    let cause = eventually("the server ends", || end.try_recv().ok()).unwrap_err();
    assert_eq!(format!("{cause:#}"), "a cache ended: the watch of configmaps ended");
}

async fn bind(cluster: &ControlPlane) -> Server {
    let kubeconfig = Kubeconfig::read_from(cluster.kubeconfig()).expect("a kubeconfig");
    let kube = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let (registry, loopback) = (Registry::from([Entry::of::<Watching>()]), ([127, 0, 0, 1], 0).into());
    let settings = Settings {
        loader: Loader::new(registry, Environment::new(PODSMITH_NAMESPACE, "podsmith:test")),
        config_file: None,
        listen: loopback,
        ops_listen: loopback,
        cluster: Setting::Connected { kube: Box::new(kube.expect("a client's config")), address: None },
        certificates: Certificates::default(),
        shutdown_delay: Duration::ZERO,
    };
    Server::bind(settings).await.expect("free ports")
}

fn get(ops: SocketAddr, path: &str) -> String {
    let client = reqwest::blocking::Client::builder().no_proxy().build().expect("a client");
    client.get(format!("http://{ops}/{path}")).send().and_then(|answer| answer.text()).unwrap_or_default()
}
