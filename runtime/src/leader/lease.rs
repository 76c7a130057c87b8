//! The Lease: its timing, who holds it, and taking it away for `podsmith uninstall`.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use podsmith_control::{ApiError, Client};

use super::LeaderStatus;

/// The Lease's name.
pub const NAME: &str = "podsmith";

/// Followers take over once they have watched the Lease go unrenewed for this long. With 5 s, a leader that is short of
/// CPU misses its renewal because of the resync with which it starts, and then loses the Lease again after each start.
pub const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops its controllers after this long, before another takes over.
pub const RENEW_DEADLINE: Duration = Duration::from_secs(10);
pub const RENEW_PERIOD: Duration = Duration::from_secs(2);
pub const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// A follower that could not read the Lease for this long starts its wait again, since the leader could probably not
/// renew it either.
pub const OUTAGE: Duration = Duration::from_secs(5);
/// The holder after `podsmith uninstall`. Replicas that were running never take the Lease back, but one that starts
/// later does.
pub const UNINSTALLED: &str = "podsmith-uninstall";

/// Who holds the Lease.
pub enum Holder {
    /// No replica has run, or the last one resigned.
    Nobody,
    /// `podsmith uninstall` has [revoked](revoke) it.
    Uninstalled,
    /// A replica, which may have died since.
    Replica {
        /// Its host name and port.
        identity: String,
        /// The time since its last renewal, by this machine's clock.
        since_renewal: jiff::SignedDuration,
        /// What it reported then.
        status: Box<LeaderStatus>,
    },
}

impl Holder {
    /// Reads the Lease in podsmith's namespace.
    pub async fn read(client: &Client, namespace: &str) -> Result<Self, ApiError> {
        let lease: Lease = client.typed(namespace).get(NAME).await?.unwrap_or_default();
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref()).map(|time| time.0);
        Ok(match holder_of(&lease) {
            "" => Self::Nobody,
            UNINSTALLED => Self::Uninstalled,
            identity => Self::Replica {
                identity: identity.to_owned(),
                since_renewal: jiff::Timestamp::now().duration_since(renewed.unwrap_or_default()),
                status: Box::new(LeaderStatus::read(&lease)),
            },
        })
    }
}

/// Takes the Lease from the running replicas for good, and waits until the leader has stopped writing.
pub async fn revoke(client: &Client, namespace: &str) -> Result<(), ApiError> {
    let leases = client.typed(namespace);
    while let Some(mut lease) = leases.get(NAME).await? {
        set_holder(&mut lease, UNINSTALLED);
        match leases.replace(NAME, &lease).await {
            Ok(_) => {
                tokio::time::sleep(RENEW_PERIOD + RETRY_PERIOD).await;
                break;
            }
            Err(error) if error.is_conflict() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub fn holder_of(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
}

pub fn set_holder(lease: &mut Lease, identity: &str) {
    lease.spec.get_or_insert_default().holder_identity = Some(identity.to_owned());
}
