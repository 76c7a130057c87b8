//! Sources that more than one plugin reads.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::text;
use crate::keys::{self, PREFIX};
use crate::{Cached, Object, Place, Source, Workload, WorkloadKind, resources};

const MANAGED: &str = "podsmith.dev/managed=true";

/// Deployments that concern podsmith.
pub static DEPLOYMENTS: Source<Workload> = Source::labelled(resources::DEPLOYMENT, MANAGED).packed();
/// ReplicaSets that concern podsmith.
pub static REPLICA_SETS: Source<Workload> = Source::labelled(resources::REPLICA_SET, MANAGED).packed();
/// StatefulSets that concern podsmith.
pub static STATEFUL_SETS: Source<Workload> = Source::labelled(resources::STATEFUL_SET, MANAGED).packed();
/// Jobs that concern podsmith.
pub static JOBS: Source<Workload> = Source::labelled(resources::JOB, MANAGED).packed();
/// CronJobs that concern podsmith.
pub static CRON_JOBS: Source<Workload> = Source::labelled(resources::CRON_JOB, MANAGED).packed();
/// DaemonSets, which are read when needed and never watched.
pub static DAEMON_SETS: Source<Workload> = Source::all(resources::DAEMON_SET);
/// Every namespace's labels.
pub static NAMESPACES: Source<Namespace> = Source::all(resources::NAMESPACE);
/// Every RuntimeClass.
pub static RUNTIME_CLASSES: Source<RuntimeClass> = Source::all(resources::RUNTIME_CLASS);

/// The sources of workloads, which are always watched.
pub static WORKLOADS: [&Source<Workload>; 5] = [&DEPLOYMENTS, &REPLICA_SETS, &STATEFUL_SETS, &JOBS, &CRON_JOBS];

/// The source of a workload kind. A DaemonSet has none, because its pods work from their own labels.
pub fn workloads(kind: WorkloadKind) -> Option<&'static Source<Workload>> {
    WORKLOADS.into_iter().find(|source| source.erased().resource == kind.resource())
}

/// For each workload kind, the names of those that have a key of podsmith's, in every namespace.
///
/// A workload that predates podsmith gets the label that [`WORKLOADS`] selects only from the leader, and only once
/// podsmith enforces in its namespace. Its pods carry no podsmith key, so until then a replica needs these caches to
/// know that their owner asks for a plugin.
pub static KEYED_WORKLOADS: [Source<Keyed>; 6] = [
    Source::all(resources::DEPLOYMENT),
    Source::all(resources::REPLICA_SET),
    Source::all(resources::STATEFUL_SET),
    Source::all(resources::DAEMON_SET),
    Source::all(resources::JOB),
    Source::all(resources::CRON_JOB),
];

/// The source in [`KEYED_WORKLOADS`] for a kind.
pub fn keyed_workloads(kind: WorkloadKind) -> Option<&'static Source<Keyed>> {
    KEYED_WORKLOADS.iter().find(|source| source.erased().resource == kind.resource())
}

/// A workload that has a key of podsmith's outside its pod template. Nothing but its name is kept.
#[derive(Debug)]
pub struct Keyed;

impl Cached for Keyed {
    fn read(json: Value) -> Option<Self> {
        let parts = [Object::new(&json), Object::new(&json["spec"]["jobTemplate"])];
        let entries = parts.into_iter().flat_map(|it| it.entries(Place::Label).chain(it.entries(Place::Annotation)));
        entries.map(|(name, _)| name).any(|name| name.starts_with(PREFIX) && name != keys::MANAGED.name).then_some(Self)
    }
}

/// A namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Namespace {
    /// Its name.
    pub name: String,
    /// Its labels, `kubernetes.io/metadata.name` among them.
    pub labels: BTreeMap<String, String>,
    /// Whether it is being deleted.
    pub is_deleting: bool,
}

impl Namespace {
    /// A namespace that has only the label that Kubernetes gives every one.
    pub fn unlabelled(name: &str) -> Self {
        let labels = BTreeMap::from([("kubernetes.io/metadata.name".to_owned(), name.to_owned())]);
        Self { name: name.to_owned(), labels, is_deleting: false }
    }

    /// The value of a label.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }
}

impl Cached for Namespace {
    fn read(json: Value) -> Option<Self> {
        let object = Object::new(&json);
        let mut namespace = Self { is_deleting: object.is_deleting(), ..Self::unlabelled(object.name()) };
        namespace.labels.extend(object.entries(Place::Label).map(|(name, value)| (name.into(), value.into())));
        Some(namespace)
    }
}

/// A RuntimeClass.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RuntimeClass {
    /// Its name.
    pub name: String,
    /// The container runtime's handler.
    pub handler: String,
    /// `overhead.podFixed`: quantities by resource name, or `null`.
    pub overhead: Value,
    /// `scheduling`, with `nodeSelector` and `tolerations`, or `null`.
    pub scheduling: Value,
}

impl Cached for RuntimeClass {
    fn read(json: Value) -> Option<Self> {
        Some(Self {
            name: Object::new(&json).name().to_owned(),
            handler: text(&json["handler"]).to_owned(),
            overhead: json["overhead"]["podFixed"].clone(),
            scheduling: json["scheduling"].clone(),
        })
    }
}
