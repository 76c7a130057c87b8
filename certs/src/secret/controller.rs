//! Reads and writes the Secret, and serves what it holds.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tracing::{info, warn};

use super::material::{Data, KeyMaterial};
use super::plan::Planner;
use crate::cert::{Cert, Names, to_pem};
use crate::issue::canonical_names;
use crate::{Error, Lifetimes, ServingCert};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const API_TIMEOUT: Duration = Duration::from_secs(15);
const MIN_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
const MAX_DELAY: Duration = Duration::from_secs(60);

/// Maintains a CA and a serving certificate in one Secret. Every replica runs one, without leader election: each write
/// is conditional on the resourceVersion that was read, and nothing is served or published before it is stored.
///
/// It needs `create` on Secrets in the namespace, and `get`, `list`, `watch` and `update` on this one by name.
pub struct SecretController {
    api: Api<Secret>,
    namespace: String,
    name: String,
    names: Vec<String>,
    lifetimes: Lifetimes,
    serving: Arc<ServingCert>,
    bundle: watch::Sender<Option<String>>,
    /// The Secret's last valid content, used to restore it.
    last_good: KeyMaterial,
}

enum Failure {
    Fatal(Error),
    /// Another replica wrote first.
    Conflict,
    Transient(String),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) => Self::Transient(status.message),
            other => Self::Transient(other.to_string()),
        }
    }
}

impl SecretController {
    /// Prepares to maintain a certificate for `names`, which are DNS names or IP addresses. Nothing happens until
    /// [`run`](Self::run).
    pub fn new(
        client: Client,
        namespace: &str,
        secret_name: &str,
        names: Vec<String>,
        lifetimes: Lifetimes,
        serving: Arc<ServingCert>,
    ) -> Self {
        Self {
            api: Api::namespaced(client, namespace),
            namespace: namespace.into(),
            name: secret_name.into(),
            names,
            lifetimes,
            serving,
            bundle: watch::Sender::new(None),
            last_good: KeyMaterial::default(),
        }
    }

    /// The PEM bundle that the registration must trust. It is `None` until the Secret has been read or made.
    pub fn bundle(&self) -> watch::Receiver<Option<String>> {
        self.bundle.subscribe()
    }

