//! Leader election on the Lease `podsmith`, and what that Lease tells the commands.

mod election;
mod lease;
mod status;

pub(crate) use election::Election;
pub use lease::{Holder, revoke};
pub use status::LeaderStatus;
