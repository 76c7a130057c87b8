//! What `podsmith sync` would do to a workload's running pods.

/// What a controller would do to bring one workload up to date.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SyncPlan {
    /// In the order in which they would be made.
    pub updates: Vec<PodUpdate>,
    /// Whether the controller is still updating the workload, which includes waiting for the last pod that it
    /// restarted.
    pub is_underway: bool,
}

/// One step for a running pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PodUpdate {
    /// The pod's name.
    pub pod: String,
    /// What sort of step it is.
    pub kind: UpdateKind,
    /// The step in the imperative, such as `evict pod db-0, to change nodeSelector`. For a hold, its reason.
    pub description: String,
}

/// What a step does to a pod.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UpdateKind {
    /// It is changed, resized or restarted where it is.
    InPlace,
    /// It is evicted, and its owner makes it again.
    Evict,
    /// One of its PersistentVolumeClaims is created, grown or changed.
    Claim,
    /// It stays out of date, because of something that only its user can change.
    Hold,
}

impl PodUpdate {
    /// From its three parts.
    pub fn new(pod: &str, kind: UpdateKind, description: String) -> Self {
        Self { pod: pod.to_owned(), kind, description }
    }

    /// A pod that stays as it is, and why.
    pub fn hold(pod: &str, reason: impl std::fmt::Display) -> Self {
        Self::new(pod, UpdateKind::Hold, reason.to_string())
    }
}

impl std::fmt::Display for PodUpdate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind {
            UpdateKind::Hold => write!(f, "leave pod {}: {}", self.pod, self.description),
            _ => f.write_str(&self.description),
        }
    }
}
