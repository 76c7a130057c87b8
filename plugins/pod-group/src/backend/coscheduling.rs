//! The coscheduling plugin of kubernetes-sigs/scheduler-plugins.

use podsmith_api::{Key, Reach, Resource, Source};
use serde_json::{Value, json};

use super::{Backend, Spec};
use crate::cache::{Group, MADE_BY_PODSMITH};

static GROUPS: Source<Group> = Source::labelled(
    Resource::namespaced("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups"),
    MADE_BY_PODSMITH,
);

pub struct Coscheduling;

impl Backend for Coscheduling {
    fn name(&self) -> &'static str {
        "coscheduling"
    }

    fn groups(&self) -> &'static Source<Group> {
        &GROUPS
    }

    fn group_key(&self) -> Key {
        Key::label("scheduling.x-k8s.io/pod-group", Reach::Owner)
    }

    fn spec(&self, spec: &Spec) -> Value {
        json!({
            "minMember": spec.minimum,
            "minResources": spec.resources.to_json(),
            "scheduleTimeoutSeconds": spec.settings.timeout,
        })
    }

    fn has_timeout(&self) -> bool {
        true
    }
}
