//! Gang-schedules the pods of ordinary workloads.
//!
//! Admission tells each pod the name of its group, and gates the pod unless that group is known to be right. The
//! controller writes the group and removes the gates. It keeps the minimum at what the user asked for, but never above
//! the pods that can exist before any of them is scheduled.

mod admission;
mod backend;
mod config;
mod controller;
mod gang;
mod intent;
mod keys;
mod member;
mod metadata;
mod priority;
mod size;

use podsmith_api::cluster::limit_ranges::LIMIT_RANGES;
use podsmith_api::cluster::sources::RUNTIME_CLASSES;
use podsmith_api::resources::{EVENT, POD};
use podsmith_api::{
    Definition, Environment, Interest, Key, Plugin, Pod, PodRequest, Refusal, Reply, Result, Trigger, WorkloadRequest,
};

use backend::Resizing;
pub use config::Config;
pub use controller::Reconciler;

/// The plugin.
pub struct PodGroups {
    schedulers: config::Schedulers,
}

impl Definition for PodGroups {
    const NAME: &'static str = "pod-group";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Config;

    fn new(config: Config, _: &Environment) -> Result<Self, Refusal> {
        Ok(Self { schedulers: config.resolve()? })
    }
}

impl Plugin for PodGroups {
    fn interest(&self) -> Interest {
        let mut interest = Interest::default()
            .keys(keys::USER_KEYS)
            .keys(keys::MARKS)
            .gate(keys::GATE, keys::AWAITS_GROUP)
            .watch(&member::MEMBERS)
            .watch(&priority::PRIORITY_CLASSES)
            .watch(&LIMIT_RANGES)
            .watch(&RUNTIME_CLASSES)
            .rbac_rule(POD, &["patch"])
            .rbac_rule(EVENT, &["create", "get", "patch"]);
        for scheduler in self.schedulers.iter() {
            if !scheduler.opt_in {
                interest = interest.trigger(Trigger::Scheduler(scheduler.name.clone()));
            }
            for api in scheduler.backend.group_apis() {
                if interest.watches.iter().any(|watch| watch.source == api.source().erased()) {
                    continue;
                }
                interest = interest.watch(api.source()).rbac_rule(api.resource(), &["create", "patch", "delete"]);
                if let Some(queues) = scheduler.backend.queues().and_then(|queues| queues.source) {
                    interest = interest.rbac_rule(queues.erased().resource, &["get"]);
                }
                if api.resizing() == Resizing::Never {
                    interest = interest.subresource_rbac_rule(POD, "eviction", &["create"]);
                }
            }
        }
        interest
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::mutate_pod(&self.schedulers, request, reply)
    }

    /// Nothing will create the pod's group. A name that the user chose stays, since a selector may have it.
    fn released_with_gate(&self, pod: Pod<'_>) -> Vec<Key> {
        let is_ours = |name| [keys::GANG, keys::WAVE].iter().any(|key| pod.get(key) == Some(name));
        let joined = backend::ALL.iter().filter(|backend| backend.group_of(pod).is_some_and(is_ours));
        let keys: Vec<_> = joined.flat_map(|backend| backend.membership_keys()).collect();
        if keys.is_empty() { keys } else { [keys, keys::MARKS.to_vec()].concat() }
    }

    fn check_workload(&self, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::check_workload(&self.schedulers, request, reply)
    }

    fn gang(&self, request: &PodRequest<'_>) -> Result<Option<String>> {
        admission::gang_id(&self.schedulers, request)
    }
}
