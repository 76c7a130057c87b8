//! The arithmetic of a group: how many pods will exist, how many have to fit, and what they request.

mod custom_owner;
mod demand;
#[cfg(test)]
mod invariant;
mod minimum;
mod workload;

pub use custom_owner::RoleProgress;
pub use demand::Demand;
pub use minimum::{GangCounts, Part};
pub use workload::{PodCounts, first_wave_of_rollout, is_one_at_a_time, reported_pods};
