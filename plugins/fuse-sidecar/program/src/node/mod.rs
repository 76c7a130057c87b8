//! The CSI node plugin. It keeps three rules:
//!
//! 1. It runs no other program, and resolves no path in a folder that a pod can write.
//! 2. It never waits for a FUSE daemon, so a hung one blocks neither other pods nor the plugin's own restart.
//! 3. Its state is the mount table, and it keeps no `/dev/fuse` open, so it can be killed and replaced at any time.

mod authority;
mod control;
mod csi;
mod fusectl;
mod grpc;
mod listener;
mod mounts;
mod target;
mod view;
mod volumes;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use podsmith_fuse_layout::DRIVER;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::log::log;
use grpc::Service;
use volumes::Volumes;

#[derive(clap::Args)]
pub struct NodeArgs {
    /// The kubelet's --root-dir, whose `pods` and `plugins_registry` have to be mounted under the same paths
    #[arg(long, value_name = "DIR", default_value = "/var/lib/kubelet")]
    kubelet_dir: PathBuf,
    /// The name of this Node
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: String,
}

impl NodeArgs {
    pub fn run(self) -> Result<()> {
        // The mount table escapes these characters, so paths read from it would not match.
        let has_escapes = self.kubelet_dir.to_string_lossy().contains([' ', '\t', '\n', '\\']);
        ensure!(self.kubelet_dir.is_absolute() && !has_escapes, "--kubelet-dir has to be absolute, with no spaces");
        mounts::open_device()?;
        let volumes = Arc::new(Volumes::start(self.kubelet_dir.join("pods"))?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(self.serve(volumes));
        runtime.shutdown_timeout(Duration::from_secs(5));
        listener::finish_requests();
        result
    }

    /// Listens in `plugins_registry`, which the kubelet watches. One socket serves both registration and CSI calls.
    async fn serve(self, volumes: Arc<Volumes>) -> Result<()> {
        let path = self.kubelet_dir.join(format!("plugins_registry/{DRIVER}.sock"));
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(&path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let (registration_errors, mut registration_failed) = mpsc::unbounded_channel();
        let service = Arc::new(Service { node_name: self.node_name, volumes, registration_errors });
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        log!("version {} is waiting for the kubelet at {}", env!("CARGO_PKG_VERSION"), path.display());
        loop {
            tokio::select! {
                accepted = listener.accept() => {
                    tokio::spawn(service.clone().serve(accepted.context("cannot accept a connection")?.0));
                }
                Some(cause) = registration_failed.recv() => bail!("the kubelet did not register the plugin: {cause}"),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        // Removing the socket makes the kubelet drop the driver from the node's CSINode.
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }
}
