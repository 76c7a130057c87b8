//! Where the serving certificate comes from.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use podsmith_certs::{FileReloader, Lifetimes, SecretController, ServingCert, self_signed};
use podsmith_control::Client;
use tokio::sync::watch;

use crate::tasks::Tasks;

type Bundle = watch::Receiver<Option<String>>;

/// The TLS settings.
#[derive(Clone, Default)]
pub struct Certificates {
    /// The user's own certificate and key. Without them, podsmith issues its own.
    pub files: Option<(PathBuf, PathBuf)>,
    /// The CA of those files, for `caBundle`. Without it, another program has to inject `caBundle`.
    pub ca_file: Option<PathBuf>,
    /// Accepts only clients with a certificate from these CAs.
    pub client_ca_file: Option<PathBuf>,
    /// The lifetimes of podsmith's own certificates.
    pub lifetimes: Lifetimes,
}

impl Certificates {
    /// The Secret that holds podsmith's own CA and serving certificate.
    pub const SECRET_NAME: &str = "podsmith-certs";

    pub(super) fn start_offline(
        &self,
        listen: SocketAddr,
        serving: &Arc<ServingCert>,
        tasks: &mut Tasks,
    ) -> anyhow::Result<()> {
        if self.follow_files(serving, tasks)?.is_none() {
            self_signed(&local_names(listen), serving)?;
        }
        Ok(())
    }

    /// Returns the CAs that the registration has to trust.
    pub(super) fn start_connected(
        &self,
        client: &Client,
        namespace: &str,
        names: Vec<String>,
        published: Bundle,
        serving: &Arc<ServingCert>,
        tasks: &mut Tasks,
    ) -> anyhow::Result<Bundle> {
        if let Some(bundle) = self.follow_files(serving, tasks)? {
            return Ok(bundle);
        }

        let keeper = SecretController::new(
            client.kube().clone(),
            namespace,
            Self::SECRET_NAME,
            names,
            self.lifetimes,
            serving.clone(),
        );
        let bundle = keeper.bundle();
        tasks.spawn("keeping the certificate", async move { Err(keeper.run(published).await.into()) });
        Ok(bundle)
    }

    fn follow_files(&self, serving: &Arc<ServingCert>, tasks: &mut Tasks) -> anyhow::Result<Option<Bundle>> {
        let Some((cert, key)) = self.files.clone() else { return Ok(None) };
        let keeper = FileReloader::open(cert, key, self.ca_file.clone(), serving.clone())?;
        let bundle = keeper.bundle();
        tasks.spawn("following the certificate files", async move {
            keeper.run().await;
            Ok(())
        });
        Ok(Some(bundle))
    }
}

/// The names of a server that is reached on this machine only.
pub(crate) fn local_names(listen: SocketAddr) -> Vec<String> {
    let own = Some(listen.ip()).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
    ["localhost", "127.0.0.1", "::1"].map(str::to_owned).into_iter().chain(own).collect()
}
