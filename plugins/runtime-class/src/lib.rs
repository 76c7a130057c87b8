//! Picks a pod's runtime class from a named executor.
//!
//! `selection` finds the executor, in the `config` or as a SpinKube object (`spinkube`). `mutation` applies it: `split`
//! picks one of its classes, `scheduling` checks that the pod can run with that class, and `containers` adds the
//! executor's container settings. `validation` makes the API server check the class too, where an executor is enforced.

mod config;
mod containers;
mod executor;
mod mutation;
mod scheduling;
mod selection;
mod spinkube;
mod split;
mod validation;

use podsmith_api::cluster::sources::{NAMESPACES, RUNTIME_CLASSES};
use podsmith_api::keys::CONTAINERS;
use podsmith_api::{Definition, Environment, Interest, Key, Plugin, PodRequest, Reach, Refusal, Reply, Result};

pub use config::Config;
use selection::Executors;

/// The label that names an executor, on a pod, a workload or a namespace.
const EXECUTOR: Key = Key::label("podsmith.dev/executor", Reach::Copied);
/// The label that shows a pod's class, so that users can select pods by class. Authors can write it, so it is never
/// trusted.
const CLASS: Key = Key::label("podsmith.dev/runtime-class", Reach::Mark);

/// The `runtime-class` plugin.
pub struct RuntimeClass {
    executors: Executors,
}

impl Definition for RuntimeClass {
    const NAME: &'static str = "runtime-class";
    const ENABLED_BY_DEFAULT: bool = true;
    type Config = Config;

    fn new(config: Config, _: &Environment) -> Result<Self, Refusal> {
        Ok(Self { executors: Executors::new(config.into_executors()?) })
    }
}

impl Plugin for RuntimeClass {
    fn interest(&self) -> Interest {
        let interest = Interest::default()
            .keys([EXECUTOR, CLASS, CONTAINERS])
            .watch(&NAMESPACES)
            .watch(&RUNTIME_CLASSES)
            .watch(&spinkube::EXECUTORS)
            .rbac_rule(scheduling::NODE, &["get"]);
        let interest = self.executors.namespaces().fold(interest, Interest::namespaces);
        let validations = self.executors.enforced().map(|(executor, at)| validation::allowed_classes(executor, at));
        validations.fold(interest, Interest::validate)
    }

    fn mutate_pod(&self, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
        match self.executors.choose(request, reply)? {
            Some(executor) => mutation::apply(&executor, request, reply),
            None => Ok(()),
        }
    }

    fn is_outdated(&self, request: &PodRequest<'_>) -> Result<bool> {
        let (pod, context) = (request.pod, request.context);
        let class = pod.spec()["runtimeClassName"].as_str().filter(|_| pod.get(&CLASS).is_some());
        let Some(class) = class else { return Ok(false) };
        let is_still_allowed = self.executors.choose(request, &mut Reply::default())?.is_some_and(|executor| {
            let mut classes = executor.classes.candidates().chain(executor.allow.iter().map(String::as_str));
            executor.classes.listed().next().is_none() || classes.any(|candidate| candidate == class)
        });
        if is_still_allowed {
            return Ok(false);
        }
        // The pod does not show who set its class. podsmith did if the owner's template has none.
        let owner = context.cluster.workload_owner(context.namespace, pod)?;
        Ok(owner.is_some_and(|owner| owner.direct().template().spec()["runtimeClassName"].is_null()))
    }
}
