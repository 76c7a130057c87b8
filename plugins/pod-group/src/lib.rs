//! Gang-schedules the pods of ordinary workloads.
//!
//! Admission only tells each pod the name of its group. The controller makes the group, and keeps its minimum at what
//! the user asked for, but never above the pods that can exist before any of them is scheduled.

mod admission;
mod backend;
mod cache;
mod config;
mod controller;
mod gang;
mod intent;
mod keys;
mod size;

use podsmith_api::cluster::sources::RUNTIME_CLASSES;
use podsmith_api::resources::{EVENT, POD};
use podsmith_api::{
    Definition, Environment, Interest, Plugin, PodRequest, Refusal, Reply, Result, Trigger, WorkloadRequest,
};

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
            .keys(keys::ALL)
            .watch(&cache::MEMBERS)
            .watch(&RUNTIME_CLASSES)
            .rbac_rule(POD, &["patch"])
            .rbac_rule(EVENT, &["create", "get", "patch"]);
        for scheduler in self.schedulers.iter() {
            if !scheduler.opt_in {
                interest = interest.trigger(Trigger::Scheduler(scheduler.name.clone()));
            }
            let groups = scheduler.backend.groups();
            if interest.watches.iter().any(|watch| watch.source == groups.erased()) {
                continue;
            }
            interest = interest.watch(groups).rbac_rule(groups.erased().resource, &["create", "patch", "delete"]);
            if let Some(queues) = scheduler.backend.queues() {
                interest = interest.rbac_rule(queues.source.erased().resource, &["get"]);
            }
        }
        interest
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::mutate_pod(&self.schedulers, request, reply)
    }

    fn check_workload(&self, request: &WorkloadRequest<'_>, reply: &mut Reply) -> Result<()> {
        admission::check_workload(&self.schedulers, request, reply)
    }

    fn gang(&self, request: &PodRequest<'_>) -> Result<Option<String>> {
        admission::gang_id(&self.schedulers, request)
    }
}
