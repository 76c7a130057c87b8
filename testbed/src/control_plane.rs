//! etcd, kube-apiserver and kube-controller-manager on loopback.

use std::net::TcpStream;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use rustix::process::Signal;

use crate::api::Api;
use crate::audit::{self, AuditedRequest};
use crate::credentials::Credentials;
use crate::paths::k8s_bin;
use crate::ports::{free_port, retry_on_collision};
use crate::process::{Process, Scratch, wait_until_up};
use crate::rbac::ChartRbac;

const CONTROLLERS: [&str; 16] = [
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-expander-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "resourcequota-controller",
    "serviceaccount-controller",
    "serviceaccount-token-controller",
    "statefulset-controller",
];

const APISERVER_FLAGS: [&str; 10] = [
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--cert-dir=.",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--authorization-mode=RBAC",
    "--allow-privileged",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

/// A real control plane with no nodes and no scheduler. It derefs to the administrator's [`Api`].
pub struct ControlPlane {
    admin: Api,
    podsmith: Api,
    pub(crate) rbac: Option<Arc<ChartRbac>>,
    // Declared before the folder, so that they stop before it is removed.
    _manager: Process,
    apiserver: Mutex<Process>,
    _etcd: Process,
    folder: Scratch,
    apiserver_args: Vec<String>,
    http1: bool,
}

impl ControlPlane {
    /// Starts one with the defaults, and waits until pods can be created.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// For other settings.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder {
            apiserver_flags: Vec::new(),
            controllers: CONTROLLERS.map(String::from).into(),
            crds: Vec::new(),
            podsmith_groups: None,
            audit: false,
            http1: false,
        }
    }

    /// Takes permissions out of the chart's RBAC, now and for later configs. Each is a verb and a plural, such as
    /// `("list", "runtimeclasses")` or `("create", "pods/eviction")`. An empty list gives them all back.
    pub fn withhold(&self, permissions: &[(&str, &str)]) {
        self.rbac.as_ref().expect("the chart's RBAC, which podsmith_groups turns off").withhold(permissions);
    }

    /// The API as the user `podsmith`. It has the chart's RBAC for the config of the last [`crate::Podsmith`] started.
    pub fn as_podsmith(&self) -> &Api {
        &self.podsmith
    }

    /// The kubeconfig file of the user `podsmith`.
    pub fn podsmith_kubeconfig(&self) -> &Path {
        self.podsmith.kubeconfig()
    }

    /// Every request by the user `podsmith` so far, oldest first. Needs [`ControlPlaneBuilder::audit`].
    pub fn podsmith_requests(&self) -> Vec<AuditedRequest> {
        audit::read(&self.folder)
    }

    /// Kills kube-apiserver, starts it again on the same port, and waits until it is ready.
    pub fn restart_apiserver(&self) {
        self.without_apiserver(|| {});
    }

    /// [`ControlPlane::restart_apiserver`], running `meanwhile` while it is down.
    pub fn without_apiserver(&self, meanwhile: impl FnOnce()) {
        let mut apiserver = self.apiserver.lock();
        apiserver.kill();
        meanwhile();
        *apiserver = start_apiserver(&self.folder, &self.apiserver_args, self.http1);
        wait_until_up("kube-apiserver is ready again", &[&apiserver], || probe(&self.admin, "/readyz"))
            .unwrap_or_else(|reason| panic!("{reason}"));
    }

    /// Runs `meanwhile` while kube-apiserver keeps its connections and answers nothing.
    pub fn with_frozen_apiserver(&self, meanwhile: impl FnOnce()) {
        let apiserver = self.apiserver.lock();
        apiserver.signal(Signal::STOP);
        meanwhile();
        apiserver.signal(Signal::CONT);
    }

    /// The temporary folder, with each program's `.log` file.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }
}

impl Deref for ControlPlane {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.admin
    }
}

/// Settings for a [`ControlPlane`].
#[must_use]
pub struct ControlPlaneBuilder {
    apiserver_flags: Vec<String>,
    controllers: Vec<String>,
    crds: Vec<String>,
    podsmith_groups: Option<Vec<String>>,
    audit: bool,
    http1: bool,
}

impl ControlPlaneBuilder {
    /// Adds a kube-apiserver flag, written `--name=value`.
    pub fn apiserver_flag(mut self, flag: impl Into<String>) -> Self {
        self.apiserver_flags.push(flag.into());
        self
    }

    /// Runs one more of kube-controller-manager's controllers.
    pub fn controller(mut self, name: impl Into<String>) -> Self {
        self.controllers.push(name.into());
        self
    }

    /// Leaves out one of kube-controller-manager's controllers.
    pub fn without_controller(mut self, name: &str) -> Self {
        self.controllers.retain(|known| known != name);
        self
    }

    /// Installs CRDs before the controllers start. The garbage collector takes up to 30 s to notice a later one.
    pub fn crd(mut self, yaml: impl Into<String>) -> Self {
        self.crds.push(yaml.into());
        self
    }

