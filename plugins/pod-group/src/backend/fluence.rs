//! Fluence, which has coscheduling's PodGroup and a controller of its own.

use podsmith_api::{Key, Reach, Source};
use serde_json::Value;

use super::{Backend, Coscheduling, Spec};
use crate::cache::Group;

/// How early versions of Fluence named a group.
pub const OBSOLETE_GROUP_LABEL: Key = Key::label("fluence.pod-group", Reach::Owner);

pub struct Fluence;

impl Backend for Fluence {
    fn name(&self) -> &'static str {
        "fluence"
    }

    fn groups(&self) -> &'static Source<Group> {
        Coscheduling.groups()
    }

    fn group_key(&self) -> Key {
        Coscheduling.group_key()
    }

    fn spec(&self, spec: &Spec) -> Value {
        Coscheduling.spec(spec)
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

    fn users_expect_groups(&self) -> bool {
        true
    }

    fn deletes_ended_groups(&self) -> bool {
        true
    }
}
