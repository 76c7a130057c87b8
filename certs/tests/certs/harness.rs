use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use podsmith_certs::{Lifetimes, SecretController, ServingCert};
use podsmith_testbed::{ControlPlane, Namespace, Proxy};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, Connection, RootCertStore, ServerConfig, ServerConnection};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub const SECRET: &str = "webhook-tls";

static CLUSTER: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::builder().podsmith_groups(&[]).start());
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

/// One installation: a namespace, and the bundle that its registration carries.
pub struct Installation {
    pub admin: Namespace,
    published: watch::Sender<Option<String>>,
}

impl Installation {
    pub fn new() -> Self {
        let admin = CLUSTER.namespace("certs");
        admin.apply(&format!(
            "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: certs}}
rules:
- {{apiGroups: [''], resources: [secrets], verbs: [create]}}
- {{apiGroups: [''], resources: [secrets], verbs: [get, list, watch, update], resourceNames: [{SECRET}]}}"
        ));
        admin.kubectl(&["create", "rolebinding", "certs", "--role=certs", "--user=podsmith"], "").success();
        Self { admin, published: watch::Sender::new(None) }
    }

    pub fn publish(&self, bundle: &str) {
        self.published.send_replace(Some(bundle.into()));
    }

    pub fn start(&self, name: &str, lifetimes: Lifetimes) -> Replica {
        let _ = default_provider().install_default();
        let _entered = RUNTIME.enter();
        let file = Kubeconfig::read_from(CLUSTER.podsmith_kubeconfig()).expect("a kubeconfig");
        let options = KubeConfigOptions::default();
        let mut config = RUNTIME.block_on(kube::Config::from_custom_kubeconfig(file, &options)).expect("a config");
        let api_port = config.cluster_url.port_u16().expect("a port");
        let proxy = Proxy::start(&[api_port]);
        config.cluster_url = format!("https://127.0.0.1:{}", proxy.port()).parse().expect("a URL");
        let client = kube::Client::try_from(config).expect("a client");
        let serving = ServingCert::empty();
        let controller =
            SecretController::new(client, self.admin.name(), SECRET, vec![name.into()], lifetimes, serving.clone());
        let bundle = controller.bundle();
        Replica { serving, bundle, proxy, api_port, task: RUNTIME.spawn(controller.run(self.published.subscribe())) }
    }
}

pub struct Replica {
    pub serving: Arc<ServingCert>,
    bundle: watch::Receiver<Option<String>>,
    proxy: Proxy,
    api_port: u16,
    task: JoinHandle<podsmith_certs::Error>,
}

impl Replica {
    pub fn bundle(&self) -> Option<String> {
        self.bundle.borrow().clone()
    }

    /// Cuts or restores its connection to the API server.
    pub fn set_reachable(&self, reachable: bool) {
        if reachable {
            self.proxy.set_backends(&[self.api_port]);
        } else {
            self.proxy.set_backends(&[]);
            self.proxy.cut();
        }
    }

    pub fn error(mut self) -> podsmith_certs::Error {
        let ended = RUNTIME.block_on(async { tokio::time::timeout(Duration::from_mins(2), &mut self.task).await });
        ended.expect("the controller ends").expect("the controller does not panic")
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A TLS handshake in memory, by a client that trusts `bundle` and asks for `name`.
pub fn handshake(serving: &Arc<ServingCert>, bundle: &str, name: &str) -> Result<(), Box<dyn Error>> {
    let provider = Arc::new(default_provider());
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let client = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let client = client.with_root_certificates(roots).with_no_client_auth();
    let server = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let server = server.with_no_client_auth().with_cert_resolver(serving.clone());
    let mut from = Connection::from(ClientConnection::new(client.into(), name.to_owned().try_into()?)?);
    let mut to = Connection::from(ServerConnection::new(server.into())?);
    while from.is_handshaking() || to.is_handshaking() {
        let mut flight = Vec::new();
        from.write_tls(&mut flight)?;
        let mut unread = &flight[..];
        while !unread.is_empty() {
            to.read_tls(&mut unread)?;
            to.process_new_packets()?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}
