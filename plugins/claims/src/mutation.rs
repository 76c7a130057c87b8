//! Mounts a pod's claims as the Service Binding specification lays them out, and gates it until they are bound.

use std::collections::{BTreeSet, HashMap, HashSet};

use podsmith_api::json::text;
use podsmith_api::keys::CONTAINERS;
use podsmith_api::{Container, PodRequest, Refusal, Reply, Result, named, names, path};
use serde_json::{Value, json};

use crate::cache::{Readiness, readiness};
use crate::keys::{self, AWAITS_CLAIMS, CLAIMS, GATE};

const ROOT_VARIABLE: &str = "SERVICE_BINDING_ROOT";
const DEFAULT_ROOT: &str = "/bindings";
/// Each container gets a mount for each claim, so the patch is their product.
const MAX_MOUNTS: usize = 4096;
/// Linux's limit for a path.
const MAX_ROOT_LENGTH: usize = 4096;

pub fn mutate_pod(served: &BTreeSet<String>, request: &PodRequest<'_>, reply: &mut Reply) -> Result<()> {
    let (pod, namespace) = (request.pod, request.context.namespace);
    let claims: BTreeSet<_> = keys::listed(pod.get(&CLAIMS).unwrap_or_default()).collect();
    if claims.is_empty() {
        reply.explain(format_args!("{} names no claim", CLAIMS.name));
        return Ok(());
    }
    if let Some(name) = claims.iter().find(|name| !names::is_dns_subdomain(name)) {
        let fix = "list the names of the claims' ConfigMaps, with commas between them";
        return Err(Refusal::new(CLAIMS.field(), format!("{name:?} is not a ConfigMap's name"), fix).into());
    }
    if !served.contains(namespace) {
        let fix = "ask an administrator to add the namespace to plugins.claims.namespaces in podsmith's config";
        return Err(Refusal::new(CLAIMS.field(), format!("claims are not served in {namespace}"), fix).into());
    }

    let own_volumes: HashMap<_, _> = pod.volumes().iter().map(|volume| (text(&volume["name"]), volume)).collect();
    let volumes: Vec<_> =
        claims.iter().map(|claim| Ok((*claim, add_volume(&own_volumes, claim, reply)?))).collect::<Result<_>>()?;
    let mut targets: HashSet<_> = target_containers(request, &volumes)?.into_iter().collect();
    if claims.len() * targets.len() > MAX_MOUNTS {
        let problem = format!("a mount of each claim in each container makes over {MAX_MOUNTS}, which is the limit");
        let fix = format!("list fewer claims, or fewer containers in {}", CONTAINERS.name);
        return Err(Refusal::new(CLAIMS.field(), problem, fix).into());
    }
    for container in pod.all_containers().filter(|container| targets.remove(container.name())) {
        add_mounts(container, &volumes, reply)?;
    }
    gate(request, &claims, reply)
}

/// The containers that get the mounts. On reinvocation, another webhook may have inserted a proxy as the first
/// container. A bare pod has no template that identifies the app, so it keeps the container that has the mounts
/// already.
fn target_containers<'a>(request: &PodRequest<'a>, volumes: &[(&str, String)]) -> Result<Vec<&'a str>> {
    let pod = request.pod;
    let names: HashSet<_> = volumes.iter().map(|(_, volume)| volume.as_str()).collect();
    let is_claims = |mount: &Value| names.contains(text(&mount["name"]));
    let served = pod.containers().find(|container| container.mounts().iter().any(is_claims));
    match served.filter(|_| pod.get(&CONTAINERS).is_none()) {
        Some(container) if request.owner()?.is_none() => Ok(vec![container.name()]),
        _ => request.chosen_containers(),
    }
}

