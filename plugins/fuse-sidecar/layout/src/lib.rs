//! What the webhook, the node plugin and the sidecar agree on: a pod's volumes, and the paths in its sidecar.
//!
//! A pod outlives upgrades of the webhook and the node plugin, so later releases have to accept all of this.

mod role;
mod view;

pub use role::Role;
pub use view::{Segment, VARIABLE_PREFIX, View};

/// The CSI driver's name.
pub const DRIVER: &str = "fuse.podsmith.dev";

/// The directory for everything that podsmith mounts into a sidecar, except `fusermount` and `/etc/passwd`.
pub const ROOT: &str = "/podsmith-fuse";
/// The helper, a static program that runs in any image.
pub const HELPER: &str = "/podsmith-fuse/helper";
/// The Secret's listed files, as the kubelet provides them.
pub const SECRET_SOURCE: &str = "/podsmith-fuse/secret";
/// The control volume, which is read-only and holds [`SOCKET`], [`MOUNT`] and [`TMP`].
pub const CONTROL: &str = "/podsmith-fuse/control";

/// In the control volume: where the node plugin listens.
pub const SOCKET: &str = "socket";
/// In the control volume: where the daemon's file system is mounted.
pub const MOUNT: &str = "mount";
/// In the control volume: a small writable folder, which the node plugin never reads.
pub const TMP: &str = "tmp";

/// [`MOUNT`], as the sidecar sees it.
pub const MOUNT_PATH: &str = "/podsmith-fuse/control/mount";
/// The daemon's own copy of the Secret's files, in [`TMP`].
pub const SECRET_PATH: &str = "/podsmith-fuse/control/tmp/secret";
/// The number under which a daemon inherits its open `/dev/fuse`, if its profile asks for that.
pub const DESCRIPTOR: i32 = 100;
