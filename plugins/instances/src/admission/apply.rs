//! Turns settings into a patch.

use podsmith_api::json::{items, pairs, text};
use podsmith_api::{Container, Patch, Pod, path};
use serde_json::{Value, json};

use crate::base::{Base, claim_name};
use crate::keys::{RECORD, TEMPLATE};
use crate::list::SPREAD_IDENTITY;
use crate::overlay::{Overlay, stated_request};
use crate::setting::{ContainerField, PodField, Setting, Target, toleration_identity};

/// Gives a pod its template's settings, and the record of them.
pub fn apply(overlay: &Overlay, base: Base<'_>, pod: Pod<'_>, patch: &mut Patch) {
    for setting in &overlay.settings {
        match &setting.target {
            Target::Name => patch.set_key(&TEMPLATE, text(&setting.value)),
            Target::Label(key) => patch.set_label(key, text(&setting.value)),
            Target::Annotation(key) => patch.set_annotation(key, text(&setting.value)),
            Target::Toleration(_) => {}
            Target::Pod(field) => pod_field(*field, setting, base, pod, patch),
            Target::Container(name, field) => {
                if let Some(container) = pod.container(name) {
                    container_field(field, setting, container, patch);
                    follow_limit(setting, overlay, base, container, patch);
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
    for mut entry in setting.entries().iter().cloned() {
        if *field == ContainerField::Mounts {
            match_base_mount_path(&mut entry, container);
        }
        patch.put(at.clone(), identity, entry);
    }
}

/// `/data` and `/data/` are one folder.
fn match_base_mount_path(mount: &mut Value, container: Container<'_>) {
    let folder = |mount: &Value| mount["mountPath"].as_str().map(|path| path.trim_end_matches('/').to_owned());
    if let Some(base) = container.mounts().iter().find(|base| folder(base).is_some() && folder(base) == folder(mount)) {
        mount["mountPath"] = base["mountPath"].clone();
    }
}

/// A container may set a variable twice. The last one counts, so it would hide the override of the first.
fn remove_duplicate_variables(setting: &Setting, container: Container<'_>, patch: &mut Patch) {
    let env = container.env();
    for (index, variable) in env.iter().enumerate().rev() {
        let same_name = |other: &Value| other["name"] == variable["name"];
        if setting.entries().iter().any(same_name) && env[..index].iter().any(same_name) {
            patch.remove(container.path().join(&path!["env", index]));
        }
    }
}

/// The API server has already defaulted a missing request to the old limit, so the request has to follow the new limit.
fn follow_limit(setting: &Setting, overlay: &Overlay, base: Base<'_>, container: Container<'_>, patch: &mut Patch) {
    let Target::Container(name, ContainerField::Limit(resource)) = &setting.target else { return };
    let request = Target::Container(name.clone(), ContainerField::Request(resource.clone()));
    let is_stated = overlay.settings.iter().any(|other| other.target == request)
        || base.template.container(name).is_some_and(|original| stated_request(base, original, resource).is_some());
    if !is_stated {
        patch.set(container.path().join(&path!["resources", "requests", resource]), Value::clone(&setting.value));
    }
}

/// In a list of the pod's `spec`, removes the entries that share an identity with a given one, and appends the given.
fn override_entries<I: PartialEq>(
    list: &'static str,
    given: &[&Value],
    identity: impl Fn(&Value) -> I,
    pod: Pod<'_>,
    patch: &mut Patch,
) {
    if given.is_empty() {
        return;
    }
    let overridden: Vec<_> = given.iter().map(|entry| identity(entry)).collect();
    for (index, entry) in items(&pod.spec()[list]).iter().enumerate().rev() {
        if overridden.contains(&identity(entry)) && !given.contains(&entry) {
            patch.remove(path!["spec", list, index]);
        }
    }
    given.iter().for_each(|entry| patch.append(path!["spec", list], Value::clone(entry)));
}
