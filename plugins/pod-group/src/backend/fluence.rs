//! Fluence, which has coscheduling's PodGroup and a controller of its own.

use podsmith_api::{Key, Reach};

use super::coscheduling::Coscheduling;
use super::{Backend, DefaultScheduler, GroupApi, NamedGroups};
use crate::keys::POD_GROUP;
use crate::metadata::Metadata;

/// How early versions of Fluence named a group.
const OBSOLETE_GROUP_LABEL: Key = Key::label("fluence.pod-group", Reach::Owner);

pub struct Fluence;

impl Backend for Fluence {
    fn name(&self) -> &'static str {
        "fluence"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "fluence", opt_in: false }
    }

    fn family(&self) -> &'static str {
        Coscheduling.family()
    }

    fn group_key(&self) -> Option<Key> {
        Coscheduling.group_key()
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        Coscheduling.group_apis()
    }

    fn named_groups(&self) -> NamedGroups {
        NamedGroups::AlwaysCreated
    }

    fn lint(&self, metadata: Metadata<'_>) -> Option<String> {
        let (obsolete, ours) = (OBSOLETE_GROUP_LABEL.name, POD_GROUP.name);
        metadata
            .get(&OBSOLETE_GROUP_LABEL)
            .map(|_| format!("the label {obsolete} is obsolete and joins no group; to join workloads, use {ours}"))
    }

    fn size_key(&self) -> Option<Key> {
        Some(Key::label("fluence.group-size", Reach::Owner))
    }

    fn pods_carry_size(&self) -> bool {
        true
    }

    fn has_timeout(&self) -> bool {
        true
    }

    fn deletes_ended_groups(&self) -> bool {
        true
    }
}
