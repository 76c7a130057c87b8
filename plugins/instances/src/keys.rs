//! The plugin's labels and annotations.

use podsmith_api::{Key, Reach};

/// The list of instance templates.
pub const INSTANCES: Key = Key::annotation("podsmith.dev/instances", Reach::Owner);
/// `auto`, or `manual` to leave running pods alone.
pub const UPDATE: Key = Key::annotation("podsmith.dev/instances-update", Reach::Mark);
/// Whether a workload's pods match its list.
pub const STATUS: Key = Key::annotation("podsmith.dev/instances-status", Reach::Mark);
/// The digest of the list to which an edit, or `podsmith sync`, has asked for running pods to be brought.
pub const REQUESTED: Key = Key::annotation("podsmith.dev/instances-requested", Reach::Mark);
/// On a workload without ordinals: the digest of the list that its pods last matched.
pub const APPLIED: Key = Key::annotation("podsmith.dev/instances-applied", Reach::Mark);
/// The template that a pod has.
pub const TEMPLATE: Key = Key::label("podsmith.dev/instance-template", Reach::Mark);
/// What a pod was given. See [`Record`](crate::record::Record).
pub const RECORD: Key = Key::annotation("podsmith.dev/instance-record", Reach::Mark);
/// `container=count`: how often each container had started when its image was last changed in place.
pub const RESTARTS: Key = Key::annotation("podsmith.dev/instance-restarts", Reach::Mark);

/// What podsmith writes on pods.
pub const POD_MARKS: [Key; 3] = [TEMPLATE, RECORD, RESTARTS];
/// What podsmith writes on workloads.
pub const WORKLOAD_MARKS: [Key; 3] = [STATUS, REQUESTED, APPLIED];
pub const ALL: [Key; 8] = [INSTANCES, UPDATE, STATUS, REQUESTED, APPLIED, TEMPLATE, RECORD, RESTARTS];

/// A ReplicaSet removes its cheapest pods first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// The name of the ControllerRevision that a StatefulSet's pod was made from.
pub const REVISION: &str = "controller-revision-hash";
pub const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
