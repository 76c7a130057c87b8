//! What the plugin does as objects are created. It writes nothing to the cluster.

mod apply;
pub mod claim;
mod claim_edit;
mod expectations;
pub mod gate;
mod operator_pod;
mod pod;
mod reassignment;
mod workload;

pub use expectations::Expectations;
pub use pod::mutate_pod;
pub use workload::{check_ordinals, check_workload};
