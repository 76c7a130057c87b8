//! One entry of the list, from what the user wrote to its settings.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;
use podsmith_api::json::pairs;
use podsmith_api::{Refusal, decode, names, path};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::container::{self, Resources};
use super::ordinals::HIGHEST;
use super::rules::{self, Strings};
use super::{Span, Template, kubernetes, ordinals, shortened};
use crate::setting::{PodField, Setting, Slot, toleration_identity};

/// Merging by name compares a template's entries with each other, for each pod.
const MAX_VALUES: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    name: String,
    /// Left blank, as an empty Helm value renders, it must not mean the first pod.
    #[serde(default, deserialize_with = "blank_as_empty")]
    ordinals: Option<Value>,
    replicas: Option<Value>,
    instance_name: Option<String>,
    generate_name: Option<String>,
    labels: Option<Strings>,
    annotations: Option<Strings>,
    node_name: Option<String>,
    node_selector: Option<Strings>,
    tolerations: Option<Vec<Value>>,
    affinity: Option<Value>,
    topology_spread_constraints: Option<Vec<Value>>,
    priority_class_name: Option<String>,
    active_deadline_seconds: Option<Value>,
    volumes: Option<Vec<Value>>,
    volume_claim_templates: Option<Vec<Claim>>,
    containers: Option<Value>,
    // The first container's. serde cannot both flatten a struct and refuse unknown keys.
    image: Option<String>,
    resources: Option<Resources>,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    env: Option<Vec<Value>>,
    volume_mounts: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// This and `kind` come along when a claim template is copied from a stored StatefulSet.
    #[serde(rename = "apiVersion")]
    _api_version: Option<String>,
    #[serde(rename = "kind")]
    _kind: Option<String>,
    metadata: ClaimMetadata,
    spec: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClaimMetadata {
    name: String,
    labels: Option<Strings>,
    annotations: Option<Strings>,
}

/// A refusal's field is given from the entry.
pub fn read(value: &Value) -> Result<Template, Refusal> {
    if !value.is_object() {
        return Err(Refusal::new(path![], "is not a map", "start each template with \"- name:\""));
    }
    let values = count_values(value);
    if values > MAX_VALUES {
        let problem = format!("has {values} values, and the limit is {MAX_VALUES}");
        return Err(Refusal::new(
            path![],
            problem,
            "move what pods share to the pod template, and write ordinals as ranges",
        ));
    }
    let mut entry: Entry = decode(value)?;
    if entry.name.is_empty() || !names::is_label_value(&entry.name) {
        return Err(Refusal::new(path!["name"], "cannot be a label's value", rules::LABEL_SPELLING));
    }
    let (ordinals, replicas) = entry.pods()?;
    let mut settings = vec![Setting::new(Slot::Name, entry.name.as_str())];
    entry.identity(ordinals.iter().map(|span| span.len()).sum::<u64>() + u64::from(replicas), &mut settings)?;
    entry.scheduling(&mut settings)?;
    entry.storage(&mut settings)?;

    let Entry { name, containers, image, resources, command, args, env, volume_mounts, .. } = entry;
    container::Fields { image, resources, command, args, env, volume_mounts }.read("", &mut settings)?;
    if let Some(containers) = containers {
        container::read_named(containers, &mut settings)?;
    }
    Ok(Template { name, ordinals, replicas, settings })
}

fn blank_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or(Value::Array(Vec::new()))))
}

impl Entry {
    fn pods(&self) -> Result<(Vec<Span>, u32), Refusal> {
        let not_a_count =
            || Refusal::new(path!["replicas"], "is not a count", format!("write a whole number from 0 to {HIGHEST}"));
        let replicas =
            self.replicas.as_ref().map(|value| ordinals::number(value).ok_or_else(not_a_count)).transpose()?;
        let Some(listed) = &self.ordinals else { return Ok((Vec::new(), replicas.unwrap_or(1))) };
        let spans = ordinals::spans(listed)?;
        let count: u64 = spans.iter().map(|span| span.len()).sum();
        match replicas {
            None => Ok((spans, 0)),
            Some(replicas) if u64::from(replicas) <= count => Ok((ordinals::lowest(spans, replicas), 0)),
            Some(replicas) => {
                let problem = format!("is {replicas}, but ordinals lists only {count}");
                Err(Refusal::new(path!["replicas"], problem, "remove replicas, or list more ordinals"))
            }
        }
    }

    fn identity(&mut self, pods: u64, settings: &mut Vec<Setting>) -> Result<(), Refusal> {
        if self.instance_name.is_some() && (pods > 1 || self.generate_name.is_some()) {
            let fix = "use it with one replica and no generateName, or use generateName alone";
            return Err(Refusal::new(path!["instanceName"], "is the whole name of one pod", fix));
        }
        if let Some(prefix) = self.generate_name.take() {
            if prefix.is_empty() || !names::is_dns_subdomain(&format!("{prefix}x")) || prefix.ends_with('.') {
                let problem = format!("{:?} cannot start a pod's name", shortened(&prefix));
                return Err(Refusal::new(path!["generateName"], problem, rules::NAME_SPELLING));
            }
            settings.push(Setting::new(Slot::Pod(PodField::GenerateName), prefix));
        }
        name_of_object(PodField::InstanceName, self.instance_name.take(), settings)?;

        let (labels, annotations) =
            (self.labels.take().unwrap_or_default(), self.annotations.take().unwrap_or_default());
        rules::metadata(&labels, &annotations)?;
        settings.extend(labels.into_iter().map(|(key, value)| Setting::new(Slot::Label(key), value)));
        settings.extend(annotations.into_iter().map(|(key, value)| Setting::new(Slot::Annotation(key), value)));
        Ok(())
    }

