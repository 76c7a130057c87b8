//! Leader election on a Lease.
//!
//! Expiry is measured on this process's monotonic clock, from when it last saw the Lease change, so clocks on
//! different nodes need not agree. Every write carries the version that was read.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use podsmith_control::{ApiError, Client};
use tokio::sync::watch;
use tokio::time::Instant;

use super::LeaderStatus;
use super::lease::{
    DURATION, NAME, OUTAGE, RENEW_DEADLINE, RENEW_PERIOD, RETRY_PERIOD, UNINSTALLED, holder_of, set_holder,
};

/// The Lease as this replica last saw it, and since when it has been so.
struct Observed {
    spec: LeaseSpec,
    since: Instant,
    last_read: Instant,
}

impl Observed {
    fn new(spec: LeaseSpec) -> Self {
        Self { spec, since: Instant::now(), last_read: Instant::now() }
    }
}

/// One replica's part in the election.
pub struct Election {
    pub client: Client,
    pub namespace: String,
    /// Unique among running replicas. One that restarts under the same identity leads again at once.
    pub identity: String,
    pub leading: watch::Sender<bool>,
    /// The status that the leader writes to the Lease with each renewal.
    pub status: Box<dyn Fn() -> LeaderStatus + Send + Sync>,
}

impl Election {
    /// Acquires or renews the Lease, for ever.
    pub async fn run(&self) {
        let mut observed = None;
        let mut lead_until = Instant::now();
        loop {
            let (began, leading) = (Instant::now(), *self.leading.borrow());
            let deadline = if leading { lead_until } else { began + RENEW_DEADLINE };
            match tokio::time::timeout_at(deadline, self.try_to_lead(&mut observed)).await {
                Ok(Ok(true)) => lead_until = began + RENEW_DEADLINE,
                Ok(Ok(false)) => lead_until = began,
                Ok(Err(error)) if error.is_conflict() => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot read or write the Lease"),
                Err(_) => tracing::warn!("the API server did not answer about the Lease"),
            }
            self.set_leading(Instant::now() < lead_until);
            let has_renewed = lead_until == began + RENEW_DEADLINE;
            let next = began + if has_renewed { RENEW_PERIOD } else { RETRY_PERIOD };
            let next = if *self.leading.borrow() { next.min(lead_until) } else { next };
            tokio::time::sleep_until(next).await;
        }
    }

    /// Lets another replica lead at once. Call it after [`run`](Self::run) and the controllers have stopped.
    pub async fn resign(&self) -> Result<(), ApiError> {
        self.set_leading(false);
        let leases = self.client.typed(&self.namespace);
        if let Some(mut lease) = leases.get(NAME).await?.filter(|lease| holder_of(lease) == self.identity) {
            set_holder(&mut lease, "");
            leases.replace(NAME, &lease).await?;
        }
        Ok(())
    }

    fn set_leading(&self, leading: bool) {
        if self.leading.send_if_modified(|before| std::mem::replace(before, leading) != leading) {
            tracing::info!(identity = self.identity, "{}", if leading { "leading" } else { "no longer leading" });
        }
    }

    async fn try_to_lead(&self, observed: &mut Option<Observed>) -> Result<bool, ApiError> {
        let (leases, now) = (self.client.typed(&self.namespace), Some(MicroTime(jiff::Timestamp::now())));
        let mut spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            acquire_time: now.clone(),
            renew_time: now,
            lease_transitions: Some(0),
            ..LeaseSpec::default()
        };
        let Some(mut lease) = leases.get(NAME).await? else {
            // If the Lease was deleted, its holder may still be leading, and will create it again.
            let is_held =
                |it: &Observed| it.spec.holder_identity != spec.holder_identity && it.since.elapsed() < DURATION;
            if observed.as_ref().is_some_and(is_held) {
                return Ok(false);
            }
            *observed = Some(Observed::new(spec.clone()));
            let metadata = ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
            return leases.create(&Lease { metadata, spec: Some(spec) }).await.map(|_| true);
        };
        let (held, is_first_read) = (lease.spec.clone().unwrap_or_default(), observed.is_none());
        observed.take_if(|observed| observed.spec != held || observed.last_read.elapsed() > OUTAGE);
        let observed = observed.get_or_insert_with(|| Observed::new(held.clone()));
        observed.last_read = Instant::now();
        let duration = held.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        let has_expired = observed.since.elapsed() >= duration.map_or(DURATION, Duration::from_secs);
        match holder_of(&lease) {
            holder if holder == self.identity => {
                (spec.acquire_time, spec.lease_transitions) = (held.acquire_time, held.lease_transitions);
            }
            UNINSTALLED if !is_first_read => return Ok(false),
            holder if ["", UNINSTALLED].contains(&holder) || has_expired => {
                spec.lease_transitions = Some(held.lease_transitions.unwrap_or(0).saturating_add(1));
            }
            _ => return Ok(false),
        }
        lease.spec = Some(spec);
        (self.status)().write(&mut lease);
        leases.replace(NAME, &lease).await.map(|_| true)
    }
}
