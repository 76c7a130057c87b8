//! What the plugin does as objects are created. It writes nothing to the cluster.

mod apply;
pub mod claim;
mod claim_edit;
mod ledger;
mod pod;
mod workload;

pub use ledger::Ledger;
pub use pod::mutate_pod;
pub use workload::{check_numbering, check_workload};