    fn scheduling(&mut self, settings: &mut Vec<Setting>) -> Result<(), Refusal> {
        name_of_object(PodField::NodeName, self.node_name.take(), settings)?;
        name_of_object(PodField::PriorityClass, self.priority_class_name.take(), settings)?;
        if let Some(selector) = self.node_selector.take().filter(|selector| !selector.is_empty()) {
            rules::labels("nodeSelector", &selector)?;
            settings.push(Setting::new(Slot::Pod(PodField::NodeSelector), json!(selector)));
        }
        if let Some(affinity) = self.affinity.take() {
            kubernetes::check::<k8s::Affinity>(&affinity).map_err(|mistake| mistake.under(&path!["affinity"]))?;
            if pairs(&affinity).next().is_some() {
                settings.push(Setting::new(Slot::Pod(PodField::Affinity), affinity));
            }
        }
        if let Some(deadline) = self.active_deadline_seconds.take() {
            let seconds = ordinals::number(&deadline).filter(|seconds| *seconds > 0);
            let refuse = || {
                Refusal::new(
                    path!["activeDeadlineSeconds"],
                    "is not a time",
                    format!("write whole seconds, from 1 to {HIGHEST}"),
                )
            };
            settings.push(Setting::new(Slot::Pod(PodField::Deadline), seconds.ok_or_else(refuse)?));
        }

        let spread = self.topology_spread_constraints.take().unwrap_or_default();
        let field = PodField::Spread.name();
        rules::list::<k8s::TopologySpreadConstraint>(field, &spread, &rules::SPREAD_IDENTITY, rules::spread)?;
        push_list(PodField::Spread, spread, settings);

        let tolerations = self.tolerations.take().unwrap_or_default();
        rules::list::<k8s::Toleration>("tolerations", &tolerations, &[], rules::toleration)?;
        let mut by_identity = BTreeMap::<_, Vec<_>>::new();
        for toleration in tolerations {
            by_identity.entry(toleration_identity(&toleration)).or_default().push(toleration);
        }
        settings
            .extend(by_identity.into_iter().map(|(identity, alike)| Setting::new(Slot::Toleration(identity), alike)));
        Ok(())
    }

    fn storage(&mut self, settings: &mut Vec<Setting>) -> Result<(), Refusal> {
        let volumes = self.volumes.take().unwrap_or_default();
        rules::list::<k8s::Volume>("volumes", &volumes, &["name"], rules::volume)?;
        push_list(PodField::Volumes, volumes, settings);

        let mut claims: Vec<Value> = Vec::new();
        for (index, claim) in self.volume_claim_templates.take().into_iter().flatten().enumerate() {
            let field = path!["volumeClaimTemplates", index];
            let claim = claim.read().map_err(|mistake| mistake.under(&field))?;
            if claims.iter().any(|other| other["metadata"]["name"] == claim["metadata"]["name"]) {
                return Err(Refusal::new(field, "an earlier entry has the same name", "keep one of them"));
            }
            claims.push(claim);
        }
        push_list(PodField::Claims, claims, settings);
        Ok(())
    }
}

impl Claim {
    fn read(self) -> Result<Value, Refusal> {
        let ClaimMetadata { name, labels, annotations } = self.metadata;
        let (labels, annotations) = (labels.unwrap_or_default(), annotations.unwrap_or_default());
        rules::volume_name(&name)
            .and_then(|()| rules::metadata(&labels, &annotations))
            .map_err(|mistake| mistake.under(&path!["metadata"]))?;
        let mut spec = self.spec.unwrap_or_default();
        spec.retain(|_, value| !value.is_null());
        let mut spec = Value::Object(spec);
        kubernetes::check::<k8s::PersistentVolumeClaimSpec>(&spec)
            .and_then(|()| rules::claim_size(&mut spec))
            .map_err(|mistake| mistake.under(&path!["spec"]))?;
        Ok(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec}))
    }
}

fn count_values(value: &Value) -> usize {
    let inside = match value {
        Value::Array(list) => list.iter().map(count_values).sum(),
        Value::Object(map) => map.values().map(count_values).sum(),
        _ => 0,
    };
    usize::max(inside, 1)
}

fn name_of_object(field: PodField, name: Option<String>, settings: &mut Vec<Setting>) -> Result<(), Refusal> {
    let Some(name) = name else { return Ok(()) };
    if !names::is_dns_subdomain(&name) {
        let problem = format!("{:?} is not a name", shortened(&name));
        return Err(Refusal::new(path![field.name()], problem, rules::NAME_SPELLING));
    }
    settings.push(Setting::new(Slot::Pod(field), name));
    Ok(())
}

fn push_list(field: PodField, entries: Vec<Value>, settings: &mut Vec<Setting>) {
    if !entries.is_empty() {
        settings.push(Setting::new(Slot::Pod(field), entries));
    }
}
