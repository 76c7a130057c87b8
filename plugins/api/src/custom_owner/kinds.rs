//! The custom kinds that podsmith knows, and how a pod shows which object it belongs to.

use std::sync::{Mutex, PoisonError};

use super::object::CustomObject;
use super::project::{Project, labels};
use crate::{OwnerRef, Pod, Resource, Source};

const KUBEFLOW: &str = "kubeflow.org";
const JOB_SET: Resource = Resource::namespaced("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets");
const LEADER_WORKER_SET: Resource =
    Resource::namespaced("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets");
const MPI_JOB: Resource = Resource::namespaced(KUBEFLOW, "v2beta1", "MPIJob", "mpijobs");

/// None is watched. Each object is read when its pods are created, and remembered for a few seconds.
static BUILT_IN: [Source<CustomObject>; 10] = [
    Source::all(JOB_SET),
    Source::all(LEADER_WORKER_SET),
    Source::all(MPI_JOB),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "JAXJob", "jaxjobs")),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "MPIJob", "mpijobs")),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "PaddleJob", "paddlejobs")),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "PyTorchJob", "pytorchjobs")),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "TFJob", "tfjobs")),
    Source::all(Resource::namespaced(KUBEFLOW, "v1", "XGBoostJob", "xgboostjobs")),
    Source::all(Resource::namespaced("trainer.kubeflow.org", "v1alpha1", "TrainJob", "trainjobs")),
];

/// A custom kind whose objects own pods.
#[derive(Debug, Clone)]
pub struct OwnerKind {
    source: &'static Source<CustomObject>,
    ordinal_label: Option<String>,
}

impl OwnerKind {
    /// JobSet, LeaderWorkerSet and Kubeflow's jobs.
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|source| Self { source, ordinal_label: None })
    }

    /// A kind from the config.
    pub fn new(group: &str, version: &str, kind: &str, plural: &str, ordinal_label: Option<String>) -> Self {
        // A source has to be static. Each distinct one is leaked once, however often the config is reloaded.
        static LEAKED: Mutex<Vec<&Source<CustomObject>>> = Mutex::new(Vec::new());
        let mut leaked = LEAKED.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |source: &&Source<CustomObject>| {
            let known = source.erased().resource;
            [known.group, known.version, known.kind, known.plural] == [group, version, kind, plural]
        };
        let source = leaked.iter().copied().find(is_same).unwrap_or_else(|| {
            let [group, version, kind, plural] = [group, version, kind, plural].map(|text| &*text.to_owned().leak());
            let source = &*Box::leak(Box::new(Source::all(Resource::namespaced(group, version, kind, plural))));
            leaked.push(source);
            source
        });
        Self { source, ordinal_label }
    }

    /// The kind that an `apiVersion` and a `kind` name. Another version of the same kind will do.
    pub fn find<'k>(kinds: &'k [Self], api_version: &str, kind: &str) -> Option<&'k Self> {
        let (group, version) = api_version.split_once('/')?;
        let candidates = kinds.iter().filter(|it| it.resource().kind == kind && it.resource().group == group);
        candidates.min_by_key(|it| it.resource().version != version)
    }

    /// The kind of the object that a pod belongs to, and a reference to it. The uid is empty if the pod does not say.
    pub fn of_pod<'k, 'p>(kinds: &'k [Self], pod: Pod<'p>) -> Option<(&'k Self, OwnerRef<'p>)> {
        let controller = pod.controller()?;
        let by_label = |resource: Resource, name: &str, uid: Option<&'p str>| {
            let name = pod.label(name)?;
            let kind =
                kinds.iter().find(|it| it.resource().kind == resource.kind && it.resource().group == resource.group)?;
            Some((kind, OwnerRef { api_version: "", kind: resource.kind, name, uid: uid.unwrap_or_default() }))
        };
        // These projects make their pods through Jobs and StatefulSets.
        match controller.kind {
            "Job" if pod.label(labels::KUBEFLOW_OPERATOR) == Some("mpi-operator") => {
                by_label(MPI_JOB, labels::KUBEFLOW_JOB_NAME, None)
            }
            "Job" => by_label(JOB_SET, labels::JOB_SET_NAME, pod.label(labels::JOB_SET_UID)),
            "StatefulSet" => by_label(LEADER_WORKER_SET, labels::LWS_NAME, None),
            _ => None,
        }
        .or_else(|| Some((Self::find(kinds, controller.api_version, controller.kind)?, controller)))
    }

    /// Its place in the API.
    pub fn resource(&self) -> Resource {
        self.source.erased().resource
    }

    /// Where its objects are read from.
    pub fn source(&self) -> &'static Source<CustomObject> {
        self.source
    }

    /// The pod label that holds a pod's ordinal, if the config names one.
    pub fn ordinal_label(&self) -> Option<&str> {
        self.ordinal_label.as_deref()
    }

    /// Whether it is one of the [built-in](Self::built_in) kinds, and not from the config.
    pub fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|source| source.erased() == self.source.erased())
    }

    /// Whose conventions it follows.
    pub fn project(&self) -> Project {
        match self.resource() {
            Resource { group, kind, .. } if (group, kind) == (JOB_SET.group, JOB_SET.kind) => Project::JobSet,
            Resource { group, .. } if group == LEADER_WORKER_SET.group => Project::LeaderWorkerSet,
            Resource { group: KUBEFLOW, kind, .. } if kind.ends_with("Job") => Project::Kubeflow,
            _ => Project::Other,
        }
    }
}
