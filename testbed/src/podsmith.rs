//! A running `podsmith serve`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::blocking::{Client, Response};
use serde_json::{Value, json};

use crate::api::Api;
use crate::control_plane::ControlPlane;
use crate::http::{self, Protocol};
use crate::logs;
use crate::namespace::PODSMITH_NAMESPACE;
use crate::ports::{free_port, retry_on_collision};
use crate::process::{Process, Scratch, wait_until_up};
use crate::rbac::ChartRbac;

/// Settings for a [`Podsmith`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    config: Option<String>,
    args: Vec<String>,
    env: Vec<(String, String)>,
    register_url: Option<String>,
    skip_probe: bool,
}

impl Options {
    /// The defaults: no ConfigMap, and wait until the API server calls podsmith.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes this text to the ConfigMap before podsmith starts.
    pub fn config(mut self, text: impl Into<String>) -> Self {
        self.config = Some(text.into());
        self
    }

    /// Adds arguments to `podsmith serve`.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|&arg| arg.into()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Registers podsmith at this address instead of its own.
    pub fn register_url(mut self, url: impl Into<String>) -> Self {
        self.register_url = Some(url.into());
        self
    }

    /// Waits for `/readyz` only. For a config under which the API server does not call podsmith in `default`.
    pub fn without_probe(mut self) -> Self {
        self.skip_probe = true;
        self
    }
}

/// `podsmith serve`, killed on drop. The end of its log is printed when a test panics.
///
/// A cluster has one registration, so run one at a time on a control plane, or use [`crate::Replicas`].
pub struct Podsmith {
    process: Mutex<Arc<Process>>,
    launch: Launch,
    ops_client: Client,
}

/// The arguments, ports and folder, which stay the same across restarts.
struct Launch {
    binary: PathBuf,
    options: Options,
    cluster: Option<Cluster>,
    port: u16,
    ops_port: u16,
    folder: Scratch,
}

#[derive(Clone)]
struct Cluster {
    admin: Api,
    kubeconfig: PathBuf,
    rbac: Option<Arc<ChartRbac>>,
}

impl Podsmith {
    /// Starts podsmith on a control plane, and waits until the API server calls it.
    pub fn start(binary: impl AsRef<Path>, control_plane: &ControlPlane, options: Options) -> Self {
        Self::start_together(binary.as_ref(), control_plane, &options, 1, |_| {}).remove(0)
    }

    /// Starts podsmith with no cluster, on a self-signed certificate, and waits until it is ready.
    pub fn alone(binary: impl AsRef<Path>, args: &[&str]) -> Self {
        retry_on_collision(|| {
            let podsmith = Self::spawn(binary.as_ref(), None, &Options::new().args(args));
            podsmith.wait_until_serving().map(|()| podsmith)
        })
    }

    /// `spawned` sees the replicas before any is waited for.
    pub(crate) fn start_together(
        binary: &Path,
        control_plane: &ControlPlane,
        options: &Options,
        count: usize,
        spawned: impl Fn(&[Self]),
    ) -> Vec<Self> {
        control_plane.namespace_named(PODSMITH_NAMESPACE);
        if let Some(config) = &options.config {
            write_config(control_plane, config);
        }
        let (kubeconfig, rbac) = (control_plane.podsmith_kubeconfig().into(), control_plane.rbac.clone());
        let cluster = Cluster { admin: Api::clone(control_plane), kubeconfig, rbac };
        if let Some(rbac) = &cluster.rbac {
            rbac.grant_for_start(binary, &options.args);
        }
        retry_on_collision(|| {
            let replicas: Vec<_> = (0..count).map(|_| Self::spawn(binary, Some(cluster.clone()), options)).collect();
            spawned(&replicas);
            replicas.iter().try_for_each(Self::wait_until_serving).map(|()| replicas)
        })
    }

    fn spawn(binary: &Path, cluster: Option<Cluster>, options: &Options) -> Self {
        let (port, ops_port, folder) = (free_port(), free_port(), Scratch::create());
        let launch = Launch { binary: binary.into(), options: options.clone(), cluster, port, ops_port, folder };
        logs::show_on_panic(&launch.log());
        Self { process: Mutex::new(launch.spawn()), launch, ops_client: http::insecure_client(Protocol::Http1) }
    }

    /// Creates or replaces the config in the ConfigMap, and updates podsmith's RBAC to match. It does not wait for
    /// podsmith to load the config.
    #[track_caller]
    pub fn set_config(&self, text: &str) {
        if let Some(rbac) = self.launch.cluster.as_ref().and_then(|cluster| cluster.rbac.as_ref()) {
            rbac.grant_for_config(&self.launch.binary, text);
        }
        write_config(self.admin(), text);
    }

    /// Waits until a dry-run pod with an unknown `podsmith.dev/` label comes back with podsmith's warning about it.
    pub fn wait_until_called(&self) {
        self.try_wait_until_called().unwrap_or_else(|reason| panic!("{reason}"));
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.send_sigterm();
        self.wait_for_exit()
    }

    /// Sends SIGTERM and returns, so that a test can watch it drain.
    pub fn send_sigterm(&self) {
        self.process().send_sigterm();
    }

