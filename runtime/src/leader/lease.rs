//! The Lease: who holds it, and taking it away for `podsmith uninstall`.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use podsmith_control::{ApiError, Client};

use super::LeaderStatus;

/// The Lease's name.
pub const NAME: &str = "podsmith";

/// Time for a leader to read the Lease again, and to stop its controllers.
const STOP_DELAY: Duration = Duration::from_secs(3);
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
                tokio::time::sleep(STOP_DELAY).await;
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
