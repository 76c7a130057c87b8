//! Gives a new pod the keys that its workload states and its template lacks, as when the workload predates podsmith.

use podsmith_api::{Patch, Pod, Preview, RequestContext, Result};

use super::keys::{KnownKeys, is_copied};

/// The keys to set on a pod.
#[derive(Default)]
pub(super) struct Inherited {
    /// The keys of plugins that enforce.
    pub enforced: Patch,
    /// The keys that only plugins in audit mode read. Those plugins see them, but they are not in the patch.
    pub audited: Patch,
}

impl Inherited {
    pub fn of(
        keys: &KnownKeys,
        pod: Pod<'_>,
        preview: Option<Preview<'_>>,
        context: RequestContext<'_>,
    ) -> Result<Self> {
        let mut inherited = Self::default();
        let owner = match preview {
            Some(preview) => Some(preview.owner.clone()),
            None if context.cluster.has_cached_owner(context.namespace, pod) => {
                context.cluster.workload_owner(context.namespace, pod)?
            }
            None => None,
        };
        let Some(owner) = owner else { return Ok(inherited) };
        for known in keys.iter().filter(|known| known.enabled && is_copied(&known.key, owner.direct())) {
            if pod.get(&known.key).is_none()
                && let Some(value) = owner.inherited(&known.key)
            {
                let patch = if known.enforced { &mut inherited.enforced } else { &mut inherited.audited };
                patch.set_key(&known.key, value);
            }
        }
        Ok(inherited)
    }
}
