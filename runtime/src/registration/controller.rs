//! Keeps the stored registration up to date. Every replica watches it, and the leader writes it.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use podsmith_certs::ServingCert;
use podsmith_control::{ApiError, Client};
use podsmith_engine::admission::Chain;
use tokio::sync::watch;

use super::{Address, NAME, REGISTRATION, Registration, RequiredNames, desired, merge};
use crate::health::Health;
use crate::rbac::installation_owner;
use crate::watcher;

/// Also bounds how often podsmith writes, should another writer keep undoing its work.
const PAUSE: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_secs(1);

/// Follows the registration, and writes it while this replica leads.
pub struct RegistrationController {
    pub client: Client,
    /// `None` if podsmith is not to register at all.
    pub address: Option<Address>,
    pub chain: watch::Receiver<Arc<Chain>>,
    /// `None` until the caches are filled.
    pub required: watch::Receiver<Option<RequiredNames>>,
    pub leading: watch::Receiver<bool>,
    /// The CAs to publish. `None` while there are none, or if another program injects them.
    pub bundle: watch::Receiver<Option<String>>,
    /// The CAs that the API server has been given.
    pub published: watch::Sender<Option<String>>,
    pub serving: Arc<ServingCert>,
    pub health: Arc<Health>,
}

impl RegistrationController {
    /// Runs for ever.
    pub async fn run(mut self) {
        let typed = |version: Option<_>| serde_json::from_value::<Registration>(version?).ok();
        let mut versions = std::pin::pin!(watcher::watch_object(&self.client, REGISTRATION, "", NAME).map(typed));
        let mut stored = versions.next().await.flatten();
        let (mut failures, mut has_tried_owner) = (0_u32, false);
        loop {
            self.observe(stored.as_ref());
            if *self.leading.borrow_and_update() {
                match self.write(stored.as_ref()).await {
                    Ok(None) => {
                        failures = 0;
                        if !std::mem::replace(&mut has_tried_owner, true)
                            && let Err(error) = self.add_owner(stored.as_ref()).await
                        {
                            tracing::warn!(%error, "cannot make podsmith's ClusterRole the registration's owner");
                        }
                    }
                    Ok(Some(written)) => {
                        tracing::info!(webhooks = webhooks_of(&written).len(), "wrote the registration");
                        stored = Some(written);
                        self.observe(stored.as_ref());
                        tokio::time::sleep(PAUSE).await;
                    }
                    Err(error) if error.is_conflict() => {}
                    Err(error) => {
                        failures = failures.saturating_add(1);
                        if failures.is_power_of_two() {
                            tracing::error!(%error, "cannot write the registration; trying again");
                        }
                    }
                }
            } else {
                failures = 0;
            }
            self.health.set_registration_failing(failures > 0);
            // Nothing signals a change of the certificate or of the probes, so poll them.
            let poll = if self.health.is_ready() { POLL } else { PAUSE };
            tokio::select! {
                Some(version) = versions.next() => stored = version,
                Ok(()) = self.chain.changed() => {}
                Ok(()) = self.required.changed() => {}
                Ok(()) = self.leading.changed() => {}
                Ok(()) = self.bundle.changed() => {}
                () = tokio::time::sleep(poll) => {}
            }
        }
    }

    fn observe(&self, stored: Option<&Registration>) {
        let webhooks = stored.map_or(&[][..], webhooks_of);
        // With no webhooks, there is no call that could fail.
        let published =
            if webhooks.is_empty() { self.bundle.borrow().clone() } else { stored.and_then(published_bundle) };
        let is_awaited =
            stored.is_none() && self.address.is_some() && self.chain.borrow().config().manages_registration;
        let is_trusted = webhooks.is_empty()
            || self.address.is_none()
            || published.as_ref().is_some_and(|bundle| self.serving.is_signed_by(bundle.as_bytes()));
        self.health.set_trusted(is_trusted && !is_awaited && self.serving.expires_at().is_some());
        self.published.send_if_modified(|before| std::mem::replace(before, published.clone()) != published);
    }

    /// Gives an owner to a registration that an earlier version created. One that came with the plain manifests is
    /// deleted with them, and `kubectl delete` would fail if it were gone already.
    async fn add_owner(&self, stored: Option<&Registration>) -> Result<(), ApiError> {
        let Some(metadata) = stored.map(|stored| &stored.metadata) else { return Ok(()) };
        // podsmith applies the registration only to create it.
        let mut writes = metadata.managed_fields.iter().flatten();
        let is_own = writes.any(|it| it.manager.as_deref() == Some(NAME) && it.operation.as_deref() == Some("Apply"));
        if is_own
            && self.chain.borrow().config().manages_registration
            && metadata.owner_references.is_none()
            && let Some(owner) = installation_owner(&self.client).await?
        {
            let patch = serde_json::json!({"metadata": {"ownerReferences": [owner]}});
            self.client.at(REGISTRATION, "").strategic_merge(NAME, &patch).await?;
        }
        Ok(())
    }

    /// The registration as written, if it needed writing.
    async fn write(&mut self, stored: Option<&Registration>) -> Result<Option<Registration>, ApiError> {
        let (chain, bundle) = (self.chain.borrow_and_update().clone(), self.bundle.borrow_and_update().clone());
        let Some(address) = self.address.as_ref().filter(|_| self.serving.expires_at().is_some()) else {
            return Ok(None);
        };
        // Wait for the caches. A registration without the required names would let those claims fail open for a moment.
        let Some(required) = self.required.borrow_and_update().clone() else { return Ok(None) };
        let mut desired = chain.config().manages_registration.then(|| desired(chain.config(), &required, address));

        // The Service has no endpoint until a replica is ready, so a new registration fails open until then.
        let fails_closed = |stored| webhooks_of(stored).iter().any(|it| it.failure_policy.as_deref() == Some("Fail"));
        if matches!(address, Address::Service { .. })
            && !self.health.is_reachable()
            && !stored.is_some_and(fails_closed)
        {
            let webhooks = desired.iter_mut().flat_map(|desired| desired.webhooks.iter_mut().flatten());
            webhooks.for_each(|webhook| webhook.failure_policy = Some("Ignore".to_owned()));
        }

        let registrations = self.client.typed("");
        match (stored, desired) {
            // Unlike POST, an apply can create an object under an RBAC rule that is limited to its name.
            (None, Some(mut desired)) => {
                desired.metadata.owner_references = installation_owner(&self.client).await?.map(|owner| vec![owner]);
                registrations.apply(NAME, &merge::created(desired, bundle.as_deref())).await.map(Some)
            }
            (None, None) => Ok(None),
            (Some(stored), desired) => match merge::patch(stored, desired.as_ref(), bundle.as_deref()) {
                Some(patch) if desired.is_some() => registrations.merge(NAME, &patch).await.map(Some),
                // The registration is the user's, so fields that k8s-openapi does not know have to survive.
                Some(patch) => registrations.strategic_merge(NAME, &patch).await.map(Some),
                None => Ok(None),
            },
        }
    }
}

/// The CAs that a registration carries, if all of its webhooks agree.
pub fn published_bundle(registration: &Registration) -> Option<String> {
    let mut bundles = webhooks_of(registration).iter().map(|webhook| webhook.client_config.ca_bundle.as_ref());
    let first = bundles.next()??;
    bundles.all(|other| other == Some(first)).then(|| String::from_utf8_lossy(&first.0).into_owned())
}

fn webhooks_of(registration: &Registration) -> &[MutatingWebhook] {
    registration.webhooks.as_deref().unwrap_or_default()
}
