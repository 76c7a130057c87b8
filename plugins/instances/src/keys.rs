//! The plugin's labels and annotations.

use podsmith_api::{Key, Reach};

/// The list of instance templates.
pub const INSTANCES: Key = Key::annotation("podsmith.dev/instances", Reach::Owner);
/// `auto`, or `manual` to leave running pods alone.
pub const UPDATE: Key = Key::annotation("podsmith.dev/instances-update", Reach::Mark);
/// Whether a workload's pods match its list.
pub const STATUS: Key = Key::annotation("podsmith.dev/instances-status", Reach::Mark);
/// The digest of the list that an edit, or `podsmith sync`, has asked to be applied to running pods.
pub const REQUESTED: Key = Key::annotation("podsmith.dev/instances-requested", Reach::Mark);
/// On a workload without ordinals: the digest of the list that its pods last matched.
pub const APPLIED: Key = Key::annotation("podsmith.dev/instances-applied", Reach::Mark);
/// Which templates have pods on their fallback. See [`FallbackState`](crate::fallback_state::FallbackState).
pub const FALLBACK: Key = Key::annotation("podsmith.dev/instances-fallback", Reach::Mark);

/// The template that a pod has.
pub const TEMPLATE: Key = Key::label("podsmith.dev/instance-template", Reach::Mark);
/// What a pod was given. See [`Record`](crate::record::Record).
pub const RECORD: Key = Key::annotation("podsmith.dev/instance-record", Reach::Mark);
/// `container=count`: how often each container had started when its image was last changed in place.
pub const RESTARTS: Key = Key::annotation("podsmith.dev/instance-restarts", Reach::Mark);
/// The pod's position in a percentage split, from which its deletion cost follows.
pub const POSITION: Key = Key::annotation("podsmith.dev/instance-position", Reach::Mark);
/// On a pod that has the [`GATE`], so that the leader can watch those pods alone.
pub const GATED: Key = Key::label("podsmith.dev/awaits-instance", Reach::Mark);
/// On a probe pod: the template for which it tests whether a node has room.
pub const PROBE: Key = Key::label("podsmith.dev/instance-probe", Reach::Mark);

/// What podsmith writes on pods.
pub const WRITTEN_ON_PODS: [Key; 6] = [TEMPLATE, RECORD, RESTARTS, POSITION, GATED, PROBE];
/// What podsmith writes on workloads.
pub const WRITTEN_ON_WORKLOADS: [Key; 4] = [STATUS, REQUESTED, APPLIED, FALLBACK];

pub const ALL: [Key; 12] =
    [INSTANCES, UPDATE, STATUS, REQUESTED, APPLIED, FALLBACK, TEMPLATE, RECORD, RESTARTS, POSITION, GATED, PROBE];

/// The scheduling gate that holds a counted pod until the leader has confirmed its template.
pub const GATE: &str = "podsmith.dev/instances";
/// The pod-group plugin's scheduling gate.
pub const POD_GROUP_GATE: &str = "podsmith.dev/pod-group";

/// A ReplicaSet removes its cheapest pods first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// The name of the ControllerRevision that a StatefulSet's pod was made from.
pub const REVISION: &str = "controller-revision-hash";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
