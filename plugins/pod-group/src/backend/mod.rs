//! What differs between gang schedulers. To add one, write a module with a [`Backend`], and list it in [`ALL`].

mod contract;
mod coscheduling;
mod fluence;
mod group;
mod kai;
mod native;
mod spec;
mod volcano;
mod yunikorn;

pub use contract::{Backend, DefaultScheduler, GroupApi, NamedGroups, Queue, Queues, Resizing};
pub use group::{Group, MADE_BY_PODSMITH, Version};
pub use spec::{Annotations, GroupSpec, PodShape, Settings};

/// Every backend.
pub static ALL: &[&dyn Backend] = &[
    &coscheduling::Coscheduling,
    &fluence::Fluence,
    &kai::Kai,
    &native::Native,
    &volcano::Volcano,
    &yunikorn::YuniKorn,
];