/// Returns the volume's name.
fn add_volume(own_volumes: &HashMap<&str, &Value>, claim: &str, reply: &mut Reply) -> Result<String, Refusal> {
    let secret = keys::mounted_secret(claim);
    let name = names::fitted(&secret);
    if own_volumes.get(&*name).is_some_and(|volume| volume["secret"]["secretName"] != *secret) {
        let problem = format!("the claim {claim} needs this name for its own volume");
        return Err(Refusal::new(path!["spec", "volumes", named(name)], problem, "rename the volume"));
    }
    reply.patch.add(path!["spec", "volumes"], "name", json!({"name": name, "secret": {"secretName": secret}}));
    Ok(name)
}

/// Returns the container's `SERVICE_BINDING_ROOT`. If it has none, sets the default.
fn binding_root<'a>(container: Container<'a>, reply: &mut Reply) -> Result<&'a str, Refusal> {
    let env = container.path().child("env");
    let Some(variable) = container.env().iter().rfind(|variable| variable["name"] == ROOT_VARIABLE) else {
        // Insert it first, so that the container's own variables can refer to it.
        reply.patch.insert(env, 0, "name", json!({"name": ROOT_VARIABLE, "value": DEFAULT_ROOT}));
        return Ok(DEFAULT_ROOT);
    };
    match variable["value"].as_str() {
        Some(root) if root.starts_with('/') && !root.contains("$(") && root.len() < MAX_ROOT_LENGTH => {
            Ok(root.trim_end_matches('/'))
        }
        _ => Err(Refusal::new(
            env.child(named(ROOT_VARIABLE)),
            "claims are mounted under this path, so it has to be known before the pod starts",
            format!("give it an absolute path as its value, or remove it to get {DEFAULT_ROOT}"),
        )),
    }
}

fn add_mounts(container: Container<'_>, volumes: &[(&str, String)], reply: &mut Reply) -> Result<(), Refusal> {
    let (root, mounts) = (binding_root(container, reply)?, container.path().child("volumeMounts"));
    let folders = container.mounts().iter().map(|mount| text(&mount["mountPath"]).trim_end_matches('/'));
    let first_mount_at: HashMap<_, _> = folders.enumerate().rev().map(|(index, folder)| (folder, index)).collect();
    for (claim, volume) in volumes {
        let folder = format!("{root}/{claim}");
        match first_mount_at.get(&*folder) {
            None => {
                reply.patch.add(
                    mounts.clone(),
                    "mountPath",
                    json!({"name": volume, "mountPath": folder, "readOnly": true}),
                );
            }
            Some(index) if container.mounts()[*index]["name"] == *volume => {}
            Some(index) => {
                let fix = format!("mount it elsewhere, or set {ROOT_VARIABLE} to another folder");
                return Err(Refusal::new(mounts.child(*index), format!("a claim has to be mounted at {folder}"), fix));
            }
        }
        reply.explain(format_args!("mounted {folder} in {}", container.name()));
    }
    Ok(())
}

fn gate(request: &PodRequest<'_>, claims: &BTreeSet<&str>, reply: &mut Reply) -> Result<()> {
    let (spec, gates) = (request.pod.spec(), path!["spec", "schedulingGates"]);
    let is_gated = request.pod.has_gate(GATE);
    let mut awaited = Vec::new();
    for claim in claims {
        if readiness(request.context.cluster, request.context.namespace, claim)? != Readiness::Ready {
            awaited.push(*claim);
        }
    }
    if spec["nodeName"].as_str().is_some_and(|node| !node.is_empty()) {
        // Kubernetes refuses a gate on a pod with nodeName, which another webhook may have set since the first
        // invocation.
        if is_gated {
            reply.patch.remove(gates.child(named(GATE)));
            reply.patch.remove(AWAITS_CLAIMS.field());
        }
        reply.explain("no gate, because the pod has a nodeName; it waits for the volumes");
    } else if is_gated || !awaited.is_empty() {
        reply.patch.add(gates, "name", json!({"name": GATE}));
        reply.patch.set_key(&AWAITS_CLAIMS, "true");
        reply.explain(format_args!("gated until these claims are bound: {}", awaited.join(", ")));
    } else {
        reply.explain("no gate, because every claim is bound");
    }
    Ok(())
}
