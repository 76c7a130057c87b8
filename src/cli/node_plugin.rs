//! What `status` and `uninstall` need to know of the FUSE node plugin, which no controller looks after.

use std::collections::BTreeSet;

use anyhow::Context as _;
use podsmith_api::cluster::resources::{DAEMON_SET, POD};
use podsmith_api::{Object, Pod, Resource};
use podsmith_control::Finding::{self, Note, Problem};
use podsmith_fuse_sidecar::{DRIVER, FuseSidecar};
use serde_json::Value;

use super::live::Live;

const CSI_DRIVER: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "CSIDriver", "csidrivers");
const CSI_NODE: Resource = Resource::cluster_wide("storage.k8s.io", "v1", "CSINode", "csinodes");
const SELECTOR: &str = "app.kubernetes.io/name=podsmith,app.kubernetes.io/component=fuse-node";

/// An unfinished pod with a FUSE volume.
struct FusePod {
    title: String,
    /// Empty until it is scheduled.
    node: String,
    /// It has a privileged sidecar from podsmith 0.1, and none of the node plugin's volumes.
    is_privileged: bool,
}

/// The pods that could not finish terminating without the node plugin.
pub async fn dependent_pods(live: &Live) -> anyhow::Result<Vec<String>> {
    if live.client.at(CSI_DRIVER, "").get(DRIVER).await.context("cannot read the CSIDriver")?.is_none() {
        return Ok(Vec::new());
    }
    let pods = fuse_pods(live).await?.into_iter().filter(|pod| !pod.is_privileged && !pod.node.is_empty());
    Ok(pods.map(|pod| pod.title).collect())
}

/// Nothing, where the config has no profile and no pod has a FUSE volume.
pub async fn findings(live: &Live) -> anyhow::Result<Vec<Finding>> {
    let pods = fuse_pods(live).await?;
    let has_profiles = live.chain.links().filter(|link| link.enforces()).any(|link| {
        (&*link.plugin as &dyn std::any::Any).downcast_ref::<FuseSidecar>().is_some_and(FuseSidecar::has_profiles)
    });
    if !has_profiles && pods.is_empty() {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    if live.client.at(CSI_DRIVER, "").get(DRIVER).await.context("cannot read the CSIDriver")?.is_none() {
        findings.push(Problem(
            "the node plugin is not installed, so no pod with a FUSE volume can start; set the chart's \
             nodePlugin.enabled to true, or apply manifests/install/node-plugin"
                .into(),
        ));
    }
    let daemon_sets = live.client.at(DAEMON_SET, "").list(SELECTOR, |json| unready(&json)).await;
    findings.extend(daemon_sets.context("cannot list DaemonSets")?);

    let registration = |json: Value| {
        let has_driver =
            json["spec"]["drivers"].as_array().is_some_and(|all| all.iter().any(|it| it["name"] == DRIVER));
        Some((Object::new(&json).name().to_owned(), has_driver))
    };
    let nodes = live.client.at(CSI_NODE, "").list("", registration).await.context("cannot list CSINodes")?;
    let registered: BTreeSet<_> = nodes.iter().filter(|(_, has_driver)| *has_driver).map(|(node, _)| node).collect();
    let count = format!("the node plugin is registered on {} of {} nodes", registered.len(), nodes.len());
    findings.push(if registered.is_empty() && !nodes.is_empty() { Problem(count) } else { Note(count) });
    for FusePod { title, node, is_privileged } in &pods {
        if *is_privileged {
            findings.push(Problem(format!("{title} still has a privileged FUSE sidecar; replace the pod")));
        } else if !node.is_empty() && !registered.contains(node) {
            findings.push(Problem(format!(
                "{title} has a FUSE volume, and its node {node} has no node plugin, so the pod can neither start nor \
                 finish terminating"
            )));
        }
    }
    Ok(findings)
}

fn unready(daemon_set: &Value) -> Option<Finding> {
    let count = |field: &str| daemon_set["status"][field].as_u64().unwrap_or_default();
    let (ready, desired, object) = (count("numberReady"), count("desiredNumberScheduled"), Object::new(daemon_set));
    let (namespace, name) = (object.namespace(), object.name());
    (ready < desired).then(|| {
        Problem(format!(
            "{ready} of the node plugin's {desired} pods are ready; see kubectl -n {namespace} describe daemonset {name}"
        ))
    })
}

/// In every namespace, since a pod keeps its volumes when podsmith stops acting there.
async fn fuse_pods(live: &Live) -> anyhow::Result<Vec<FusePod>> {
    let read = |json: Value| {
        let pod = Pod::new(&json);
        let has_volume = pod.volumes().iter().any(|volume| volume["csi"]["driver"] == DRIVER);
        let is_privileged = pod.init_containers().any(|container| {
            container.name().starts_with("podsmith-fuse-") && container.json()["securityContext"]["privileged"] == true
        });
        let has_finished = matches!(json["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        ((has_volume || is_privileged) && !has_finished).then(|| FusePod {
            title: format!("{}/{}", pod.namespace(), pod.name()),
            node: pod.spec()["nodeName"].as_str().unwrap_or_default().into(),
            is_privileged,
        })
    };
    live.client.at(POD, "").list("", read).await.context("cannot list pods")
}
