//! `podsmith serve`

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use podsmith_certs::Lifetimes;
use podsmith_engine::config::ConfigError;
use podsmith_engine::manifest;
use podsmith_engine::offline::Files;
use podsmith_runtime::{Certificates, ClusterMode, Options};
use tokio_util::sync::CancellationToken;

use super::arguments::{AddressArgs, InstallationArgs, duration};
use super::kubeconfig;
use super::logging::Logging;
use crate::config::Registry;
use crate::server::{Server, Settings};

/// Long enough for the Service's endpoints to reach every API server.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Serve {
    /// Read the config from this file, and not from the ConfigMap podsmith
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the webhook listens, with TLS: IP:PORT, or only a port for every IPv4 and IPv6 address
    #[arg(long, value_name = "ADDR", default_value = "9443", value_parser = listen_address)]
    listen: SocketAddr,
    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDR", default_value = "8080", value_parser = listen_address)]
    ops_listen: SocketAddr,
    /// Connect to this cluster. By default, podsmith uses its service account in a pod, and no cluster elsewhere
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Run without a cluster, and let plugins read the objects in these files or folders
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "register_url"])]
    cluster_file: Vec<PathBuf>,
    /// How long to keep accepting connections after SIGTERM [default: 5s]; Ctrl-C does not wait
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    shutdown_delay: Option<Duration>,
    #[command(flatten)]
    address_args: AddressArgs,
    #[command(flatten)]
    installation: InstallationArgs,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Args)]
#[command(next_help_heading = "TLS")]
struct Tls {
    /// Serve this certificate instead of issuing one; the file is reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
    /// The CA of --tls-cert-file, for the registration's caBundle
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_ca_file: Option<PathBuf>,
    /// Accept only clients with a certificate from a CA in this file
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// How long podsmith's own CA lasts [default: 87600h]
    #[arg(long, value_name = "DURATION", value_parser = lifetime, conflicts_with = "tls_cert_file")]
    ca_lifetime: Option<Duration>,
    /// How long podsmith's own serving certificate lasts [default: 2160h]
    #[arg(long, value_name = "DURATION", value_parser = lifetime, conflicts_with = "tls_cert_file")]
    cert_lifetime: Option<Duration>,
}

impl Serve {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        self.logging.start()?;
        let runtime = crate::server::runtime()?;
        let exit = runtime.block_on(self.serve(registry));
        runtime.shutdown_background();
        exit
    }

    async fn serve(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let options = Options {
            loader: self.installation.loader(registry),
            controllers: registry.controllers(),
            cluster: self.cluster().await?,
            config_file: self.config,
            certificates: self.tls.certificates(),
        };
        let shutdown_delay = self.shutdown_delay.unwrap_or(SHUTDOWN_DELAY);
        let settings = Settings { options, listen: self.listen, ops_listen: self.ops_listen, shutdown_delay };
        let (stop, skip_delay) = (CancellationToken::new(), CancellationToken::new());
        tokio::spawn(follow_signals(stop.clone(), skip_delay.clone())?);
        match Server::bind(settings).await?.run(stop, skip_delay).await {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error) if error.is::<ConfigError>() || error.is::<podsmith_certs::Error>() => Err(error),
            Err(error) => {
                tracing::error!("{error:#}");
                Ok(ExitCode::FAILURE)
            }
        }
    }

    async fn cluster(&self) -> anyhow::Result<ClusterMode> {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && self.cluster_file.is_empty();
        let address = self.address_args.address(&self.installation.namespace);
        let has_url = self.address_args.register_url.is_some();
        let (kube, address) = match &self.kubeconfig {
            Some(file) => (from_kubeconfig(file).await?, has_url.then_some(address)),
            None if in_pod => {
                (kube::Config::incluster().context("cannot use the pod's service account")?, Some(address))
            }
            None if has_url => bail!("--register-url needs a cluster to register in; give --kubeconfig too"),
            None => {
                let objects = manifest::read(&self.cluster_file)?.into_iter().map(|manifest| manifest.object);
                return Ok(ClusterMode::Offline(Files::of(objects.collect(), "default")));
            }
        };
        Ok(ClusterMode::Connected { kube: Box::new(kube), address })
    }
}

impl Tls {
    fn certificates(self) -> Certificates {
        let defaults = Lifetimes::default();
        let ca = self.ca_lifetime.unwrap_or(defaults.ca);
        // All three steps of a rotation have to fit into the last third of the CA's life.
        let (settle, grace) = (defaults.settle.min(ca / 12), defaults.grace.min(ca / 12));
        Certificates {
            files: self.tls_cert_file.zip(self.tls_key_file),
            ca_file: self.tls_ca_file,
            client_ca_file: self.client_ca_file,
            lifetimes: Lifetimes { ca, leaf: self.cert_lifetime.unwrap_or(defaults.leaf).min(ca), settle, grace },
        }
    }
}

async fn from_kubeconfig(file: &Path) -> anyhow::Result<kube::Config> {
    kubeconfig::load(Some(file), None).await.with_context(|| format!("cannot use --kubeconfig {}", file.display()))
}

/// SIGTERM stops after the delay. Ctrl-C, or a second signal, stops without it.
fn follow_signals(stop: CancellationToken, skip_delay: CancellationToken) -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => if stop.is_cancelled() { skip_delay.cancel() },
                _ = interrupt.recv() => skip_delay.cancel(),
            }
            stop.cancel();
        }
    })
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_port = |ip: IpAddr, port: &str| port.parse().ok().map(|port: u16| SocketAddr::from((ip, port)));
    let address = match text.strip_prefix("localhost:") {
        Some(port) => on_port(Ipv4Addr::LOCALHOST.into(), port),
        None => text.parse().ok().or_else(|| on_port(Ipv6Addr::UNSPECIFIED.into(), text.trim_start_matches(':'))),
    };
    address.ok_or("write a port such as 9443, or an address such as 127.0.0.1:9443 or [::]:9443")
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(10)..=Duration::from_secs(876_000 * 3600);
    duration(text).and_then(|lifetime| allowed.contains(&lifetime).then_some(lifetime).ok_or("use 10s to 876000h"))
}
