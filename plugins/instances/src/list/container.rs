//! The container fields of an entry.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;
use podsmith_api::{Path, Refusal, decode, names, path};
use serde::Deserialize;
use serde_json::Value;

use super::kubernetes::UnknownFields;
use super::{truncated, validation};
use crate::setting::{ContainerField, Setting, Target};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fields {
    pub image: Option<String>,
    pub resources: Option<Resources>,
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Value>>,
    pub volume_mounts: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resources {
    limits: Option<BTreeMap<String, Value>>,
    requests: Option<BTreeMap<String, Value>>,
}

/// Reads `containers`: a map by name, or a list whose entries have a `name`, as in a pod.
pub fn read_named(containers: Value, settings: &mut Vec<Setting>, unknown: &UnknownFields) -> Result<(), Refusal> {
    let named: Vec<(Path, Value, Value)> = match containers {
        Value::Object(map) => {
            map.into_iter().map(|(name, fields)| (path!["containers", &name], name.into(), fields)).collect()
        }
        Value::Array(list) => {
            let split = |(index, mut fields): (usize, Value)| {
                let name = fields.as_object_mut().and_then(|fields| fields.remove("name"));
                (path!["containers", index], name.unwrap_or_default(), fields)
            };
            list.into_iter().enumerate().map(split).collect()
        }
        _ => {
            return Err(Refusal::new(
                path!["containers"],
                "is not a map",
                "give each container's fields under its name",
            ));
        }
    };
    let mut seen = std::collections::BTreeSet::new();
    for (field, name, fields) in &named {
        let Some(name) = name.as_str().filter(|name| names::is_dns_label(name)) else {
            return Err(Refusal::new(field.clone(), "names no container", "give the name that the pod template has"));
        };
        if !seen.insert(name) {
            return Err(Refusal::new(field.clone(), "an earlier entry has the same name", "keep one of them"));
        }
        decode::<Fields>(fields)
            .and_then(|fields| fields.read(name, settings, unknown))
            .map_err(|refusal| refusal.under(field))?;
    }
    Ok(())
}

impl Fields {
    pub fn read(self, container: &str, settings: &mut Vec<Setting>, unknown: &UnknownFields) -> Result<(), Refusal> {
        let mut set =
            |field, value: Value| settings.push(Setting::new(Target::Container(container.into(), field), value));
        if let Some(image) = self.image {
            if image.is_empty() || image.contains(char::is_whitespace) {
                let problem = format!("{:?} is not an image", truncated(&image));
                return Err(Refusal::new(path!["image"], problem, "write one such as postgres:17, or remove it"));
            }
            set(ContainerField::Image, image.into());
        }
        for (field, words) in [(ContainerField::Command, self.command), (ContainerField::Args, self.args)] {
            if let Some(words) = words {
                set(field, words.into());
            }
        }
        if let Some(env) = self.env.filter(|env| !env.is_empty()) {
            validation::list::<k8s::EnvVar>("env", &env, &["name"], validation::variable, unknown)?;
            set(ContainerField::Env, env.into());
        }
        if let Some(mounts) = self.volume_mounts.filter(|mounts| !mounts.is_empty()) {
            validation::list::<k8s::VolumeMount>("volumeMounts", &mounts, &["mountPath"], validation::mount, unknown)?;
            set(ContainerField::Mounts, mounts.into());
        }
        let Resources { limits, requests } = self.resources.unwrap_or_default();
        let limits = limits.into_iter().flatten().map(|(name, amount)| (ContainerField::Limit(name), amount));
        let requests = requests.into_iter().flatten().map(|(name, amount)| (ContainerField::Request(name), amount));
        for (field, amount) in limits.chain(requests) {
            let resource = field.resource().unwrap_or_default();
            let under = |refusal: Refusal| refusal.under(&path!["resources", field.name(), resource.to_owned()]);
            let amount = validation::resource(resource, &amount).map_err(under)?;
            set(field, amount.to_string().into());
        }
        Ok(())
    }
}
