//! KAI Scheduler, 0.15 and later.

use podsmith_api::{Key, Patch, Pod, Reach, Resource, Source, names};
use serde_json::{Value, json};

use super::{Backend, DefaultScheduler, Group, GroupApi, GroupSpec, MADE_BY_PODSMITH, Queue, Queues, Resizing};

const API_GROUP: &str = "scheduling.run.ai";
const GROUP_NAME: Key = Key::annotation("pod-group-name", Reach::Owner);
/// Without it, KAI's pod-grouper overwrites a pod's group name with that of a group of its own.
const SKIP_GROUPER: Key = Key::annotation("kai.scheduler/skip-podgrouper", Reach::Mark);

static GROUPS: Source<Group> =
    Source::labelled(Resource::namespaced(API_GROUP, "v2alpha2", "PodGroup", "podgroups"), MADE_BY_PODSMITH);
static QUEUES: Source<Queue> = Source::all(Resource::cluster_wide(API_GROUP, "v2", "Queue", "queues"));

pub struct Kai;

impl Backend for Kai {
    fn name(&self) -> &'static str {
        "kai"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "kai-scheduler", opt_in: true }
    }

    fn group_key(&self) -> Option<Key> {
        Some(GROUP_NAME)
    }

    /// A name that the pod-grouper gave to a stored pod is nobody's choice: that pod missed podsmith.
    fn group_of<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        let is_automatic =
            |name: &str| name.starts_with("pg-") && !pod.uid().is_empty() && pod.get(&SKIP_GROUPER).is_none();
        pod.get(&GROUP_NAME).filter(|name| !is_automatic(name))
    }

    fn join(&self, group: &str, patch: &mut Patch) {
        patch.set_key(&GROUP_NAME, group);
        patch.set_key(&SKIP_GROUPER, "true");
    }

    fn membership_keys(&self) -> Vec<Key> {
        vec![GROUP_NAME, SKIP_GROUPER]
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        &[&Self]
    }

    fn queues(&self) -> Option<Queues> {
        Some(Queues {
            key: Key::label("kai.scheduler/queue", Reach::Owner),
            is_name: names::is_dns_subdomain,
            source: Some(&QUEUES),
            default: Some("default-queue"),
        })
    }
}

impl GroupApi for Kai {
    fn source(&self) -> &'static Source<Group> {
        &GROUPS
    }

    fn render(&self, spec: &GroupSpec) -> Value {
        json!({
            "minMember": spec.minimum,
            "queue": spec.settings.queue,
            "priorityClassName": spec.settings.priority_class,
            // KAI evicts a group that stays below its minimum for this long, as after a scale-down while podsmith is
            // down. A negative period turns that off.
            "stalenessGracePeriod": "-1s",
        })
    }

    fn minimum(&self, group: &Group) -> u32 {
        group.count_at("/minMember")
    }

    /// Versions without `stalenessGracePeriod` would evict the running pods if the new ones did not fit.
    fn resizing(&self) -> Resizing {
        Resizing::ShrinkOnly
    }
}
