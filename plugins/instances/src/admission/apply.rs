//! Turns settings into a patch.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use podsmith_api::json::{items, pairs, text};
use podsmith_api::{Container, Patch, Pod, path};
use serde_json::{Value, json};

use crate::base::{Base, ContainersByName, claim_name};
use crate::keys::{RECORD, TEMPLATE};
use crate::list::SPREAD_IDENTITY;
use crate::overlay::{Overlay, stated_request};
use crate::setting::{ContainerField, PodField, Setting, SettingsByTarget, Target, toleration_identity};

/// Gives a pod its template's settings, and the record of them.
pub fn apply(overlay: &Overlay, base: Base<'_>, pod: Pod<'_>, patch: &mut Patch) {
    let (containers, originals) = (ContainersByName::of(pod), ContainersByName::of(base.template));
    let settings = SettingsByTarget::of(&overlay.settings);
    for setting in &overlay.settings {
        match &setting.target {
            Target::Name => patch.set_key(&TEMPLATE, text(&setting.value)),
            Target::Label(key) => patch.set_label(key, text(&setting.value)),
            Target::Annotation(key) => patch.set_annotation(key, text(&setting.value)),
            Target::Toleration(_) => {}
            Target::Pod(field) => pod_field(*field, setting, base, pod, patch),
            Target::Container(name, field) => {
                if let Some(container) = containers.get(name) {
                    container_field(field, setting, container, patch);
                    follow_limit(setting, &settings, base, originals.get(name), container, patch);
                }
            }
        }
    }
    let tolerations = overlay.settings.iter().filter(|setting| matches!(setting.target, Target::Toleration(_)));
    let tolerations: Vec<_> = tolerations.flat_map(Setting::entries).collect();
    override_entries("tolerations", &tolerations, toleration_identity, pod, patch);
    patch.set_key(&RECORD, overlay.record().to_string());
}

fn pod_field(field: PodField, setting: &Setting, base: Base<'_>, pod: Pod<'_>, patch: &mut Patch) {
    let value = || Value::clone(&setting.value);
    match field {
        PodField::InstanceName => {
            patch.set(path!["metadata", "name"], value());
            patch.remove(path!["metadata", "generateName"]);
        }
        PodField::GenerateName => patch.set(path!["metadata", "generateName"], value()),
        PodField::NodeName | PodField::Deadline => patch.set(path!["spec", field.name()], value()),
        PodField::NodeSelector | PodField::Affinity => {
            for (key, value) in pairs(&setting.value).filter(|(_, value)| !value.is_null()) {
                patch.set(path!["spec", field.name(), key], value.clone());
            }
        }
        PodField::PriorityClass if pod.spec()[field.name()] == *setting.value => {}
        PodField::PriorityClass => {
            patch.set(path!["spec", field.name()], value());
            // These came from the old PriorityClass. The API server refuses stale values, and fills in missing ones.
            patch.remove(path!["spec", "priority"]);
            patch.remove(path!["spec", "preemptionPolicy"]);
        }
        PodField::Spread => {
            let identity = |constraint: &Value| SPREAD_IDENTITY.map(|key| text(&constraint[key]).to_owned());
            override_entries(field.name(), &setting.entries().iter().collect::<Vec<_>>(), identity, pod, patch);
        }
        PodField::Volumes => {
            setting.entries().iter().for_each(|volume| patch.put(path!["spec", "volumes"], "name", volume.clone()));
        }
        PodField::AddedClaims => {
            let Some((owner, ordinal)) = base.owner.zip(pod.ordinal()) else { return };
            for name in setting.entries().iter().map(text) {
                let claim = json!({"claimName": claim_name(name, owner.direct(), ordinal)});
                patch.put(path!["spec", "volumes"], "name", json!({"name": name, "persistentVolumeClaim": claim}));
            }
        }
        PodField::Claims => {}
    }
}

fn container_field(field: &ContainerField, setting: &Setting, container: Container<'_>, patch: &mut Patch) {
    let at = match field.resource() {
        Some(resource) => container.path().join(&path!["resources", field.name(), resource.to_owned()]),
        None => container.path().child(field.name()),
    };
    let identity = match field {
        ContainerField::Env => "name",
        ContainerField::Mounts => "mountPath",
        ContainerField::Command | ContainerField::Args if setting.entries().is_empty() => return patch.remove(at),
        _ => return patch.set(at, Value::clone(&setting.value)),
    };
    if *field == ContainerField::Env {
        remove_duplicate_variables(setting, container, patch);
    }
    let own_paths = if *field == ContainerField::Mounts { mount_paths(container) } else { HashMap::new() };
    for mut entry in setting.entries().iter().cloned() {
        if let Some(path) = entry["mountPath"].as_str().and_then(|path| own_paths.get(path.trim_end_matches('/'))) {
            entry["mountPath"] = (*path).into();
        }
        patch.put(at.clone(), identity, entry);
    }
}

/// A container's mount paths as it writes them, by folder: `/data` and `/data/` are one.
fn mount_paths(container: Container<'_>) -> HashMap<&str, &str> {
    let paths = container.mounts().iter().rev().filter_map(|mount| mount["mountPath"].as_str());
    paths.map(|path| (path.trim_end_matches('/'), path)).collect()
}

/// A container may set a variable twice. The last one counts, so it would hide the override of the first.
fn remove_duplicate_variables(setting: &Setting, container: Container<'_>, patch: &mut Patch) {
    let mut is_seen: HashMap<_, _> = setting.entries().iter().map(|entry| (text(&entry["name"]), false)).collect();
    patch.remove_items(container.path().child("env"), container.env(), |variable| {
        is_seen.get_mut(text(&variable["name"])).is_some_and(|is_seen| std::mem::replace(is_seen, true))
    });
}

/// The API server has already defaulted a missing request to the old limit, so the request has to follow the new limit.
fn follow_limit(
    setting: &Setting,
    settings: &SettingsByTarget<'_>,
    base: Base<'_>,
    original: Option<Container<'_>>,
    container: Container<'_>,
    patch: &mut Patch,
) {
    let Target::Container(name, ContainerField::Limit(resource)) = &setting.target else { return };
    let request = Target::Container(name.clone(), ContainerField::Request(resource.clone()));
    let is_stated = settings.get(&request).is_some()
        || original.is_some_and(|original| stated_request(base, original, resource).is_some());
    if !is_stated {
        patch.set(container.path().join(&path!["resources", "requests", resource]), Value::clone(&setting.value));
    }
}

/// In a list of the pod's `spec`, removes the entries that share an identity with a given one, and appends the given.
fn override_entries<I: Eq + Hash>(
    list: &'static str,
    given: &[&Value],
    identity: impl Fn(&Value) -> I,
    pod: Pod<'_>,
    patch: &mut Patch,
) {
    if given.is_empty() {
        return;
    }
    let overridden: HashSet<_> = given.iter().map(|entry| identity(entry)).collect();
    let kept: HashSet<_> = given.iter().copied().collect();
    let is_replaced = |entry: &Value| overridden.contains(&identity(entry)) && !kept.contains(entry);
    patch.remove_items(path!["spec", list], items(&pod.spec()[list]), is_replaced);
    given.iter().for_each(|entry| patch.append(path!["spec", list], Value::clone(entry)));
}
