//! Leader election on the Lease `podsmith`, and what that Lease tells the commands.

mod election;
mod lease;
mod status;
mod timing;

pub(crate) use election::Election;
pub use lease::{Holder, NAME as LEASE_NAME, revoke};
pub use status::LeaderStatus;
