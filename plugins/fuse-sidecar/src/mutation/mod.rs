//! Injects a sidecar and its volumes for each of a pod's FUSE volumes.
//!
//! The pod may be podsmith's own output, which other webhooks have changed since. Its sidecars then stay as they are,
//! and only the mounts that are new get their views.

mod mounts;
mod order;
mod sidecar;
mod sizing;
mod sub_path;
mod views;
mod volume;
mod warnings;

use std::collections::{HashMap, HashSet};

use podsmith_api::json::text;
use podsmith_api::{Container, Error, Pod, PodRequest, Refusal, Reply, Result, named, path};
use podsmith_fuse_layout::Role;
use serde_json::Value;

use crate::{DRIVER, FuseSidecar};
use mounts::{ContainerIndexes, MountsByVolume};
use sizing::Sizing;
use views::Views;
use volume::FuseVolume;

/// Each gets a sidecar, which is sized against all of the pod's containers.
const MAX_VOLUMES: usize = 256;

/// What is added to the pod.
#[derive(Default)]
struct Additions {
    sidecars: Vec<Value>,
    volumes: Vec<Value>,
}

pub fn mutate(plugin: &FuseSidecar, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, namespace) = (request.pod, request.context.namespace);
    let fuse_volumes: Vec<_> = pod.volumes().iter().filter(|volume| volume["csi"]["driver"] == DRIVER).collect();
    if fuse_volumes.is_empty() {
        reply.explain(format_args!("the pod has no {DRIVER} volume"));
        return Ok(());
    }

    let indexes = ContainerIndexes::of(pod);
    let mut mounts = MountsByVolume::of(pod, &indexes);
    let mut containers: Option<HashMap<_, _>> = None;
    let (mut refusals, mut requested, mut injected) = (Vec::new(), Vec::new(), Vec::new());
    for json in fuse_volumes {
        match role(json) {
            None => requested.extend(FuseVolume::read(json, plugin, namespace, &mut refusals)),
            // A control volume is what gives a pod a FUSE connection, and a pod's author could write one by hand, so
            // its profile is checked too.
            Some(Role::Control { volume, profile }) => match volume::allowed_profile(plugin, profile, namespace) {
                Ok(_) => {
                    let by_name = || pod.all_containers().map(|container| (container.name(), container)).collect();
                    let sidecar = containers.get_or_insert_with(by_name).remove(&*sidecar::name(volume));
                    injected.extend(sidecar.map(|sidecar| (volume, sidecar)));
                }
                Err(refusal) => {
                    refusals.push(Refusal { field: path!["spec", "volumes", named(name(json))], ..refusal })
                }
            },
            Some(_) => {}
        }
    }
    requested.retain(|volume| {
        let is_mounted = mounts.has_volume(volume.name);
        // The kubelet ignores an unmounted volume. It stays unchanged in case another webhook adds a container that
        // mounts it.
        if !is_mounted {
            reply.explain(format_args!("no container mounts volume {}, so it gets no sidecar", volume.name));
        }
        is_mounted
    });
    if requested.is_empty() && injected.is_empty() {
        return Error::unless_empty(refusals);
    }
    if requested.len() + injected.len() > MAX_VOLUMES {
        let problem = format!("has over {MAX_VOLUMES} FUSE volumes, which is the limit");
        return Err(Refusal::new(path!["spec", "volumes"], problem, "mount one volume at several sub-paths").into());
    }

    let mut additions = Additions::default();
    let mut all_views = inject(request, &requested, &mut mounts, &mut additions, reply, &mut refusals)?;
    let earlier_views = injected.iter().map(|(volume, sidecar)| Views::of_sidecar(volume, *sidecar));
    let mut earlier_views: Vec<_> = earlier_views.collect();
    for views in &mut earlier_views {
        views.assign(&mut mounts, &mut reply.patch, &mut refusals);
        additions.volumes.extend(views.new_volumes());
    }
    refusals.extend(name_conflicts(pod, &additions));
    Error::unless_empty(refusals)?;

    for volume in additions.volumes {
        reply.patch.add(path!["spec", "volumes"], "name", volume);
    }
    let sidecars: Vec<_> = injected.iter().map(|(_, sidecar)| *sidecar).collect();
    all_views.extend(earlier_views.iter().flat_map(Views::names).map(str::to_owned));
    order::place(pod, &sidecars, additions.sidecars, &all_views, &mut reply.patch);
    for (views, sidecar) in earlier_views.iter().zip(sidecars) {
        add_views_to_sidecar(sidecar, views, reply);
    }
    warnings::check_pod(request, reply)
}

