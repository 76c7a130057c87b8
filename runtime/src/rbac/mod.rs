//! The RBAC permissions that a config needs, which of them podsmith lacks, and the roles that grant them.

mod owner;
mod permission;
mod report;
mod roles;

pub use owner::installation_owner;
pub use permission::{Permission, missing, permissions};
pub use report::grant_advice;
pub(crate) use report::{Report, keep_reporting};
pub use roles::roles;
