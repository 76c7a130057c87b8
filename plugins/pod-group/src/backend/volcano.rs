//! Volcano.

use podsmith_api::{Key, Place, Reach, Requests, Resource, Source, names};
use serde_json::{Value, json};

use super::{
    Annotations, Backend, DefaultScheduler, Group, GroupApi, GroupSpec, MADE_BY_PODSMITH, NamedGroups, Queue, Queues,
};
use crate::keys::REQUESTED_QUEUE;
use crate::metadata::Metadata;

const API_GROUP: &str = "scheduling.volcano.sh";
const DEFAULT_QUEUE: &str = "default";
const TOPOLOGY_MODE: &str = "volcano.sh/network-topology-mode";
const TOPOLOGY_TIER: &str = "volcano.sh/network-topology-highest-tier";
/// The annotations that Volcano takes from a pod. It writes others with the same prefix on pods itself.
const POD_ANNOTATIONS: [&str; 7] = [
    "volcano.sh/cooldown-time",
    "volcano.sh/jdb-max-unavailable",
    "volcano.sh/jdb-min-available",
    "volcano.sh/preemptable",
    "volcano.sh/revocable-zone",
    TOPOLOGY_MODE,
    TOPOLOGY_TIER,
];

static GROUPS: Source<Group> =
    Source::labelled(Resource::namespaced(API_GROUP, "v1beta1", "PodGroup", "podgroups"), MADE_BY_PODSMITH);
static QUEUES: Source<Queue> = Source::all(Resource::cluster_wide(API_GROUP, "v1beta1", "Queue", "queues"));

pub struct Volcano;

impl Backend for Volcano {
    fn name(&self) -> &'static str {
        "volcano"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "volcano", opt_in: true }
    }

    fn group_key(&self) -> Option<Key> {
        // The look-alike under scheduling.volcano.sh/ joins no group.
        Some(Key::annotation("scheduling.k8s.io/group-name", Reach::Owner))
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        &[&Self]
    }

    fn named_groups(&self) -> NamedGroups {
        NamedGroups::CreatedOnRequest
    }

    fn size_key(&self) -> Option<Key> {
        Some(Key::annotation("scheduling.volcano.sh/group-min-member", Reach::Owner))
    }

    fn queues(&self) -> Option<Queues> {
        Some(Queues {
            key: Key::annotation("scheduling.volcano.sh/queue-name", Reach::Owner),
            is_name: names::is_dns_subdomain,
            source: Some(&QUEUES),
            default: Some(DEFAULT_QUEUE),
        })
    }

    fn inherited_annotations(&self, metadata: Metadata<'_>) -> Annotations {
        let of_pod = POD_ANNOTATIONS.into_iter().filter_map(|name| Some((name, metadata.pod.annotation(name)?)));
        let of_owners = metadata.sources().flat_map(|object| object.entries(Place::Annotation));
        let mut annotations = Annotations::new();
        for (name, value) in of_pod.chain(of_owners).filter(|(name, _)| name.starts_with("volcano.sh/")) {
            annotations.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        annotations
    }

    fn counts_succeeded(&self) -> bool {
        true
    }
}

impl GroupApi for Volcano {
    fn source(&self) -> &'static Source<Group> {
        &GROUPS
    }

    fn render(&self, spec: &GroupSpec) -> Value {
        json!({
            "minMember": spec.minimum,
            "minResources": spec.resources.to_json(),
            "queue": spec.settings.queue,
            "priorityClassName": spec.settings.priority_class,
            "networkTopology": topology(&spec.settings.annotations),
        })
    }

    fn minimum(&self, group: &Group) -> u32 {
        group.count_at("/minMember")
    }

    fn is_current(&self, field: &str, stored: &Value, wanted: &Value, group: &Group) -> bool {
        match field {
            "minResources" => Requests::from_json(stored) == Requests::from_json(wanted),
            // Volcano's webhook replaces the default queue with the namespace's. Do not change it back.
            "queue" if wanted == DEFAULT_QUEUE && group.annotation(REQUESTED_QUEUE) == Some(DEFAULT_QUEUE) => true,
            _ => stored == wanted,
        }
    }

    fn has_resources(&self) -> bool {
        true
    }

    fn owned_annotations(&self) -> &'static [&'static str] {
        &POD_ANNOTATIONS
    }

    fn duplicate(&self, workload_uid: &str) -> Option<(String, &'static str)> {
        Some((format!("podgroup-{workload_uid}"), "upgrade Volcano to 1.13.1 or later, and then delete it"))
    }
}

/// As in Volcano's own controller, any mode but soft is hard, and a tier that is not a number is left out.
fn topology(annotations: &Annotations) -> Value {
    let (mode, tier) = (annotations.get(TOPOLOGY_MODE), annotations.get(TOPOLOGY_TIER));
    if mode.or(tier).is_none() {
        return Value::Null;
    }
    let is_soft = mode.is_some_and(|mode| mode.eq_ignore_ascii_case("soft"));
    let mut topology = json!({"mode": if is_soft { "soft" } else { "hard" }});
    if let Some(tier) = tier.and_then(|tier| tier.parse::<u16>().ok()) {
        topology["highestTierAllowed"] = tier.into();
    }
    topology
}
