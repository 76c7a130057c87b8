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

use super::Lifetimes;
use super::material::{Data, Material};
use super::plan::Situation;
use crate::cert::{Cert, Names, to_pem};
use crate::issue::canonical_names;
use crate::{Error, ServingCert};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const API_TIMEOUT: Duration = Duration::from_secs(15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const MAX_RETRY: Duration = Duration::from_secs(10);
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Keeps a CA and a serving certificate in one Secret. Every replica runs one, and none leads: each write is
/// conditional on the version that was read, and nothing is served or published before it is stored.
///
/// It needs `create` on Secrets in the namespace, and `get`, `list`, `watch` and `update` on this one by name.
pub struct SecretKeeper {
    api: Api<Secret>,
    namespace: String,
    name: String,
    names: Vec<String>,
    lifetimes: Lifetimes,
    serving: Arc<ServingCert>,
    bundle: watch::Sender<Option<String>>,
    /// What the Secret held when it was last in order.
    remembered: Material,
}

enum Failure {
    Fatal(Error),
    /// Another replica wrote first.
    Outrun,
    Passing(String),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Outrun,
            kube::Error::Api(status) => Self::Passing(status.message),
            other => Self::Passing(other.to_string()),
        }
    }
}

impl SecretKeeper {
    /// A keeper of a certificate for `names`, which are DNS names or IP addresses. It does nothing until it is run.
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
            remembered: Material::default(),
        }
    }

    /// The PEM bundle that the registration must trust. It is `None` until the Secret has been read or made.
    pub fn bundle(&self) -> watch::Receiver<Option<String>> {
        self.bundle.subscribe()
    }

    /// Runs for ever, through outages of the API server. It returns only for a mistake that waiting cannot cure: a bad
    /// name, or a Secret that holds someone else's certificate.
    ///
    /// `published` is the PEM bundle that the live registration carries now. A rotation waits for it.
    pub async fn run(mut self, mut published: watch::Receiver<Option<String>>) -> Error {
        let names = match canonical_names(&self.names) {
            Ok(names) => names,
            Err(error) => return error,
        };
        // The watch only wakes us. Each pass reads the Secret afresh, so an old event cannot take us back in time.
        let only_ours = watcher::Config::default().fields(&format!("metadata.name={}", self.name));
        let mut changes = pin!(watcher(self.api.clone(), only_ours).default_backoff());
        let interval = (self.lifetimes.settle / 4).min(self.lifetimes.leaf / 12).clamp(SHORTEST_PAUSE, MAX_PAUSE);
        let mut retry = SHORTEST_PAUSE;
        let (mut trusted, mut trusted_since) = (Vec::new(), Instant::now());
        loop {
            let latest = Cert::salvage(published.borrow_and_update().as_deref().unwrap_or_default().as_bytes());
            if latest != trusted {
                (trusted, trusted_since) = (latest, Instant::now());
            }
            let outcome = tokio::time::timeout(API_TIMEOUT, self.pass(&names, &trusted, trusted_since)).await;
            self.announce(&self.situation(&names, &trusted, trusted_since));
            let pause = match outcome.unwrap_or_else(|_| Err(Failure::Passing("the API server did not answer".into())))
            {
                Ok(()) => {
                    retry = SHORTEST_PAUSE;
                    interval
                }
                Err(Failure::Fatal(error)) => return error,
                Err(Failure::Outrun) => SHORTEST_PAUSE,
                Err(Failure::Passing(error)) => {
                    warn!(secret = self.full_name(), error, "cannot keep the certificate's Secret; trying again");
                    retry = MAX_RETRY.min(retry * 2);
                    retry
                }
            };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                Ok(()) = published.changed() => {}
                Some(event) = changes.next() => if let Err(error) = event {
                    warn!(secret = self.full_name(), %error, "cannot watch the certificate's Secret; polling it");
                },
            }
        }
    }

    fn situation<'a>(&self, names: &'a Names, published: &'a [Cert], since: Instant) -> Situation<'a> {
        Situation {
            now: SystemTime::now(),
            names,
            published,
            published_for: since.elapsed(),
            lifetimes: self.lifetimes,
        }
    }

    async fn pass(&mut self, names: &Names, published: &[Cert], since: Instant) -> Result<(), Failure> {
        let mut secret = self.api.get_opt(&self.name).await?.unwrap_or_else(|| self.blank());
        if self.is_foreign(&secret) {
            return Err(Failure::Fatal(Error::ForeignSecret(self.full_name())));
        }
        // The time is taken after the read, so that what another replica has just issued is not from the future.
        let situation = self.situation(names, published, since);
        let stored: Data = secret.data.take().unwrap_or_default();
        let mut material = situation.recover(Material::read(&stored), &self.remembered);
        let steps = situation.advance(&mut material).map_err(|error| Failure::Passing(error.to_string()))?;
        let mut data = stored.clone();
        material.write(&mut data);
        if data != stored {
            secret.data = Some(data);
            if let Err(failure) = self.store(&secret).await {
                // A replica that may not write can still start on a certificate that is only due for renewal.
                if matches!(failure, Failure::Passing(_)) && self.remembered.ca.is_none() {
                    self.remembered = Material::read(&stored);
                }
                return Err(failure);
            }
            info!(secret = self.full_name(), ?steps, "wrote the certificate's Secret");
        }
        if let Some(next) = &material.next_ca
            && !published.contains(&next.cert)
            && situation.now > next.cert.not_before + situation.lifetimes.grace
        {
            warn!(
                secret = self.full_name(),
                "the CA cannot rotate until the registration's caBundle is the Secret's ca.crt"
            );
        }
        self.remembered = material;
        Ok(())
    }

    /// Taking it over would destroy a user's key, or start a fight with cert-manager.
    fn is_foreign(&self, secret: &Secret) -> bool {
        let is_ours =
            self.remembered.ca.is_some() || secret.labels().get(MANAGED_BY).is_some_and(|by| by == "podsmith");
        let held = secret.data.as_ref().map(Material::read).unwrap_or_default();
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

    fn announce(&self, situation: &Situation<'_>) {
        let Material { ca: Some(_), leaf: Some(leaf), .. } = &self.remembered else { return };
        if !self.serving.leaf().is_some_and(|served| situation.should_hold(&served, &self.remembered)) {
            self.serving.serve(leaf);
        }
        let bundle = Some(to_pem(self.remembered.bundle()));
        if *self.bundle.borrow() != bundle {
            self.bundle.send_replace(bundle);
        }
    }

    fn blank(&self) -> Secret {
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
