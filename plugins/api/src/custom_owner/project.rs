//! The projects whose conventions podsmith knows.

/// Whose conventions a kind follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Project {
    /// JobSet.
    JobSet,
    /// LeaderWorkerSet.
    LeaderWorkerSet,
    /// Kubeflow's training and MPI operators.
    Kubeflow,
    /// Any other. podsmith finds its pod templates, but cannot count its pods.
    Other,
}

/// The labels that other projects put on their pods.
#[expect(missing_docs, reason = "the projects' own names")]
pub mod labels {
    pub const JOB_SET_NAME: &str = "jobset.sigs.k8s.io/jobset-name";
    pub const JOB_SET_UID: &str = "jobset.sigs.k8s.io/jobset-uid";
    pub const JOB_SET_ROLE: &str = "jobset.sigs.k8s.io/replicatedjob-name";
    pub const JOB_SET_JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";
    pub const JOB_SET_RESTARTS: &str = "jobset.sigs.k8s.io/restart-attempt";
    pub const LWS_NAME: &str = "leaderworkerset.sigs.k8s.io/name";
    pub const LWS_GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
    pub const LWS_WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
    pub const LWS_REVISION: &str = "leaderworkerset.sigs.k8s.io/template-revision-hash";
    pub const KUBEFLOW_JOB_NAME: &str = "training.kubeflow.org/job-name";
    pub const KUBEFLOW_OPERATOR: &str = "training.kubeflow.org/operator-name";
    pub const KUBEFLOW_JOB_ROLE: &str = "training.kubeflow.org/job-role";
    pub const KUBEFLOW_REPLICA_TYPE: &str = "training.kubeflow.org/replica-type";
    pub const KUBEFLOW_REPLICA_INDEX: &str = "training.kubeflow.org/replica-index";
}
