//! Chooses the sidecars' position among the init containers.

use std::collections::HashSet;

use podsmith_api::{Container, Patch, Pod, path};
use serde_json::Value;

/// Whether the container is a service mesh's proxy. A daemon reaches no server until that proxy runs.
pub fn is_proxy(container: Container<'_>) -> bool {
    ["istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"].contains(&container.name())
}

/// Inserts the `new` sidecars after the last native sidecar, since any may be a proxy, but before the first container
/// that mounts one of the `views`. They go no later, because an init container may redirect traffic to a proxy that has
/// not started. The `existing` sidecars move there too if another webhook has put a container that mounts a view before
/// them, or a proxy after them.
pub fn place(pod: Pod<'_>, existing: &[Container<'_>], new: Vec<Value>, views: &HashSet<String>, patch: &mut Patch) {
    let own: HashSet<_> = existing.iter().map(|sidecar| sidecar.name()).collect();
    let is_own = |container: &Container<'_>| own.contains(container.name());
    let mounts_fuse_volume = |container: &Container<'_>| {
        container.mounts().iter().filter_map(|mount| mount["name"].as_str()).any(|name| views.contains(name))
    };
    let early: Vec<_> = pod.init_containers().take_while(|container| !mounts_fuse_volume(container)).collect();
    let is_after_consumer = early.iter().filter(|container| is_own(container)).count() < own.len();
    let is_before_proxy = early.iter().skip_while(|it| !is_own(it)).any(|it| it.is_sidecar() && is_proxy(*it));

    let must_move = is_after_consumer || is_before_proxy;
    let moved = if must_move { existing } else { &[] };
    for sidecar in moved {
        patch.remove(sidecar.path());
    }
    let staying: Vec<_> = early.iter().filter(|container| !(must_move && is_own(container))).collect();
    let position = staying.iter().rposition(|container| container.is_sidecar()).map_or(0, |last| last + 1);
    for (offset, sidecar) in moved.iter().map(|sidecar| sidecar.json().clone()).chain(new).enumerate() {
        patch.insert(path!["spec", "initContainers"], position + offset, "name", sidecar);
    }
}
