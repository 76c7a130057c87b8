//! One thing that a template sets, and the place in a pod where it goes.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use podsmith_api::json::{items, text};
use podsmith_api::names;
use serde_json::Value;

/// A value for a target.
#[derive(Debug, Clone)]
pub struct Setting {
    pub target: Target,
    pub value: Arc<Value>,
    /// What a pod's record holds in place of the value.
    pub digest: Arc<str>,
}

impl Setting {
    pub fn new(target: Target, value: impl Into<Value>) -> Self {
        let value = value.into();
        Self { target, digest: names::digest(&[&value.to_string()]).into(), value: Arc::new(value) }
    }

    /// The entries of a value that is a list.
    pub fn entries(&self) -> &[Value] {
        items(&self.value)
    }
}

/// A place in a pod. What can change in a running pod has a target for each entry, so that each can be undone; the rest
/// has one for each field.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Target {
    /// The label that names the template.
    Name,
    Label(String),
    Annotation(String),
    /// The tolerations that have this [`toleration_identity`].
    Toleration(String),
    Pod(PodField),
    /// A field of the container that has this name. In a template, the first container's name is empty.
    Container(String, ContainerField),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PodField {
    InstanceName,
    GenerateName,
    NodeName,
    NodeSelector,
    Affinity,
    Spread,
    PriorityClass,
    Deadline,
    Volumes,
    /// The claim templates. They change claims, and not the pod.
    Claims,
    /// The names of the claim templates that the StatefulSet lacks, each of which is a volume of the pod.
    AddedClaims,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ContainerField {
    Image,
    Command,
    Args,
    Env,
    Mounts,
    Limit(String),
    Request(String),
}

/// Finds settings by their target, with an index if there are many.
pub struct SettingsByTarget<'a> {
    settings: &'a [Setting],
    index: OnceCell<HashMap<&'a Target, &'a Setting>>,
}

impl<'a> SettingsByTarget<'a> {
    pub fn of(settings: &'a [Setting]) -> Self {
        Self { settings, index: OnceCell::new() }
    }

    pub fn get(&self, target: &Target) -> Option<&'a Setting> {
        const MAX_SCANNED: usize = 32;
        if self.settings.len() <= MAX_SCANNED {
            return self.settings.iter().find(|setting| setting.target == *target);
        }
        let index = || self.settings.iter().rev().map(|setting| (&setting.target, setting)).collect();
        self.index.get_or_init(index).get(target).copied()
    }
}

impl PodField {
    const ALL: [Self; 11] = [
        Self::InstanceName,
        Self::GenerateName,
        Self::NodeName,
        Self::NodeSelector,
        Self::Affinity,
        Self::Spread,
        Self::PriorityClass,
        Self::Deadline,
        Self::Volumes,
        Self::Claims,
        Self::AddedClaims,
    ];

    /// Its name in a template and in a record, and for most in a pod's `spec`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InstanceName => "instanceName",
            Self::GenerateName => "generateName",
            Self::NodeName => "nodeName",
            Self::NodeSelector => "nodeSelector",
            Self::Affinity => "affinity",
            Self::Spread => "topologySpreadConstraints",
            Self::PriorityClass => "priorityClassName",
            Self::Deadline => "activeDeadlineSeconds",
            Self::Volumes => "volumes",
            Self::Claims => "volumeClaimTemplates",
            Self::AddedClaims => "addedClaims",
        }
    }
}

impl ContainerField {
    /// Its key in a container, or for a resource in the container's `resources`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Command => "command",
            Self::Args => "args",
            Self::Env => "env",
            Self::Mounts => "volumeMounts",
            Self::Limit(_) => "limits",
            Self::Request(_) => "requests",
        }
    }

    /// The resource that it limits or requests.
    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::Limit(resource) | Self::Request(resource) => Some(resource),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        match text.split_once('/') {
            Some(("limits", resource)) => Some(Self::Limit(resource.into())),
            Some(("requests", resource)) => Some(Self::Request(resource.into())),
            _ => [Self::Image, Self::Command, Self::Args, Self::Env, Self::Mounts]
                .into_iter()
                .find(|field| field.name() == text),
        }
    }
}

impl Target {
    /// Reads what [`Display`](fmt::Display) wrote. `None` for a target that only a later release knows.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/') {
            None if text == "name" => Some(Self::Name),
            None => PodField::ALL.into_iter().find(|field| field.name() == text).map(Self::Pod),
            Some(("labels", key)) => Some(Self::Label(key.into())),
            Some(("annotations", key)) => Some(Self::Annotation(key.into())),
            Some(("tolerations", identity)) => Some(Self::Toleration(identity.into())),
            Some(("containers", rest)) => {
                let (container, field) = rest.split_once('/')?;
                Some(Self::Container(container.into(), ContainerField::parse(field)?))
            }
            Some(_) => None,
        }
    }
}

/// Its name in a record. Running pods carry these, so they never change.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => f.write_str("name"),
            Self::Label(key) => write!(f, "labels/{key}"),
            Self::Annotation(key) => write!(f, "annotations/{key}"),
            Self::Toleration(identity) => write!(f, "tolerations/{identity}"),
            Self::Pod(field) => f.write_str(field.name()),
            Self::Container(container, field) => {
                write!(f, "containers/{container}/{}", field.name())?;
                field.resource().map_or(Ok(()), |resource| write!(f, "/{resource}"))
            }
        }
    }
}

/// What decides whether one toleration overrides another: its key and its effect.
pub fn toleration_identity(toleration: &Value) -> String {
    names::digest(&[text(&toleration["key"]), text(&toleration["effect"])])
}
