//! Gives a new pod the keys that its workload states and its template lacks, as when the workload predates podsmith.

use std::borrow::Cow;

use podsmith_api::{Patch, Pod, Preview, Reach, RequestContext, Result};

use super::keys::{KnownKey, KnownKeys, is_copied};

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
        let custom_owner = context.cluster.custom_owner_of(context.namespace, pod)?;
        if owner.is_none() && custom_owner.is_none() {
            return Ok(inherited);
        }
        for KnownKey { key, enforced, .. } in keys.iter().filter(|known| known.enabled) {
            let of_workload = || owner.as_ref().filter(|owner| is_copied(key, owner.direct()))?.inherited(key);
            let of_custom_owner =
                || custom_owner.as_ref().filter(|_| key.reach == Reach::Copied)?.get(key).map(Cow::from);
            if let Some(value) = of_workload().or_else(of_custom_owner).filter(|_| pod.get(key).is_none()) {
                if *enforced { &mut inherited.enforced } else { &mut inherited.audited }.set_key(key, value);
            }
        }
        Ok(inherited)
    }
}
