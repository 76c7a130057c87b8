//! The pods that an operator would make, as far as podsmith's plugins can tell them apart.

use serde_json::{Value, json};

use super::project::{Project, labels};
use super::{CustomOwner, Role};
use crate::json::pairs;
use crate::object::{COMPLETION_INDEX, default_requests};
use crate::{Place, Workload, WorkloadKind};

impl CustomOwner {
    /// The pod of a role at `position`, as admission would first see it. Its controller is this object, also where the
    /// operator would put a Job or a StatefulSet in between.
    pub fn unmutated_pod(&self, role: &Role, position: u32) -> Value {
        let (object, resource) = (self.object(), self.resource());
        let name = if object.name().is_empty() { object.generate_name().trim_end_matches('-') } else { object.name() };
        let owner = json!({
            "apiVersion": resource.api_version(), "kind": resource.kind, "name": name, "uid": object.uid(),
            "controller": true,
        });
        let pod_name = [name, &role.name, &position.to_string()].join("-").replace("--", "-");
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": pod_name, "namespace": object.namespace(), "ownerReferences": [owner]},
            "spec": role.template(self).spec(),
        });
        for place in [Place::Label, Place::Annotation] {
            let of_job = role.job(self).into_iter().flat_map(|job| job.entries(place));
            let of_job = of_job.filter(|(key, _)| key.starts_with(crate::keys::PREFIX));
            of_job.for_each(|(key, value)| pod["metadata"][place.map()][key] = value.into());
            for (key, value) in pairs(&role.template(self).json()["metadata"][place.map()]) {
                pod["metadata"][place.map()][key] = value.clone();
            }
        }
        for (label, value) in self.identity(name, role, position) {
            if label == COMPLETION_INDEX {
                pod["metadata"]["annotations"][label] = value.as_str().into();
            }
            pod["metadata"]["labels"][label] = value.into();
        }
        default_requests(&mut pod);
        pod
    }

    /// The labels by which the operator tells its pods apart.
    fn identity(&self, name: &str, role: &Role, position: u32) -> Vec<(&str, String)> {
        let (name, role_name) = (name.to_owned(), role.name.clone());
        let mut identity = match self.kind().project() {
            Project::JobSet => {
                let job =
                    Workload::new(WorkloadKind::Job, role.job(self).map_or(Value::Null, |job| job.json().clone()));
                let completions = job.completions().unwrap_or(job.replicas()).max(1);
                vec![
                    (labels::JOB_SET_NAME, name),
                    (labels::JOB_SET_ROLE, role_name),
                    (labels::JOB_SET_JOB_INDEX, (position / completions).to_string()),
                    (COMPLETION_INDEX, (position % completions).to_string()),
                ]
            }
            Project::LeaderWorkerSet => vec![
                (labels::LWS_NAME, name),
                (labels::LWS_GROUP_INDEX, "0".to_owned()),
                (labels::LWS_WORKER_INDEX, position.saturating_add(u32::from(role.name != "leader")).to_string()),
            ],
            Project::Kubeflow => vec![
                (labels::KUBEFLOW_JOB_NAME, name),
                (labels::KUBEFLOW_REPLICA_TYPE, role_name),
                (labels::KUBEFLOW_REPLICA_INDEX, position.to_string()),
            ],
            Project::Other => Vec::new(),
        };
        identity.extend(self.kind().ordinal_label().map(|label| (label, position.to_string())));
        identity
    }
}
