//! The built-in kinds that make pods from a template.

use std::fmt;

use crate::{Path, Resource, path, resources};

/// Kubernetes' own workload kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "Kubernetes' names")]
pub enum WorkloadKind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
}

impl WorkloadKind {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Deployment, Self::ReplicaSet, Self::StatefulSet, Self::DaemonSet, Self::Job, Self::CronJob];

    /// The kind that an `apiVersion` and a `kind` name.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|candidate| candidate.resource().is(api_version, kind))
    }

    /// Its place in the API.
    pub const fn resource(self) -> Resource {
        match self {
            Self::Deployment => resources::DEPLOYMENT,
            Self::ReplicaSet => resources::REPLICA_SET,
            Self::StatefulSet => resources::STATEFUL_SET,
            Self::DaemonSet => resources::DAEMON_SET,
            Self::Job => resources::JOB,
            Self::CronJob => resources::CRON_JOB,
        }
    }

    /// The kind that makes workloads of this kind: a Deployment makes ReplicaSets, a CronJob makes Jobs.
    pub const fn parent(self) -> Option<Self> {
        match self {
            Self::ReplicaSet => Some(Self::Deployment),
            Self::Job => Some(Self::CronJob),
            _ => None,
        }
    }

    /// The path of its pod template.
    pub fn template_path(self) -> Path {
        match self {
            Self::CronJob => path!["spec", "jobTemplate", "spec", "template"],
            _ => path!["spec", "template"],
        }
    }
}

impl fmt::Display for WorkloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource().kind)
    }
}
