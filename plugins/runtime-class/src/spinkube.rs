//! SpinKube's `SpinAppExecutor`, read as an executor.

use std::sync::Arc;

use podsmith_api::{Cached, Object, PodRequest, Resource, Result, Source, names};
use serde_json::Value;

use crate::containers::{ContainerSettings, SPIN_LISTEN_ADDRESS, SPIN_LISTEN_VARIABLE, SPIN_SHIM_COMMAND, Variable};
use crate::executor::Executor;
use crate::split::Split;

const KIND: Resource = Resource::namespaced("core.spinkube.dev", "v1alpha1", "SpinAppExecutor", "spinappexecutors");
/// The Secret in which SpinKube's operator keeps its own CA bundle.
const DEFAULT_CA_SECRET: &str = "spin-ca";

pub(crate) const INVALID_SPEC_FIX: &str =
    "set exactly one of runtimeClassName and spinImage in its spec.deploymentConfig";

pub(crate) static EXECUTORS: Source<SpinAppExecutor> = Source::all(KIND);

pub(crate) struct SpinAppExecutor {
    pub name: String,
    /// `None` if `createDeployment` is false. The CRD accepts invalid specs; the error says what is wrong with one.
    pub executor: Result<Option<Arc<Executor>>, &'static str>,
}

/// Finds a SpinAppExecutor by name in the request's namespace, if the CRD is installed.
pub(crate) fn find(name: &str, request: &PodRequest<'_>) -> Result<Option<Arc<SpinAppExecutor>>> {
    let context = request.context;
    if !names::is_dns_subdomain(name) || !context.cluster.serves(KIND)? {
        return Ok(None);
    }
    match context.cluster.get(&EXECUTORS, context.namespace, name)? {
        // A cached miss may be stale if the executor was applied together with the workload, so read it live. A real
        // pod needs no live read, because its owner retries.
        None if request.preview.is_some() => context.cluster.fresh(&EXECUTORS, context.namespace, name),
        found => Ok(found),
    }
}

impl Cached for SpinAppExecutor {
    fn read(json: Value) -> Option<Self> {
        let name = Object::new(&json).name().to_owned();
        let spec = &json["spec"];
        let executor = if spec["createDeployment"] == true {
            executor(&name, &spec["deploymentConfig"]).map(|executor| Some(Arc::new(executor)))
        } else {
            Ok(None)
        };
        Some(Self { name, executor })
    }
}

fn executor(name: &str, config: &Value) -> Result<Executor, &'static str> {
    let non_empty = |field: &str| config[field].as_str().filter(|non_empty| !non_empty.is_empty());
    let default_ca = (config["installDefaultCACerts"] == true).then_some(DEFAULT_CA_SECRET);
    let mut container_settings = ContainerSettings {
        env: vec![Variable::new(SPIN_LISTEN_VARIABLE, SPIN_LISTEN_ADDRESS)],
        ca_secret: non_empty("caCertSecret").or(default_ca).map(str::to_owned),
        ..ContainerSettings::default()
    };
    container_settings.env.extend(Variable::otel(&config["otel"]));
    let classes = match (non_empty("runtimeClassName"), non_empty("spinImage")) {
        (Some(class), None) if names::is_dns_subdomain(class) => {
            container_settings.command = vec![SPIN_SHIM_COMMAND.to_owned()];
            Split::single(class)
        }
        (None, Some(image)) => {
            container_settings.spin_image = Some(image.to_owned());
            Split::default()
        }
        (Some(_), None) => return Err("has a runtimeClassName that no RuntimeClass can have"),
        (Some(_), Some(_)) => return Err("has both a runtime class and a Spin image"),
        (None, None) => return Err("has neither a runtime class nor a Spin image"),
    };
    Ok(Executor { name: name.to_owned(), classes, container_settings, ..Executor::default() })
}