    /// Waits for the exit.
    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        self.process().wait_for_exit()
    }

    /// Sends SIGKILL and waits for the exit.
    pub fn kill(&self) {
        self.process().kill();
    }

    /// Kills it if it is running, starts it on the same ports, and waits as at the first start.
    pub fn restart(&self) {
        self.kill();
        *self.process.lock() = self.launch.spawn();
        self.wait_until_serving().unwrap_or_else(|reason| panic!("{reason}"));
    }

    /// Whether the process is alive.
    pub fn is_running(&self) -> bool {
        self.process().exit_status().is_none()
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.process().pid()
    }

    /// The webhook's port.
    pub fn port(&self) -> u16 {
        self.launch.port
    }

    /// `https://127.0.0.1:PORT`, where the webhook listens.
    pub fn url(&self) -> String {
        self.launch.url()
    }

    /// `http://127.0.0.1:PORT`, where the probes and metrics are.
    pub fn ops_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.launch.ops_port)
    }

    /// All that it has printed, across restarts.
    pub fn logs(&self) -> String {
        logs::read(&self.launch.log())
    }

    /// A client with connections of its own, which accepts podsmith's certificate.
    pub fn client(&self, protocol: Protocol) -> Client {
        http::insecure_client(protocol)
    }

    /// Posts a body as `application/json` to a path such as `/mutate`, on a new connection.
    pub fn post(&self, protocol: Protocol, path: &str, body: impl Into<Vec<u8>>) -> Response {
        let request = self.client(protocol).post(format!("{}{path}", self.url()));
        let response = request.header("content-type", "application/json").body(body.into()).send();
        response.unwrap_or_else(|error| panic!("{}", http::describe(&error)))
    }

    /// Posts an AdmissionReview to `/mutate`, and returns the review that comes back.
    #[track_caller]
    pub fn review(&self, review: &Value) -> Value {
        let response = self.post(Protocol::Http1, "/mutate", review.to_string());
        let (status, body) = (response.status(), response.text().expect("read the reply"));
        assert!(status.is_success(), "podsmith answered {status}: {body}");
        serde_json::from_str(&body).expect("a JSON reply")
    }

    /// Gets a path such as `/readyz` from the ops port: the body of a success, or else what went wrong.
    pub fn ops(&self, path: &str) -> Result<String, String> {
        let describe = |error| http::describe(&error);
        let response = self.ops_client.get(format!("{}{path}", self.ops_url())).send().map_err(describe)?;
        let (status, body) = (response.status(), response.text().map_err(describe)?);
        if status.is_success() { Ok(body) } else { Err(format!("{status}: {body}")) }
    }

    /// The sum of the samples whose line starts with `series`, such as `podsmith_config_reloads_total{result="error"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let metrics = self.ops("/metrics").expect("the metrics");
        let samples = metrics.lines().filter(|line| line.starts_with(series));
        samples.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    fn process(&self) -> Arc<Process> {
        self.process.lock().clone()
    }

    fn admin(&self) -> &Api {
        &self.launch.cluster.as_ref().expect("this podsmith has no cluster").admin
    }

    fn wait_until_serving(&self) -> Result<(), String> {
        wait_until_up("podsmith is ready", &[&self.process()], || self.ops("/readyz").map(drop))?;
        if self.launch.cluster.is_none() || self.launch.options.skip_probe {
            return Ok(());
        }
        self.try_wait_until_called()
    }

    fn try_wait_until_called(&self) -> Result<(), String> {
        let probe = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "probe", "namespace": "default", "labels": {"podsmith.dev/probe": "x"}},
            "spec": {"containers": [{"name": "probe", "image": "probe"}]},
        });
        wait_until_up("the API server calls podsmith", &[&self.process()], || {
            let warnings = self.admin().try_dry_run(&probe).map_err(|refusal| refusal.to_string())?.warnings;
            let called = warnings.iter().any(|warning| warning.contains("podsmith"));
            if called { Ok(()) } else { Err(format!("the probe pod was admitted with the warnings {warnings:?}")) }
        })
    }
}

impl Launch {
    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("podsmith.log")
    }

    fn spawn(&self) -> Arc<Process> {
        let mut command = Command::new(&self.binary);
        // Tests may themselves run in a pod, whose cluster podsmith must not take for its own.
        command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT").env_remove("KUBECONFIG");
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy").envs(self.options.env.iter().cloned());
        command.args(["serve", "--listen", &format!("127.0.0.1:{}", self.port)]);
        command.args(["--ops-listen", &format!("127.0.0.1:{}", self.ops_port)]);
        if let Some(cluster) = &self.cluster {
            command.arg("--kubeconfig").arg(&cluster.kubeconfig);
            command.arg("--register-url").arg(self.options.register_url.clone().unwrap_or_else(|| self.url()));
        }
        Arc::new(Process::spawn(command.args(&self.options.args), &self.log()))
    }
}

#[track_caller]
fn write_config(admin: &Api, text: &str) {
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podsmith"}, "data": {"config.yaml": text}});
    let applied = admin.within(PODSMITH_NAMESPACE).try_server_side_apply(&config_map);
    applied.unwrap_or_else(|refusal| panic!("cannot write podsmith's config: {refusal}"));
}
