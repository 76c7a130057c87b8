//! Where the sidecars stand among the init containers.

use std::collections::HashSet;

use podsmith_api::{Container, Patch, Pod, path};
use serde_json::Value;

/// The proxies of service meshes, without which a daemon reaches no server.
pub fn is_proxy(container: Container<'_>) -> bool {
    ["istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane"].contains(&container.name())
}

/// Puts new sidecars before the first container that mounts one of the `views`, and otherwise after every native
/// sidecar, since any may be a proxy. No later than that: an init container may redirect traffic to a proxy that has not
/// started. The `existing` ones move there too if another webhook has put a reader before them, or a proxy after them.
pub fn place(pod: Pod<'_>, existing: &[Container<'_>], new: Vec<Value>, views: &HashSet<String>, patch: &mut Patch) {
    let own: HashSet<_> = existing.iter().map(|sidecar| sidecar.name()).collect();
    let is_own = |container: &Container<'_>| own.contains(container.name());
    let is_reader = |container: &Container<'_>| {
        container.mounts().iter().filter_map(|mount| mount["name"].as_str()).any(|name| views.contains(name))
    };
    let early: Vec<_> = pod.init_containers().take_while(|container| !is_reader(container)).collect();
    let is_after_reader = early.iter().filter(|container| is_own(container)).count() < own.len();
    let is_before_proxy = early.iter().skip_while(|it| !is_own(it)).any(|it| it.is_sidecar() && is_proxy(*it));

    let must_move = is_after_reader || is_before_proxy;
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
