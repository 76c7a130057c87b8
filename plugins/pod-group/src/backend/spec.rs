//! A group, in terms that all schedulers share.

use std::collections::BTreeMap;

use podsmith_api::{LabelSelector, Pod, Requests, decode};
use serde_json::Value;

pub type Annotations = BTreeMap<String, String>;

/// What a group should be.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct GroupSpec {
    pub minimum: u32,
    /// The least that the pods of the minimum request together.
    pub resources: Requests,
    /// Whether its pods may preempt those of some other priority.
    pub can_preempt: bool,
    pub settings: Settings,
}

/// What passes through to a group, where the backend has it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub queue: Option<String>,
    pub priority_class: Option<String>,
    pub timeout: Option<u32>,
    pub annotations: Annotations,
}

impl Settings {
    /// These settings, with the other's where these have none.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            queue: self.queue.or(other.queue),
            priority_class: self.priority_class.or(other.priority_class),
            timeout: self.timeout.or(other.timeout),
            annotations: other.annotations.into_iter().chain(self.annotations).collect(),
        }
    }
}

/// What decides where a pod fits.
#[derive(Debug, PartialEq, Eq)]
pub struct PodShape {
    pub requests: Requests,
    /// The placement fields of the pod's spec, as JSON text, which takes a tenth of the memory.
    placement: Box<str>,
}

impl PodShape {
    pub fn new(pod: Pod<'_>, requests: Requests) -> Self {
        let fields = ["affinity", "nodeSelector", "tolerations", "topologySpreadConstraints"].into_iter();
        let mut placement: Value = fields.filter_map(|field| Some((field, pod.spec().get(field)?.clone()))).collect();
        // A placeholder lacks the pod's labels, so it could never satisfy an affinity to the pod's own siblings.
        let required = "/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution";
        if let Some(terms) = placement.pointer_mut(required).and_then(Value::as_array_mut) {
            let selects_pod = |selector: LabelSelector| selector.matches(|key| pod.label(key));
            terms.retain(|term| !decode(&term["labelSelector"]).is_ok_and(selects_pod));
        }
        Self { requests, placement: placement.to_string().into() }
    }

    /// A map of the placement fields that the pod has.
    pub fn placement(&self) -> Value {
        serde_json::from_str(&self.placement).unwrap_or_default()
    }
}
