//! How many pods a JobSet, a Kubeflow job or one replica of a LeaderWorkerSet will have at once.

use podsmith_api::custom_owner::Role;

use super::PodCounts;

/// What the pods and Jobs of one role show.
#[derive(Debug, Clone, Copy, Default)]
pub struct RoleProgress {
    pub has_pods: bool,
    /// Replaces the role's own count, for pods of an earlier revision.
    pub declared: Option<u32>,
    /// Pods that have succeeded, and the pods of Jobs that have ended.
    pub ended: u32,
    /// Pods that unfinished Jobs no longer need, as in their last wave.
    pub not_needed: u32,
}

impl PodCounts {
    /// A role that starts only after another one runs is left out until its first pod exists.
    pub fn of_roles(roles: &[Role], progress: impl Fn(&Role) -> RoleProgress) -> Self {
        let mut counts = Self::default();
        for role in roles {
            let progress = progress(role);
            if role.starts_later && !progress.has_pods {
                continue;
            }
            let full = progress.declared.or(role.pods).unwrap_or(0);
            let current = full.saturating_sub(progress.ended.max(role.succeeded)).saturating_sub(progress.not_needed);
            counts.full = counts.full.saturating_add(full);
            counts.current = counts.current.saturating_add(current);
        }
        Self { finished: counts.full - counts.current, ..counts }
    }
}
