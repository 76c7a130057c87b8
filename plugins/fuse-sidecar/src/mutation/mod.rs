//! What a pod gets.

mod containers;
mod doubts;
mod inject;
mod order;
mod revisit;
mod sub_path;
mod views;
mod volume;

use podsmith_api::{Container, Error, Pod, PodRequest, Refusal, Reply, Result, path};
use serde_json::Value;

use crate::{DRIVER, FuseSidecar};
pub use containers::Helper;
use revisit::Injected;
use volume::Volume;

pub fn mutate(plugin: &FuseSidecar, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let pod = request.pod;
    let asking: Vec<_> = pod.volumes().iter().filter(|volume| volume["csi"]["driver"] == DRIVER).collect();
    let injected = Injected::find_all(pod);
    if asking.is_empty() && injected.is_empty() {
        reply.explain(format_args!("the pod has no {DRIVER} volume"));
        return Ok(());
    }

    let mut refusals = Vec::new();
    let mut volumes = Vec::new();
    for json in asking {
        let Some(volume) = Volume::read(json, plugin, request.call.namespace, &mut refusals) else { continue };
        if mounts(pod).any(|mount| mount.volume() == volume.name) {
            volumes.push(volume);
        } else {
            // The kubelet skips it too, so it can stay as it is for a container that another webhook may add.
            reply.explain(format_args!("no container mounts volume {}, so it gets no sidecar", volume.name));
        }
    }
    if volumes.is_empty() && injected.is_empty() {
        return Error::unless_empty(refusals);
    }
    refusals.extend(shared_processes(pod));
    for earlier in &injected {
        earlier.revisit(pod, reply, &mut refusals);
    }
    inject::inject(plugin, pod, &volumes, reply, &mut refusals);
    Error::unless_empty(refusals)?;
    doubts::about_pod(request, reply)
}

/// A process that can see the daemon can signal it, and with one capability more take it over.
fn shared_processes(pod: Pod<'_>) -> impl Iterator<Item = Refusal> {
    ["shareProcessNamespace", "hostPID"].into_iter().filter(move |field| pod.spec()[field] == true).map(|field| {
        let problem = "would open the privileged FUSE sidecar's processes to the pod's other containers";
        Refusal::new(path!["spec", field], problem, "remove it")
    })
}

/// One entry of a container's `volumeMounts`.
#[derive(Clone, Copy)]
struct Mount<'a> {
    container: Container<'a>,
    index: usize,
    json: &'a Value,
}

fn mounts(pod: Pod<'_>) -> impl Iterator<Item = Mount<'_>> {
    pod.all_containers().flat_map(|container| {
        container.mounts().iter().enumerate().map(move |(index, json)| Mount { container, index, json })
    })
}

impl<'a> Mount<'a> {
    fn volume(self) -> &'a str {
        self.text("name")
    }

    fn text(self, field: &str) -> &'a str {
        self.json[field].as_str().unwrap_or_default()
    }

    fn field(self, name: &'static str) -> podsmith_api::Path {
        self.container.path().join(&path!["volumeMounts", self.index, name])
    }

    fn trespass(self) -> Refusal {
        let problem = format!("volume {:?} belongs to the privileged FUSE sidecar", self.volume());
        Refusal::new(self.field("name"), problem, "remove this mount")
    }
}
