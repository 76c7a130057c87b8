//! API resources, and constants for Kubernetes' own.
#![expect(missing_docs, reason = "Kubernetes' names")]

use std::fmt;

/// A kind, and its place in the API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    /// Such as `v1`.
    pub version: &'static str,
    /// Such as `Pod`.
    pub kind: &'static str,
    /// Such as `pods`.
    pub plural: &'static str,
    /// Whether its objects are in a namespace.
    pub namespaced: bool,
}

impl Resource {
    /// A kind whose objects are in a namespace.
    pub const fn namespaced(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version, kind, plural, namespaced: true }
    }

    /// A kind whose objects are in no namespace.
    pub const fn cluster_wide(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version, kind, plural, namespaced: false }
    }

    /// Such as `v1` or `apps/v1`.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    /// One of its objects, for a message: `Pod shop/web`, `Namespace shop`.
    pub fn describe(&self, namespace: &str, name: &str) -> String {
        format!("{} {namespace}{}{name}", self.kind, if namespace.is_empty() { "" } else { "/" })
    }

    /// Whether an object's `apiVersion` and `kind` name it.
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        kind == self.kind && api_version.split_once('/').unwrap_or(("", api_version)) == (self.group, self.version)
    }
}

/// As RBAC and `kubectl` name it: `pods`, `podgroups.scheduling.x-k8s.io`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(self.plural) } else { write!(f, "{}.{}", self.plural, self.group) }
    }
}

pub const POD: Resource = Resource::namespaced("", "v1", "Pod", "pods");
pub const CLAIM: Resource = Resource::namespaced("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const CONFIG_MAP: Resource = Resource::namespaced("", "v1", "ConfigMap", "configmaps");
pub const SECRET: Resource = Resource::namespaced("", "v1", "Secret", "secrets");
pub const EVENT: Resource = Resource::namespaced("", "v1", "Event", "events");
pub const LIMIT_RANGE: Resource = Resource::namespaced("", "v1", "LimitRange", "limitranges");
pub const NAMESPACE: Resource = Resource::cluster_wide("", "v1", "Namespace", "namespaces");
pub const DEPLOYMENT: Resource = Resource::namespaced("apps", "v1", "Deployment", "deployments");
pub const REPLICA_SET: Resource = Resource::namespaced("apps", "v1", "ReplicaSet", "replicasets");
pub const STATEFUL_SET: Resource = Resource::namespaced("apps", "v1", "StatefulSet", "statefulsets");
pub const DAEMON_SET: Resource = Resource::namespaced("apps", "v1", "DaemonSet", "daemonsets");
pub const JOB: Resource = Resource::namespaced("batch", "v1", "Job", "jobs");
pub const CRON_JOB: Resource = Resource::namespaced("batch", "v1", "CronJob", "cronjobs");
pub const RUNTIME_CLASS: Resource = Resource::cluster_wide("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses");
pub const PRIORITY_CLASS: Resource =
    Resource::cluster_wide("scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses");
pub const STORAGE_CLASS: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "StorageClass", "storageclasses");
pub const MUTATING_WEBHOOK_CONFIGURATION: Resource = Resource::cluster_wide(
    "admissionregistration.k8s.io",
    "v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
);
