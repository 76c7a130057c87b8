//! SpinKube's `SpinAppExecutor`, read as an executor.

use std::sync::Arc;

use podsmith_api::{Cached, Object, PodRequest, Resource, Result, Source, names};
use serde_json::Value;

use crate::containers::{Equipment, SPIN_LISTEN_ADDRESS, SPIN_LISTEN_VARIABLE, SPIN_SHIM_COMMAND, Variable};
use crate::executor::Executor;
use crate::split::Split;

const KIND: Resource = Resource::namespaced("core.spinkube.dev", "v1alpha1", "SpinAppExecutor", "spinappexecutors");
/// The Secret in which SpinKube's operator keeps its own CA bundle.
const DEFAULT_CA_SECRET: &str = "spin-ca";

pub(crate) const REPAIR: &str = "set exactly one of runtimeClassName and spinImage in its spec.deploymentConfig";

pub(crate) static EXECUTORS: Source<SpinAppExecutor> = Source::all(KIND);

pub(crate) struct SpinAppExecutor {
    pub name: String,
    /// `None` when something else runs the app. The CRD admits specs that mean nothing; the error says how.
    pub executor: Result<Option<Arc<Executor>>, &'static str>,
}

/// The one of this name in the request's namespace, if the CRD is installed.
pub(crate) fn find(name: &str, request: &PodRequest<'_>) -> Result<Option<Arc<SpinAppExecutor>>> {
    let context = request.context;
    if !names::is_dns_subdomain(name) || !context.cluster.serves(KIND)? {
        return Ok(None);
    }
    match context.cluster.get(&EXECUTORS, context.namespace, name)? {
        // Its absence is remembered, but it may have been applied with the workload. A pod's owner tries again.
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
    let text = |field: &str| config[field].as_str().filter(|text| !text.is_empty());
    let default_ca = (config["installDefaultCACerts"] == true).then_some(DEFAULT_CA_SECRET);
    let mut equipment = Equipment {
        env: vec![Variable::new(SPIN_LISTEN_VARIABLE, SPIN_LISTEN_ADDRESS)],
        ca_secret: text("caCertSecret").or(default_ca).map(str::to_owned),
        ..Equipment::default()
    };
    equipment.env.extend(Variable::otel(&config["otel"]));
    let classes = match (text("runtimeClassName"), text("spinImage")) {
        (Some(class), None) if names::is_dns_subdomain(class) => {
            equipment.command = vec![SPIN_SHIM_COMMAND.to_owned()];
            Split::single(class)
        }
        (None, Some(image)) => {
            equipment.spin_image = Some(image.to_owned());
            Split::default()
        }
        (Some(_), None) => return Err("has a runtimeClassName that no RuntimeClass can have"),
        (Some(_), Some(_)) => return Err("has both a runtime class and a Spin image"),
        (None, None) => return Err("has neither a runtime class nor a Spin image"),
    };
    Ok(Executor { name: name.to_owned(), classes, equipment, ..Executor::default() })
}