/// Whether the profile of one of the pod's sidecars has been edited since the pod was created.
pub fn has_outdated_sidecar(plugin: &FuseSidecar, pod: Pod<'_>) -> bool {
    pod.volumes().iter().any(|json| {
        let Some(Role::Control { profile, .. }) = role(json) else { return false };
        let recorded = json["csi"]["volumeAttributes"][sidecar::PROFILE_DIGEST].as_str();
        recorded.zip(plugin.profiles.get(profile)).is_some_and(|(recorded, profile)| recorded != profile.digest)
    })
}

/// Adds a sidecar for each requested volume, and returns those volumes' names.
fn inject(
    request: &PodRequest<'_>,
    requested: &[FuseVolume<'_>],
    mounts: &mut MountsByVolume<'_>,
    additions: &mut Additions,
    reply: &mut Reply,
    refusals: &mut Vec<Refusal>,
) -> Result<HashSet<String>> {
    if requested.is_empty() {
        return Ok(HashSet::new());
    }
    let (pod, mut sizing) = (request.pod, Sizing::new(request, requested.len())?);
    if !pod.volumes().iter().any(|json| name(json) == sidecar::HELPER_VOLUME && role(json) == Some(Role::Helper)) {
        additions.volumes.push(volume::for_role(sidecar::HELPER_VOLUME, Role::Helper, true));
    }
    for volume in requested {
        let mut views = Views::new(volume.name, volume.read_only);
        let assigned = views.assign(mounts, &mut reply.patch, refusals);
        warnings::check_volume(request, volume, &assigned, &views, reply)?;
        // Replacing the volume also drops `nodePublishSecretRef`, so the kubelet does not send the Secret to the node
        // plugin.
        let whole = volume::for_role(volume.name, Role::View { volume: volume.name }, volume.read_only);
        reply.patch.put(path!["spec", "volumes"], "name", whole);
        additions.volumes.extend(views.new_volumes());

        let Some(app) = assigned.first().map(|(mount, _)| mount.container) else { continue };
        let resources = sizing.fit(volume, reply);
        additions.sidecars.push(sidecar::container(pod, app, volume, &views, resources, &mut additions.volumes)?);
        for secret in &volume.profile.pull_secrets {
            reply.patch.add(path!["spec", "imagePullSecrets"], "name", serde_json::json!({"name": secret}));
        }
        let (name, profile) = (volume.name, volume.profile_name);
        reply.explain(format_args!("volume {name} is mounted by {}, from profile {profile}", sidecar::name(name)));
    }
    Ok(requested.iter().map(|volume| volume.name.to_owned()).collect())
}

fn add_views_to_sidecar(sidecar: Container<'_>, views: &Views<'_>, reply: &mut Reply) {
    for view in views.added() {
        reply.patch.append(sidecar.path().child("command"), view.to_argument().into());
    }
    for variable in &views.env {
        // `add` would move it ahead of an inherited variable that refers to it, which must not see it.
        reply.patch.append(sidecar.path().child("env"), variable.clone());
    }
    match views.added().len() {
        0 => reply.explain(format_args!("the pod already has its sidecar {}", sidecar.name())),
        added => reply.explain(format_args!("the pod's sidecar {} serves {added} more mounts", sidecar.name())),
    }
}

/// Refuses each container or volume of the pod whose name podsmith is about to add.
fn name_conflicts(pod: Pod<'_>, additions: &Additions) -> Vec<Refusal> {
    let containers: HashSet<_> = additions.sidecars.iter().map(name).collect();
    let volumes: HashSet<_> = additions.volumes.iter().map(name).collect();
    let own_containers = pod.all_containers().filter(|container| containers.contains(container.name()));
    let own_volumes = pod.volumes().iter().map(name).filter(|name| volumes.contains(name));
    (own_containers.map(|container| container.path().child("name")))
        .chain(own_volumes.map(|name| path!["spec", "volumes", named(name), "name"]))
        .map(|field| Refusal::new(field, "podsmith needs this name for a FUSE volume", "choose another name"))
        .collect()
}

fn role(volume: &Value) -> Option<Role<'_>> {
    let csi = Some(&volume["csi"]).filter(|csi| csi["driver"] == DRIVER)?;
    Role::from_attributes(|key| csi["volumeAttributes"][key].as_str())
}

fn name(entry: &Value) -> &str {
    text(&entry["name"])
}
