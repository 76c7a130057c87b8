//! Leader election on a Lease.
//!
//! Expiry is measured on this process's monotonic clock, from when it last saw the Lease change, so clocks on
//! different nodes need not agree. Every write carries the version that was read.

use std::collections::BTreeMap;
use std::time::Duration;

use podsmith_api::{Object, Resource};
use podsmith_control::{ApiError, Client};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;

pub const LEASE: Resource = Resource::namespaced("coordination.k8s.io", "v1", "Lease", "leases");
pub const LEASE_NAME: &str = "podsmith";

/// Others wait this long for a silent leader.
const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew steps down after this long, well before another takes over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Holds the Lease after `podsmith uninstall`. Replicas that were running never take it back; one that starts later does.
const UNINSTALLED: &str = "podsmith-uninstall";
const REPORT: &str = "podsmith.dev/report";

/// What only a running replica knows, kept on the Lease for `podsmith status`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    pub version: String,
    pub image: String,
    pub ready: bool,
    pub registration_failing: bool,
    /// Whether the last edit of the config was rejected.
    pub config_rejected: bool,
    pub certificate_expiry: Option<jiff::Timestamp>,
    /// By plugin, the rights that it lacks.
    pub blocked: BTreeMap<String, String>,
    /// The first few objects on which a plugin panics, a sentence each.
    pub panics: Vec<String>,
    /// How many more there are.
    pub more_panics: usize,
}

/// Who holds the Lease.
pub enum Holder {
    Nobody,
    Uninstalled,
    Replica { identity: String, silent_for: jiff::SignedDuration, report: Report },
}

impl Holder {
    pub async fn read(client: &Client, namespace: &str) -> Result<Self, ApiError> {
        let lease = client.at(LEASE, namespace).get(LEASE_NAME).await?.unwrap_or_default();
        let renewed = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok()).unwrap_or_default();
        let report = Object::new(&lease).annotation(REPORT).and_then(|report| serde_json::from_str(report).ok());
        Ok(match lease["spec"]["holderIdentity"].as_str().unwrap_or_default() {
            "" => Self::Nobody,
            UNINSTALLED => Self::Uninstalled,
            identity => Self::Replica {
                identity: identity.to_owned(),
                silent_for: jiff::Timestamp::now().duration_since(renewed),
                report: report.unwrap_or_default(),
            },
        })
    }
}

/// Takes the Lease from the running replicas for good, and waits until the leader has stopped writing.
pub async fn depose(client: &Client, namespace: &str) -> Result<(), ApiError> {
    let leases = client.at(LEASE, namespace);
    while let Some(mut lease) = leases.get(LEASE_NAME).await? {
        lease["spec"]["holderIdentity"] = json!(UNINSTALLED);
        match leases.replace(LEASE_NAME, &lease).await {
            Ok(_) => {
                tokio::time::sleep(RENEW_EVERY + LOOK_EVERY).await;
                break;
            }
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// One replica's part in the election.
pub struct Election {
    pub client: Client,
    pub namespace: String,
    /// Unique among running replicas. One that restarts under the same identity leads again at once.
    pub identity: String,
    pub leading: watch::Sender<bool>,
    /// What the leader says of itself with each renewal.
    pub report: Box<dyn Fn() -> Report + Send + Sync>,
}

impl Election {
    /// Takes part for ever.
    pub async fn run(&self) {
        let mut seen = (Value::Null, Instant::now());
        let mut lead_until = Instant::now();
        loop {
            let (began, leading) = (Instant::now(), *self.leading.borrow());
            let deadline = if leading { lead_until } else { began + RENEW_DEADLINE };
            match tokio::time::timeout_at(deadline, self.try_to_lead(&mut seen)).await {
                Ok(Ok(true)) => lead_until = began + RENEW_DEADLINE,
                Ok(Ok(false)) => lead_until = began,
                Ok(Err(error)) if error.is_conflict() => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot read or write the Lease"),
                Err(_) => tracing::warn!("the API server did not answer about the Lease"),
            }
            self.announce(Instant::now() < lead_until);
            let next = if *self.leading.borrow() {
                lead_until.min(Instant::now() + RENEW_EVERY)
            } else {
                Instant::now() + LOOK_EVERY
            };
            tokio::time::sleep_until(next).await;
        }
    }

    /// Lets another replica lead at once. Call it after [`run`](Self::run) and the controllers have stopped.
    pub async fn resign(&self) -> Result<(), ApiError> {
        self.announce(false);
        let leases = self.client.at(LEASE, &self.namespace);
        if let Some(mut lease) = leases.get(LEASE_NAME).await?
            && lease["spec"]["holderIdentity"] == *self.identity
        {
            lease["spec"]["holderIdentity"] = json!("");
            leases.replace(LEASE_NAME, &lease).await?;
        }
        Ok(())
    }

    fn announce(&self, leading: bool) {
        if self.leading.send_if_modified(|before| std::mem::replace(before, leading) != leading) {
            tracing::info!(identity = self.identity, "{}", if leading { "leading" } else { "no longer leading" });
        }
    }

    async fn try_to_lead(&self, seen: &mut (Value, Instant)) -> Result<bool, ApiError> {
        let leases = self.client.at(LEASE, &self.namespace);
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string();
        let mut spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": 0,
        });
        let Some(mut lease) = leases.get(LEASE_NAME).await? else {
            let lease = json!({"apiVersion": LEASE.api_version(), "kind": LEASE.kind, "metadata": {"name": LEASE_NAME}, "spec": spec});
            seen.0 = lease["spec"].clone();
            return leases.create(&lease).await.map(|_| true);
        };
        let held = &lease["spec"];
        let is_first_look = seen.0.is_null();
        if *held != seen.0 {
            *seen = (held.clone(), Instant::now());
        }
        let transitions = held["leaseTransitions"].as_u64().unwrap_or(0);
        let duration = held["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
        match held["holderIdentity"].as_str().unwrap_or_default() {
            holder if holder == self.identity => {
                (spec["acquireTime"], spec["leaseTransitions"]) = (held["acquireTime"].clone(), json!(transitions));
            }
            UNINSTALLED if !is_first_look => return Ok(false),
            holder if ["", UNINSTALLED].contains(&holder) || seen.1.elapsed() >= duration => {
                spec["leaseTransitions"] = json!(transitions + 1)
            }
            _ => return Ok(false),
        }
        lease["spec"] = spec;
        lease["metadata"]["annotations"][REPORT] = json!(json!((self.report)()).to_string());
        leases.replace(LEASE_NAME, &lease).await.map(|_| true)
    }
}
