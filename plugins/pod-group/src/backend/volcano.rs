//! Volcano.

use podsmith_api::{Key, Reach, Resource, Source};
use serde_json::{Value, json};

use super::{Backend, Passed, Queue, Queues, Spec};
use crate::cache::{Group, MADE_BY_PODSMITH};

const API_GROUP: &str = "scheduling.volcano.sh";
const TOPOLOGY_MODE: &str = "volcano.sh/network-topology-mode";
const TOPOLOGY_TIER: &str = "volcano.sh/network-topology-highest-tier";

static GROUPS: Source<Group> =
    Source::labelled(Resource::namespaced(API_GROUP, "v1beta1", "PodGroup", "podgroups"), MADE_BY_PODSMITH);
static QUEUES: Source<Queue> = Source::all(Resource::cluster_wide(API_GROUP, "v1beta1", "Queue", "queues"));

pub struct Volcano;

impl Backend for Volcano {
    fn name(&self) -> &'static str {
        "volcano"
    }

    fn groups(&self) -> &'static Source<Group> {
        &GROUPS
    }

    fn group_key(&self) -> Key {
        // The look-alike under scheduling.volcano.sh/ joins no group.
        Key::annotation("scheduling.k8s.io/group-name", Reach::Owner)
    }

    fn spec(&self, spec: &Spec) -> Value {
        json!({
            "minMember": spec.minimum,
            "minResources": spec.resources.to_json(),
            "queue": spec.settings.queue,
            "priorityClassName": spec.settings.priority_class,
            "networkTopology": topology(&spec.settings.annotations),
        })
    }

    fn size_key(&self) -> Option<Key> {
        Some(Key::annotation("scheduling.volcano.sh/group-min-member", Reach::Owner))
    }

    fn queues(&self) -> Option<Queues> {
        let key = Key::annotation("scheduling.volcano.sh/queue-name", Reach::Owner);
        Some(Queues { source: &QUEUES, key, default: "default" })
    }

    fn passed_annotations(&self) -> &'static [&'static str] {
        &[
            "volcano.sh/cooldown-time",
            "volcano.sh/jdb-max-unavailable",
            "volcano.sh/jdb-min-available",
            "volcano.sh/preemptable",
            "volcano.sh/revocable-zone",
            TOPOLOGY_MODE,
            TOPOLOGY_TIER,
        ]
    }

    fn counts_succeeded(&self) -> bool {
        true
    }
}

/// As in Volcano's own controller, any mode but soft is hard, and a tier that is not a number is left out.
fn topology(annotations: &Passed) -> Value {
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
