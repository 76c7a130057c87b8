//! Gives volumes that ask their sidecars.

use podsmith_api::{Pod, Refusal, Reply, named, path};
use serde_json::{Value, json};

use super::views::{self, NewView};
use super::volume::Volume;
use super::{Mount, containers, doubts, mounts, order};
use crate::FuseSidecar;
use crate::layout::{SharedNames, sidecar_name};

pub fn inject(
    plugin: &FuseSidecar,
    pod: Pod<'_>,
    asking: &[Volume<'_>],
    reply: &mut Reply,
    refusals: &mut Vec<Refusal>,
) {
    let Some(first) = asking.first() else { return };
    let names = SharedNames::after(first.name);
    let mut volumes = vec![json!({"name": names.helper_volume, "emptyDir": {}})];
    let mut views = Vec::new();
    for volume in asking {
        let mut seen = Vec::new();
        for (earlier, mount) in mounts(pod).filter(|mount| mount.volume() == volume.name).enumerate() {
            let new = match NewView::of(mount, volume.read_only, earlier) {
                Ok(new) => new,
                Err(refusal) => {
                    refusals.push(refusal);
                    continue;
                }
            };
            views::point(mount, &new.view, &mut reply.patch);
            if earlier == 0 {
                let field = path!["spec", "volumes", named(volume.name)];
                reply.patch.remove(field.child("csi"));
                reply.patch.set(field.child("emptyDir"), views::empty_dir());
            } else {
                volumes.push(new.volume());
            }
            seen.push((mount, views.len()));
            views.push(new);
        }
        let seen: Vec<_> = seen.into_iter().map(|(mount, index)| (mount, &views[index].view)).collect();
        doubts::about_volume(volume, &seen, reply);
        for secret in &volume.profile.pull_secrets {
            reply.patch.add(path!["spec", "imagePullSecrets"], "name", json!({"name": secret}));
        }
        let (name, profile) = (volume.name, volume.profile_name);
        reply.explain(format_args!("volume {name} is mounted by {}, from profile {profile}", sidecar_name(name)));
    }

    let [install, gate] = containers::helpers(&plugin.helper, &names, asking, &views);
    let mut containers = vec![install];
    containers.extend(asking.iter().map(|volume| containers::sidecar(volume, &names, &views, &mut volumes)));
    containers.push(gate);
    refusals.extend(clashes(pod, &containers, &volumes));

    for volume in volumes {
        reply.patch.add(path!["spec", "volumes"], "name", volume);
    }
    let others: Vec<_> = pod.init_containers().collect();
    let position = order::position(&others, |name| asking.iter().any(|volume| volume.name == name));
    order::insert(containers, position, &mut reply.patch);
}

/// Where the pod already uses a name that podsmith is about to add.
pub fn clashes(pod: Pod<'_>, containers: &[Value], volumes: &[Value]) -> Vec<Refusal> {
    fn names(entries: &[Value]) -> impl Fn(&str) -> bool {
        let mut names: Vec<_> = entries.iter().filter_map(|entry| entry["name"].as_str()).collect();
        names.sort_unstable();
        move |name| names.binary_search(&name).is_ok()
    }
    let (is_container, is_volume) = (names(containers), names(volumes));
    let taken = |field| Refusal::new(field, "podsmith needs this name for a FUSE volume", "choose another name");
    let own_containers = pod.all_containers().filter(|container| is_container(container.name()));
    let own_volumes = pod.volumes().iter().filter_map(|volume| volume["name"].as_str());
    let own_volumes = own_volumes.filter(|name| is_volume(name));
    (own_containers.map(|container| taken(container.path().child("name"))))
        .chain(own_volumes.map(|name| taken(path!["spec", "volumes", named(name), "name"])))
        .chain(mounts(pod).filter(|mount| is_volume(mount.volume())).map(Mount::trespass))
        .collect()
}