    /// Runs indefinitely, and retries through outages of the API server. It returns only for an error that retrying
    /// cannot fix: an invalid name, or a Secret that holds someone else's certificate.
    ///
    /// `published` is the registration's current `caBundle`. A rotation waits until the new CA appears in it.
    pub async fn run(mut self, mut published: watch::Receiver<Option<String>>) -> Error {
        let names = match canonical_names(&self.names) {
            Ok(names) => names,
            Err(error) => return error,
        };
        // The watch only triggers a reconcile, which reads the Secret live, so a stale event cannot restore old
        // content.
        let only_ours = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let mut changes = pin!(watcher(self.api.clone(), only_ours).default_backoff());
        let interval = (self.lifetimes.settle / 4).min(self.lifetimes.leaf / 12).clamp(MIN_DELAY, MAX_DELAY);
        let mut retry = MIN_DELAY;
        let (mut trusted, mut trusted_since) = (Vec::new(), Instant::now());
        loop {
            let latest = Cert::parse_lenient(published.borrow_and_update().as_deref().unwrap_or_default().as_bytes());
            if latest != trusted {
                (trusted, trusted_since) = (latest, Instant::now());
            }
            let outcome = tokio::time::timeout(API_TIMEOUT, self.reconcile(&names, &trusted, trusted_since)).await;
            self.serve_and_publish(&self.planner(&names, &trusted, trusted_since));
            let delay = match outcome
                .unwrap_or_else(|_| Err(Failure::Transient("the API server did not answer".into())))
            {
                Ok(()) => {
                    retry = MIN_DELAY;
                    interval
                }
                Err(Failure::Fatal(error)) => return error,
                Err(Failure::Conflict) => MIN_DELAY,
                Err(Failure::Transient(error)) => {
                    warn!(secret = self.full_name(), error, "cannot reconcile the certificate's Secret; trying again");
                    retry = MAX_RETRY_DELAY.min(retry * 2);
                    retry
                }
            };
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                Ok(()) = published.changed() => {}
                Some(event) = changes.next() => if let Err(error) = event {
                    warn!(secret = self.full_name(), %error, "cannot watch the certificate's Secret; polling it");
                },
            }
        }
    }

    fn planner<'a>(&self, names: &'a Names, published: &'a [Cert], since: Instant) -> Planner<'a> {
        Planner { now: SystemTime::now(), names, published, published_for: since.elapsed(), lifetimes: self.lifetimes }
    }

    async fn reconcile(&mut self, names: &Names, published: &[Cert], since: Instant) -> Result<(), Failure> {
        let mut secret = self.api.get_opt(&self.name).await?.unwrap_or_else(|| self.empty_secret());
        if self.is_foreign(&secret) {
            return Err(Failure::Fatal(Error::ForeignSecret(self.full_name())));
        }
        // Read the clock after the Secret, so that a certificate that another replica just issued is already valid.
        let planner = self.planner(names, published, since);
        let stored: Data = secret.data.take().unwrap_or_default();
        let mut material = planner.recover(KeyMaterial::read(&stored), &self.last_good);
        let steps = planner.advance(&mut material).map_err(|error| Failure::Transient(error.to_string()))?;
        let mut data = stored.clone();
        material.write(&mut data);
        if data != stored {
            secret.data = Some(data);
            if let Err(failure) = self.store(&secret).await {
                // If the write failed, a replica that is just starting can still serve the stored certificate.
                if matches!(failure, Failure::Transient(_)) && self.last_good.ca.is_none() {
                    self.last_good = KeyMaterial::read(&stored);
                }
                return Err(failure);
            }
            info!(secret = self.full_name(), ?steps, "wrote the certificate's Secret");
        }
        if let Some(next) = &material.next_ca
            && !published.contains(&next.cert)
            && planner.now > next.cert.not_before + planner.lifetimes.grace
        {
            warn!(
                secret = self.full_name(),
                "the CA cannot rotate until the registration's caBundle is the Secret's ca.crt"
            );
        }
        self.last_good = material;
        Ok(())
    }

    /// Whether someone else owns the Secret. Overwriting it would destroy a user's key, or conflict with cert-manager.
    fn is_foreign(&self, secret: &Secret) -> bool {
        let is_ours = self.last_good.ca.is_some() || secret.labels().get(MANAGED_BY).is_some_and(|by| by == "podsmith");
        let held = secret.data.as_ref().map(KeyMaterial::read).unwrap_or_default();
        secret.annotations().contains_key("cert-manager.io/certificate-name")
            || !is_ours && held.leaf.is_some() && held.ca.is_none()
    }

    async fn store(&self, secret: &Secret) -> Result<(), Failure> {
        let params = PostParams { field_manager: Some("podsmith".into()), ..PostParams::default() };
        match secret.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &params, secret).await?,
            None => self.api.create(&params, secret).await?,
        };
        Ok(())
    }

    fn serve_and_publish(&self, planner: &Planner<'_>) {
        let KeyMaterial { ca: Some(_), leaf: Some(leaf), .. } = &self.last_good else { return };
        if !self.serving.leaf().is_some_and(|served| planner.should_keep_serving(&served, &self.last_good)) {
            self.serving.serve(leaf);
        }
        let bundle = Some(to_pem(self.last_good.bundle()));
        if *self.bundle.borrow() != bundle {
            self.bundle.send_replace(bundle);
        }
    }

    fn empty_secret(&self) -> Secret {
        let labels = [(MANAGED_BY.into(), "podsmith".into())].into();
        Secret {
            metadata: ObjectMeta { name: Some(self.name.clone()), labels: Some(labels), ..ObjectMeta::default() },
            type_: Some("kubernetes.io/tls".into()),
            ..Secret::default()
        }
    }

    fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}
