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
use super::lease::{NAME, UNINSTALLED, holder_of, set_holder};
use super::timing::{LONG, OUTAGE, RENEW_PERIOD, RETRY_PERIOD, Timing, renew_deadline};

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

    /// When another replica may take over, if it waits at least `min_duration`.
    fn expiry(&self, min_duration: Duration) -> Instant {
        let seconds = self.spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        self.since + seconds.map_or(LONG, Duration::from_secs).max(min_duration)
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
        let (mut observed, mut timing) = (None, Timing::default());
        let (mut due, mut lead_until) = (Instant::now(), Instant::now());
        loop {
            let began = Instant::now();
            let duration = timing.duration(began);
            let if_renewed = began + renew_deadline(duration);
            // A write that shortens the Lease may be stored although its answer is lost.
            lead_until = lead_until.min(if_renewed);
            let deadline = if *self.leading.borrow() { lead_until } else { began + renew_deadline(LONG) };
            let result = tokio::time::timeout_at(deadline, self.try_to_lead(&mut observed, duration)).await;
            let now = Instant::now();
            timing.record(
                due,
                now,
                result.as_ref().is_ok_and(|it| it.as_ref().err().is_none_or(ApiError::is_conflict)),
            );
            match result {
                Ok(Ok(true)) => lead_until = if_renewed,
                Ok(Ok(false)) => lead_until = began,
                Ok(Err(ref error)) if error.is_conflict() => {}
                Ok(Err(ref error)) => tracing::warn!(%error, "cannot read or write the Lease"),
                Err(_) => tracing::warn!("the API server did not answer about the Lease"),
            }
            self.set_leading(now < lead_until);
            let period = if matches!(result, Ok(Ok(true))) { RENEW_PERIOD } else { RETRY_PERIOD };
            let expiry = observed.as_ref().map(|it| it.expiry(timing.duration(now)));
            let upcoming = [Some(lead_until), expiry].into_iter().flatten().filter(|at| *at > now);
            due = upcoming.fold((began + period).max(now), Instant::min);
            tokio::time::sleep_until(due).await;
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

    async fn try_to_lead(&self, observed: &mut Option<Observed>, duration: Duration) -> Result<bool, ApiError> {
        let (leases, now) = (self.client.typed(&self.namespace), Some(MicroTime(jiff::Timestamp::now())));
        let mut spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: duration.as_secs().try_into().ok(),
            acquire_time: now.clone(),
            renew_time: now,
            lease_transitions: Some(0),
            ..LeaseSpec::default()
        };
        let Some(mut lease) = leases.get(NAME).await? else {
            // If the Lease was deleted, its holder may still be leading, and will create it again.
            let is_held = |it: &Observed| it.spec.holder_identity != spec.holder_identity && it.since.elapsed() < LONG;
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
        let has_expired = Instant::now() >= observed.expiry(duration);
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