    /// Gives the user `podsmith` these groups, in place of the chart's RBAC. With `system:masters` it may do anything,
    /// and with none only what the test grants it.
    pub fn podsmith_groups(mut self, groups: &[&str]) -> Self {
        self.podsmith_groups = Some(groups.iter().map(|&group| group.into()).collect());
        self
    }

    /// Records requests for [`ControlPlane::podsmith_requests`].
    pub fn audit(mut self) -> Self {
        self.audit = true;
        self
    }

    /// Makes the API server call webhooks over several HTTP/1.1 connections, so that all
    /// [`Replicas`](crate::Replicas) get reviews.
    pub fn http1(mut self) -> Self {
        self.http1 = true;
        self
    }

    /// Starts the control plane, and waits until pods can be created.
    pub fn start(self) -> ControlPlane {
        retry_on_collision(|| self.try_start())
    }

    fn try_start(&self) -> Result<ControlPlane, String> {
        let folder = Scratch::create();
        let (etcd_port, port) = (free_port(), free_port());
        let server = format!("https://127.0.0.1:{port}");
        let credentials = Credentials::write(&folder, &server, self.podsmith_groups.as_deref().unwrap_or_default());
        let admin = Api::connect(&server, &credentials.certificate, credentials.admin);
        let podsmith = Api::connect(&server, &credentials.certificate, credentials.podsmith);

        let etcd = start_etcd(&folder, etcd_port);
        // kube-apiserver backs off for a second if its first connection is refused.
        wait_until_up("etcd listens", &[&etcd], || {
            TcpStream::connect(("127.0.0.1", etcd_port)).map(drop).map_err(|it| it.to_string())
        })?;
        let apiserver_args = self.apiserver_args(&folder, port, etcd_port);
        let apiserver = start_apiserver(&folder, &apiserver_args, self.http1);
        wait_until_up("kube-apiserver is ready", &[&etcd, &apiserver], || probe(&admin, "/readyz"))?;
        for crd in &self.crds {
            admin.install_crd(crd);
        }
        let manager = self.start_controller_manager(&folder, admin.kubeconfig());
        wait_until_up("the default ServiceAccount exists", &[&etcd, &apiserver, &manager], || {
            probe(&admin, "/api/v1/namespaces/default/serviceaccounts/default")
        })?;
        let rbac = self.podsmith_groups.is_none().then(|| Arc::new(ChartRbac::new(admin.clone(), podsmith.clone())));
        let apiserver = Mutex::new(apiserver);
        Ok(ControlPlane {
            admin,
            podsmith,
            rbac,
            _manager: manager,
            apiserver,
            _etcd: etcd,
            folder,
            apiserver_args,
            http1: self.http1,
        })
    }

    fn apiserver_args(&self, folder: &Scratch, port: u16, etcd_port: u16) -> Vec<String> {
        let mut args = vec![format!("--etcd-servers=http://127.0.0.1:{etcd_port}"), format!("--secure-port={port}")];
        args.extend(APISERVER_FLAGS.into_iter().chain(Credentials::FLAGS).map(String::from));
        args.extend(self.audit.then(|| audit::enable(folder)).into_iter().flatten());
        args.extend_from_slice(&self.apiserver_flags);
        args
    }

    fn start_controller_manager(&self, folder: &Scratch, kubeconfig: &Path) -> Process {
        run("kube-controller-manager", folder, |command| {
            command
                .arg("--kubeconfig")
                .arg(kubeconfig)
                .arg(format!("--controllers={}", self.controllers.join(",")))
                .args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"])
                .args(["--service-account-private-key-file=service-account.key", "--root-ca-file=serving.crt"])
                // The default is a machine-wide folder, which it would create.
                .arg("--flex-volume-plugin-dir=flex-volumes")
        })
    }
}

fn probe(api: &Api, path: &str) -> Result<(), String> {
    api.request(Method::GET, path, None).map(drop).map_err(|it| it.to_string())
}

fn start_apiserver(folder: &Scratch, args: &[String], http1: bool) -> Process {
    run("kube-apiserver", folder, |command| command.args(args).envs(http1.then_some(("DISABLE_HTTP2", "1"))))
}

fn start_etcd(folder: &Scratch, port: u16) -> Process {
    let (clients, peers) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()));
    run("etcd", folder, |command| {
        command
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            // A new etcd member waits for one election timeout before it elects itself, so keep that short.
            .args(["--heartbeat-interval=30", "--election-timeout=150"])
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}"))
    })
}

fn run(program: &str, folder: &Scratch, configure: impl FnOnce(&mut Command) -> &mut Command) -> Process {
    let mut command = Command::new(k8s_bin().join(program));
    // No ETCD_*, KUBECONFIG or proxy setting of the user's applies. GOGC trades memory for a cheaper start.
    command.env_clear().env("GOGC", "400").current_dir(folder.path());
    command.envs(std::env::var_os("GOMAXPROCS").map(|threads| ("GOMAXPROCS", threads)));
    Process::spawn(configure(&mut command), &folder.path().join(format!("{program}.log")))
}
