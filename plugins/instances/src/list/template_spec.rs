//! Parses one entry of the list, as the user wrote it, into a template.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;
use podsmith_api::json::pairs;
use podsmith_api::{Refusal, decode, names, path};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::container::{self, Resources};
use super::fallback::FallbackSpec;
use super::kubernetes::{self, UnknownFields};
use super::ordinals::HIGHEST;
use super::ordinals::{self, OrdinalRange};
use super::share::{Share, not_a_count};
use super::template::Template;
use super::truncated;
use super::validation::{self, Strings};
use crate::setting::{PodField, Setting, Target, toleration_identity};

/// A template is merged into each of its pods, however small their reviews are.
const MAX_VALUES: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TemplateSpec {
    name: String,
    /// An empty Helm value renders as a blank, which must be refused and not read as the default of one pod.
    #[serde(default, deserialize_with = "blank_as_empty")]
    ordinals: Option<Value>,
    replicas: Option<Value>,
    min_replicas: Option<Value>,
    max_replicas: Option<Value>,
    fallback: Option<FallbackSpec>,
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
    volume_claim_templates: Option<Vec<ClaimTemplateSpec>>,
    containers: Option<Value>,
    // The fields of the first container. They are repeated here because serde cannot
    // both flatten a struct and refuse unknown keys.
    image: Option<String>,
    resources: Option<Resources>,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    env: Option<Vec<Value>>,
    volume_mounts: Option<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClaimTemplateSpec {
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

/// A refusal's field is relative to the entry.
pub fn read(value: &Value, unknown: &UnknownFields) -> Result<Template, Refusal> {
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
    let mut spec: TemplateSpec = decode(value)?;
    if spec.name.is_empty() || !names::is_label_value(&spec.name) {
        return Err(Refusal::new(path!["name"], "cannot be a label's value", validation::LABEL_SPELLING));
    }
    let (ordinals, share) = spec.pods()?;
    let fallback = spec.fallback.take().map(FallbackSpec::read).transpose()?;
    let mut settings = vec![Setting::new(Target::Name, spec.name.as_str())];
    spec.identity(ordinals.iter().map(|range| range.len()).sum::<u64>() + u64::from(share.max), &mut settings)?;
    spec.scheduling(&mut settings, unknown)?;
    spec.storage(&mut settings, unknown)?;

    let TemplateSpec { name, containers, image, resources, command, args, env, volume_mounts, .. } = spec;
    container::Fields { image, resources, command, args, env, volume_mounts }.read("", &mut settings, unknown)?;
    if let Some(containers) = containers {
        container::read_named(containers, &mut settings, unknown)?;
    }
    Ok(Template { name, ordinals, share, fallback, settings })
}

fn blank_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or(Value::Array(Vec::new()))))
}

impl TemplateSpec {
    fn pods(&self) -> Result<(Vec<OrdinalRange>, Share), Refusal> {
        let replicas = self.replicas.as_ref();
        if let Some(share) = Share::read_percentage(replicas, self.min_replicas.as_ref(), self.max_replicas.as_ref())? {
            if self.ordinals.is_some() {
                let problem = "a percentage cannot be combined with ordinals";
                return Err(Refusal::new(path!["replicas"], problem, "keep one of them"));
            }
            return Ok((Vec::new(), share));
        }
        let replicas =
            replicas.map(|value| ordinals::number(value).ok_or_else(|| not_a_count("replicas"))).transpose()?;
        let Some(listed) = &self.ordinals else { return Ok((Vec::new(), Share::fixed(replicas.unwrap_or(1)))) };
        let ranges = ordinals::ranges(listed)?;
        let count: u64 = ranges.iter().map(|range| range.len()).sum();
        match replicas {
            None => Ok((ranges, Share::default())),
            Some(replicas) if u64::from(replicas) <= count => {
                Ok((ordinals::lowest(ranges, replicas), Share::default()))
            }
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
                let problem = format!("{:?} cannot start a pod's name", truncated(&prefix));
                return Err(Refusal::new(path!["generateName"], problem, validation::NAME_SPELLING));
            }
            settings.push(Setting::new(Target::Pod(PodField::GenerateName), prefix));
        }
        name_of_object(PodField::InstanceName, self.instance_name.take(), settings)?;

