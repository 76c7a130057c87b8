//! Probe pods, which test whether a node has room for a template before a running pod is moved back to it.
//!
//! A probe has the template's scheduling constraints and requests, and nothing else of the workload. While it is
//! pending, it also makes a cluster autoscaler add a node for the template.

use podsmith_api::json::text;
use podsmith_api::resources::POD;
use podsmith_api::{Cached, Owner, Pod, Requests, Source, Workload, WorkloadKind, names};
use podsmith_control::eviction::{Allowed, evict};
use podsmith_control::{ApiError, Client, Context, Error};
use serde_json::{Value, json};

use crate::keys::PROBE;
use crate::update_request::list_digest;

/// Every probe pod. Indexed by its workload's uid.
pub static PROBES: Source<Probe> = Source::labelled(POD, PROBE.name);

const SCHEDULING_FIELDS: [&str; 7] = [
    "affinity",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
];

pub struct Probe {
    namespace: String,
    pub name: String,
    uid: String,
    pub workload_kind: WorkloadKind,
    pub workload: String,
    workload_uid: String,
    pub is_scheduled: bool,
}

impl Cached for Probe {
    fn read(json: Value) -> Option<Self> {
        let (pod, owner) = (Pod::new(&json), &json["metadata"]["ownerReferences"][0]);
        Some(Self {
            namespace: pod.namespace().into(),
            name: pod.name().into(),
            uid: pod.uid().into(),
            workload_kind: WorkloadKind::of(text(&owner["apiVersion"]), text(&owner["kind"]))?,
            workload: text(&owner["name"]).into(),
            workload_uid: text(&owner["uid"]).into(),
            is_scheduled: !text(&pod.spec()["nodeName"]).is_empty(),
        })
        .filter(|_| !pod.is_deleting() && pod.controller().is_none())
    }

    fn index(&self) -> Vec<String> {
        vec![self.workload_uid.clone()]
    }
}

impl Probe {
    /// By eviction, so that podsmith needs no right to delete pods.
    pub async fn remove(&self, client: &Client) -> Result<Allowed, ApiError> {
        let pod = json!({"metadata": {"namespace": self.namespace, "name": self.name, "uid": self.uid}});
        evict(client, Pod::new(&pod), false).await
    }
}

/// The name changes with the list and the pod template, so that a probe with old constraints is replaced.
pub fn name(top: &Workload, template: &str) -> String {
    let identity = [top.object().uid(), template, &list_digest(top), &top.template().json().to_string()];
    names::derived(&format!("podsmith-probe-{}", top.name()), &identity)
}

/// Creates the probe of a template, which the owner's preview at `position` has.
pub async fn create(owner: &Owner, template: &str, position: u32, image: &str, context: &Context) -> Result<(), Error> {
    let (top, preview) = (owner.top(), context.read(|cluster| cluster.preview(owner, position)).await?);
    let preview = Pod::new(&preview);
    // Limits are set too, because a quota may demand them and an extended resource always does.
    let requests = Requests::of_pod(preview).to_json();
    let mut spec = json!({
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "probe",
            "image": image,
            "args": ["--version"],
            "resources": {"requests": requests, "limits": requests},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    SCHEDULING_FIELDS.iter().for_each(|field| spec[field] = preview.spec()[field].clone());
    let resource = top.kind().resource();
    let metadata = json!({
        "name": name(top, template),
        "labels": {PROBE.name: template},
        // Not as its controller, or the workload would count it.
        "ownerReferences": [{
            "apiVersion": resource.api_version(), "kind": resource.kind, "name": top.name(), "uid": top.object().uid(),
        }],
    });
    let probe = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    match context.client().at(POD, top.namespace()).create(&probe).await {
        Err(error) if !error.is_conflict() => Err(error.into()),
        _ => Ok(()),
    }
}

/// Removes every probe, and returns a line for each.
pub async fn remove_all(context: &Context, dry_run: bool) -> Result<Vec<String>, Error> {
    let mut lines = Vec::new();
    for probe in context.client().at(POD, "").list(PROBE.name, Probe::read).await? {
        let removed = if dry_run { Ok(()) } else { probe.remove(context.client()).await? };
        lines.push(removed.err().unwrap_or_else(|| format!("delete the probe pod {}/{}", probe.namespace, probe.name)));
    }
    Ok(lines)
}
