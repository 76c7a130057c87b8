//! The coscheduling plugin of kubernetes-sigs/scheduler-plugins.

use podsmith_api::{Key, Reach, Requests, Resource, Source};
use serde_json::{Value, json};

use super::{Backend, DefaultScheduler, Group, GroupApi, GroupSpec, MADE_BY_PODSMITH, NamedGroups};

static GROUPS: Source<Group> = Source::labelled(
    Resource::namespaced("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups"),
    MADE_BY_PODSMITH,
);

pub struct Coscheduling;

impl Backend for Coscheduling {
    fn name(&self) -> &'static str {
        "coscheduling"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "scheduler-plugins-scheduler", opt_in: false }
    }

    fn group_key(&self) -> Option<Key> {
        Some(Key::label("scheduling.x-k8s.io/pod-group", Reach::Owner))
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        &[&Self]
    }

    fn named_groups(&self) -> NamedGroups {
        NamedGroups::CreatedOnRequest
    }

    fn has_timeout(&self) -> bool {
        true
    }

    fn awaits_group_change(&self, message: &str) -> bool {
        message.contains("cannot find enough sibling pods")
    }
}

impl GroupApi for Coscheduling {
    fn source(&self) -> &'static Source<Group> {
        &GROUPS
    }

    fn render(&self, spec: &GroupSpec) -> Value {
        json!({
            "minMember": spec.minimum,
            // Coscheduling rejects a gang whose minResources are not free before it tries to preempt.
            "minResources": (!spec.can_preempt).then(|| spec.resources.to_json()),
            "scheduleTimeoutSeconds": spec.settings.timeout,
        })
    }

    fn minimum(&self, group: &Group) -> u32 {
        group.count_at("/minMember")
    }

    fn is_current(&self, field: &str, stored: &Value, wanted: &Value, _: &Group) -> bool {
        match field {
            "minResources" => Requests::from_json(stored) == Requests::from_json(wanted),
            _ => stored == wanted,
        }
    }

    fn has_resources(&self) -> bool {
        true
    }
}
