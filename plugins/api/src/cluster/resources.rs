//! Kubernetes' own kinds.
#![expect(missing_docs, reason = "Kubernetes' names")]

use super::Resource;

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
pub const STORAGE_CLASS: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "StorageClass", "storageclasses");
pub const MUTATING_WEBHOOK_CONFIGURATION: Resource = Resource::cluster_wide(
    "admissionregistration.k8s.io",
    "v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
);
