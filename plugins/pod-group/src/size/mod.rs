//! The arithmetic of a group: how many pods can be there, how many have to fit, and what they request.

mod demand;
#[cfg(test)]
mod invariant;
mod minimum;
mod width;

pub use demand::Demand;
pub use minimum::{Part, Tally};
pub use width::{Width, is_one_at_a_time, rollout_width};
