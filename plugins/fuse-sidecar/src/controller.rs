//! Reports on the node plugin for `podsmith status` and `podsmith uninstall`. The chart installs the plugin, so there
//! is nothing to reconcile.

use std::collections::BTreeSet;
use std::sync::Arc;

use podsmith_api::json::{items, text};
use podsmith_api::resources::{DAEMON_SET, POD};
use podsmith_api::{Object, Pod, Resource};
use podsmith_control::Finding::{self, Note, Problem};
use podsmith_control::{ApiError, Client, Context, Controller, Error, async_trait};
use podsmith_fuse_layout::DRIVER;
use serde_json::Value;

use crate::FuseSidecar;

const CSI_DRIVER: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "CSIDriver", "csidrivers");
const CSI_NODE: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "CSINode", "csinodes");
const SELECTOR: &str = "app.kubernetes.io/name=podsmith,app.kubernetes.io/component=fuse-node";

/// An unfinished pod with a FUSE volume.
struct FusePod {
    name: String,
    /// Empty until it is scheduled.
    node: String,
    /// It has a privileged sidecar from podsmith 0.1, and none of the node plugin's volumes.
    is_privileged: bool,
}

/// Reports on the node plugin.
pub struct NodePluginMonitor(Arc<FuseSidecar>);

impl NodePluginMonitor {
    /// For the plugin's entry in the registry.
    pub fn new(plugin: Arc<FuseSidecar>) -> Self {
        Self(plugin)
    }
}

#[async_trait]
impl Controller for NodePluginMonitor {
    async fn inspect(&self, context: &Context) -> Result<Vec<Finding>, Error> {
        let pods = fuse_pods(context.client()).await?;
        let is_needed = self.0.has_profiles() || !pods.is_empty();
        Ok(if is_needed { findings(context.client(), &pods).await? } else { Vec::new() })
    }

    async fn uninstall_blocker(&self, context: &Context) -> Result<Option<String>, Error> {
        const MAX_NAMED: usize = 10;
        if context.client().at(CSI_DRIVER, "").get(DRIVER).await?.is_none() {
            return Ok(None);
        }
        let mut pods = fuse_pods(context.client()).await?;
        pods.retain(|pod| !pod.is_privileged && !pod.node.is_empty());
        let mut names: Vec<_> = pods.iter().take(MAX_NAMED).map(|pod| pod.name.clone()).collect();
        names.extend((pods.len() > MAX_NAMED).then(|| format!("and {} more", pods.len() - MAX_NAMED)));
        Ok((!pods.is_empty()).then(|| {
            format!(
                "these pods have FUSE volumes, and cannot finish terminating once the node plugin is gone: {}; delete \
                 them first",
                names.join(", ")
            )
        }))
    }
}

async fn findings(client: &Client, pods: &[FusePod]) -> Result<Vec<Finding>, ApiError> {
    let mut findings = Vec::new();
    if client.at(CSI_DRIVER, "").get(DRIVER).await?.is_none() {
        findings.push(Problem(
            "the node plugin is not installed, so no pod with a FUSE volume can start; set the chart's \
             nodePlugin.enabled to true, or apply manifests/install/node-plugin"
                .into(),
        ));
    }
    let daemon_sets = client.at(DAEMON_SET, "").list(SELECTOR, |json| unready_finding(&json)).await;
    findings.extend(daemon_sets?);

    let registration = |json: Value| {
        let has_driver = items(&json["spec"]["drivers"]).iter().any(|driver| driver["name"] == DRIVER);
        Some((Object::new(&json).name().to_owned(), has_driver))
    };
    let nodes = client.at(CSI_NODE, "").list("", registration).await?;
    let registered: BTreeSet<_> = nodes.iter().filter(|(_, has_driver)| *has_driver).map(|(node, _)| node).collect();
    let count = format!("the node plugin is registered on {} of {} nodes", registered.len(), nodes.len());
    findings.push(if registered.is_empty() && !nodes.is_empty() { Problem(count) } else { Note(count) });
    for FusePod { name, node, is_privileged } in pods {
        if *is_privileged {
            findings.push(Problem(format!("{name} still has a privileged FUSE sidecar; replace the pod")));
        } else if !node.is_empty() && !registered.contains(node) {
            findings.push(Problem(format!(
                "{name} has a FUSE volume, and its node {node} has no node plugin, so the pod can neither start nor \
                 finish terminating"
            )));
        }
    }
    Ok(findings)
}

fn unready_finding(daemon_set: &Value) -> Option<Finding> {
    let count = |field: &str| daemon_set["status"][field].as_u64().unwrap_or_default();
    let (ready, desired, object) = (count("numberReady"), count("desiredNumberScheduled"), Object::new(daemon_set));
    let (namespace, name) = (object.namespace(), object.name());
    (ready < desired).then(|| {
        Problem(format!(
            "{ready} of the node plugin's {desired} pods are ready; see kubectl -n {namespace} describe daemonset {name}"
        ))
    })
}

/// Lists the pods with FUSE volumes in every namespace, since a pod keeps its volumes when podsmith stops acting there.
async fn fuse_pods(client: &Client) -> Result<Vec<FusePod>, ApiError> {
    let read = |json: Value| {
        let pod = Pod::new(&json);
        let has_volume = pod.volumes().iter().any(|volume| volume["csi"]["driver"] == DRIVER);
        let is_privileged = pod.init_containers().any(|container| {
            container.name().starts_with("podsmith-fuse-") && container.json()["securityContext"]["privileged"] == true
        });
        let has_finished = matches!(json["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        ((has_volume || is_privileged) && !has_finished).then(|| FusePod {
            name: format!("{}/{}", pod.namespace(), pod.name()),
            node: text(&pod.spec()["nodeName"]).into(),
            is_privileged,
        })
    };
    client.at(POD, "").list("", read).await
}
