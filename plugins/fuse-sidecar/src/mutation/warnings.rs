//! Warnings about what will refuse or break a pod that has a FUSE sidecar.

use podsmith_api::cluster::sources::RUNTIME_CLASSES;
use podsmith_api::{PodRequest, Reply, Result};

use super::mounts::{Mount, is_below};
use super::views::Views;
use super::volume::FuseVolume;
use super::{order, sub_path};
use crate::profile::string_field;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
/// Parts of the usual names and handlers of runtimes whose containers do not share the node's mounts.
const SANDBOXES: [&str; 7] = ["gvisor", "runsc", "kata", "firecracker", "wasm", "spin", "hyperv"];
/// The kinds of volume that Pod Security's `restricted` level allows. `baseline` forbids only `hostPath`.
const RESTRICTED_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// Bounds the pairwise comparison of mounts, which is quadratic.
const MAX_COMPARED: usize = 64;

pub fn check_pod(request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, cluster) = (request.pod, request.context.cluster);
    if let Some(class) = pod.spec()["runtimeClassName"].as_str().filter(|class| !class.is_empty()) {
        let stored = cluster.get(&RUNTIME_CLASSES, "", class)?;
        let handler = stored.as_ref().map_or("", |stored| &stored.handler);
        if SANDBOXES.iter().any(|sandbox| class.contains(sandbox) || handler.contains(sandbox)) {
            reply.warn(format!(
                "runtime class {class} is sandboxed, so the FUSE sidecar cannot share its mount and the pods will \
                 not start; use the node's default runtime"
            ));
        }
    }
    if pod.spec()["hostUsers"] == false {
        reply.warn("with hostUsers: false the FUSE sidecar cannot share its mount and the pods will not start");
    }
    if pod.spec()["os"]["name"] == "windows" {
        reply.warn("a FUSE volume needs a Linux node, so the pods will be refused");
    }
    let regular_proxy = pod.containers().find(|container| order::is_proxy(*container)).map(|proxy| proxy.name());
    let announced = (pod.annotation("sidecar.istio.io/nativeSidecar") == Some("false")).then_some("istio-proxy");
    if let Some(proxy) = regular_proxy.or(announced) {
        reply.warn(format!(
            "{proxy} is a regular container, so it starts after the FUSE sidecar and stops before it; make it a \
             native sidecar, or exclude the storage's traffic from the mesh"
        ));
    }
    Ok(())
}

/// Warns about one volume. Each of the `mounts` comes with the index of its view in `views`.
pub fn check_volume(
    request: &PodRequest<'_>,
    volume: &FuseVolume<'_>,
    mounts: &[(Mount<'_>, usize)],
    views: &Views<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let (name, profile) = (volume.name, volume.profile);
    check_pod_security(request, volume, reply)?;
    if volume.secret.is_some() && profile.secret_keys.is_empty() && profile.secret_files.is_empty() {
        reply.warn(format!("volume {name} names a Secret, but profile {} reads none", volume.profile_name));
    }
    let long_running = mounts.iter().filter(|(mount, _)| !mount.container.is_init() || mount.container.is_sidecar());
    let long_running: Vec<_> = long_running.take(MAX_COMPARED).collect();

    // Looking a folder up in a dead mount makes the kernel drop it, and nothing can be mounted on it again.
    let folders: Vec<_> = long_running.iter().map(|(_, view)| sub_path::display(&views.get(*view).sub_path)).collect();
    if let Some(inner) = folders.iter().find(|inner| folders.iter().any(|outer| is_below(inner, outer))) {
        reply.warn(format!(
            "volume {name} is mounted at sub-path {inner:?} and also above it, so the inner mount may not recover \
             from a crash of the daemon; to be sure of it, declare a second volume for it"
        ));
    }
    for (outer, _) in long_running {
        if let Some(inner) = outer.inner_mount() {
            reply.warn(format!(
                "{inner} in container {} lies inside FUSE volume {name}, and will be hidden once the daemon \
                 restarts; mount it elsewhere",
                outer.container.name()
            ));
        }
    }
    Ok(())
}

/// The sidecar passes every level, but a profile's own volumes may not.
fn check_pod_security(request: &PodRequest<'_>, volume: &FuseVolume<'_>, reply: &mut Reply) -> Result<()> {
    for own in &volume.profile.volumes {
        let Some(kind) = own.keys().find(|key| *key != "name" && !RESTRICTED_VOLUMES.contains(&key.as_str())) else {
            continue;
        };
        let namespace = request.context.cluster.namespace(request.context.namespace)?;
        let refuses = |level: &&str| *level == "restricted" || (*level == "baseline" && kind == "hostPath");
        if let Some(level) = namespace.label(ENFORCE).filter(refuses) {
            reply.warn(format!(
                "Pod Security will refuse the pods: profile {} has the {kind} volume {}, and namespace {} enforces \
                 {level}; use another profile",
                volume.profile_name,
                string_field(own, "name"),
                namespace.name
            ));
        }
    }
    Ok(())
}
