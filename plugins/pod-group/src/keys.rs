//! The plugin's own labels and annotations. A scheduler's keys are in its backend.

use podsmith_api::{Key, Reach};

/// Joins workloads and bare pods in one gang.
pub const POD_GROUP: Key = Key::label("podsmith.dev/pod-group", Reach::Copied);
/// `all`, a number or a percentage.
pub const MIN_MEMBERS: Key = Key::annotation("podsmith.dev/min-members", Reach::Owner);
/// The queue, for a scheduler that has queues.
pub const QUEUE: Key = Key::annotation("podsmith.dev/queue", Reach::Owner);
/// How long placed members wait for the rest, for a scheduler that has a timeout.
pub const TIMEOUT: Key = Key::annotation("podsmith.dev/schedule-timeout-seconds", Reach::Owner);
/// The keys that users write.
pub const USER_KEYS: [Key; 4] = [POD_GROUP, MIN_MEMBERS, QUEUE, TIMEOUT];

/// The scheduling gate that holds a pod until its group is right.
pub const GATE: &str = "podsmith.dev/pod-group";
/// On a pod for as long as it has the [`GATE`].
pub const AWAITS_GROUP: Key = Key::label("podsmith.dev/awaits-pod-group", Reach::Mark);
/// On a pod whose group podsmith manages, and on a wave's group: the gang's id. It selects the pods that are watched.
pub const GANG: Key = Key::label("podsmith.dev/gang", Reach::Mark);
/// On a pod whose gang is a custom resource: that object, as `apiVersion/kind/name`.
pub const GANG_OWNER: Key = Key::annotation("podsmith.dev/gang-owner", Reach::Mark);
/// On a pod whose scheduler cannot grow a group: the name of the wave that it is scheduled with.
pub const WAVE: Key = Key::annotation("podsmith.dev/wave", Reach::Mark);
/// The minimum of a pod's [`WAVE`] when the pod joined it.
pub const WAVE_SIZE: Key = Key::annotation("podsmith.dev/wave-size", Reach::Mark);
/// On a workload in a shared gang: `number@revision` of the last edit to its number. The highest revision wins.
pub const NUMBER_EDIT: Key = Key::annotation("podsmith.dev/min-members-edit", Reach::Mark);
/// The keys that podsmith writes on pods and workloads.
pub const MARKS: [Key; 6] = [AWAITS_GROUP, GANG, GANG_OWNER, WAVE, WAVE_SIZE, NUMBER_EDIT];

/// On a group that podsmith made, with the value [`PODSMITH`].
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// See [`MANAGED_BY`].
pub const PODSMITH: &str = "podsmith";
/// On a shared gang's group: the number that its members state.
pub const STATED_MEMBERS: &str = "podsmith.dev/stated-members";
/// On a shared gang's group: how many members have succeeded. The count has to outlast their deletion.
pub const SUCCEEDED_MEMBERS: &str = "podsmith.dev/succeeded-members";
/// Beside [`SUCCEEDED_MEMBERS`]: when the newest member at that count was created. The count does not apply to a later
/// run under the same name, all of whose members are newer.
pub const SUCCEEDED_AS_OF: &str = "podsmith.dev/succeeded-as-of";
/// On a group: the queue that podsmith last asked for.
pub const REQUESTED_QUEUE: &str = "podsmith.dev/requested-queue";
/// On a group: the annotations that podsmith copied from the workload. The scheduler writes others with the same prefix.
pub const INHERITED_ANNOTATIONS: &str = "podsmith.dev/inherited-annotations";
/// On a group: when podsmith last touched it to make the scheduler retry its pods.
pub const WOKEN_AT: &str = "podsmith.dev/woken-at";