        let (labels, annotations) =
            (self.labels.take().unwrap_or_default(), self.annotations.take().unwrap_or_default());
        validation::metadata(&labels, &annotations)?;
        settings.extend(labels.into_iter().map(|(key, value)| Setting::new(Target::Label(key), value)));
        settings.extend(annotations.into_iter().map(|(key, value)| Setting::new(Target::Annotation(key), value)));
        Ok(())
    }

    fn scheduling(&mut self, settings: &mut Vec<Setting>, unknown: &UnknownFields) -> Result<(), Refusal> {
        name_of_object(PodField::NodeName, self.node_name.take(), settings)?;
        name_of_object(PodField::PriorityClass, self.priority_class_name.take(), settings)?;
        if let Some(selector) = self.node_selector.take().filter(|selector| !selector.is_empty()) {
            validation::labels("nodeSelector", &selector)?;
            settings.push(Setting::new(Target::Pod(PodField::NodeSelector), json!(selector)));
        }
        if let Some(affinity) = self.affinity.take() {
            kubernetes::check::<k8s::Affinity>(&affinity, unknown)
                .map_err(|refusal| refusal.under(&path!["affinity"]))?;
            if pairs(&affinity).next().is_some() {
                settings.push(Setting::new(Target::Pod(PodField::Affinity), affinity));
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
            settings.push(Setting::new(Target::Pod(PodField::Deadline), seconds.ok_or_else(refuse)?));
        }

        let spread = self.topology_spread_constraints.take().unwrap_or_default();
        let field = PodField::Spread.name();
        validation::list::<k8s::TopologySpreadConstraint>(
            field,
            &spread,
            &validation::SPREAD_IDENTITY,
            validation::spread,
            unknown,
        )?;
        push_list(PodField::Spread, spread, settings);

        let tolerations = self.tolerations.take().unwrap_or_default();
        validation::list::<k8s::Toleration>("tolerations", &tolerations, &[], validation::toleration, unknown)?;
        let mut by_identity = BTreeMap::<_, Vec<_>>::new();
        for toleration in tolerations {
            by_identity.entry(toleration_identity(&toleration)).or_default().push(toleration);
        }
        settings
            .extend(by_identity.into_iter().map(|(identity, alike)| Setting::new(Target::Toleration(identity), alike)));
        Ok(())
    }

    fn storage(&mut self, settings: &mut Vec<Setting>, unknown: &UnknownFields) -> Result<(), Refusal> {
        let volumes = self.volumes.take().unwrap_or_default();
        validation::list::<k8s::Volume>("volumes", &volumes, &["name"], validation::volume, unknown)?;
        push_list(PodField::Volumes, volumes, settings);

        let mut claims: Vec<Value> = Vec::new();
        for (index, claim) in self.volume_claim_templates.take().into_iter().flatten().enumerate() {
            let field = path!["volumeClaimTemplates", index];
            let claim = claim.read(unknown).map_err(|refusal| refusal.under(&field))?;
            if claims.iter().any(|other| other["metadata"]["name"] == claim["metadata"]["name"]) {
                return Err(Refusal::new(field, "an earlier entry has the same name", "keep one of them"));
            }
            claims.push(claim);
        }
        push_list(PodField::Claims, claims, settings);
        Ok(())
    }
}

impl ClaimTemplateSpec {
    fn read(self, unknown: &UnknownFields) -> Result<Value, Refusal> {
        let ClaimMetadata { name, labels, annotations } = self.metadata;
        let (labels, annotations) = (labels.unwrap_or_default(), annotations.unwrap_or_default());
        validation::volume_name(&name)
            .and_then(|()| validation::metadata(&labels, &annotations))
            .map_err(|refusal| refusal.under(&path!["metadata"]))?;
        let mut spec = self.spec.unwrap_or_default();
        spec.retain(|_, value| !value.is_null());
        let mut spec = Value::Object(spec);
        kubernetes::check::<k8s::PersistentVolumeClaimSpec>(&spec, unknown)
            .and_then(|()| validation::claim_size(&mut spec))
            .map_err(|refusal| refusal.under(&path!["spec"]))?;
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
        let problem = format!("{:?} is not a name", truncated(&name));
        return Err(Refusal::new(path![field.name()], problem, validation::NAME_SPELLING));
    }
    settings.push(Setting::new(Target::Pod(field), name));
    Ok(())
}

fn push_list(field: PodField, entries: Vec<Value>, settings: &mut Vec<Setting>) {
    if !entries.is_empty() {
        settings.push(Setting::new(Target::Pod(field), entries));
    }
}
