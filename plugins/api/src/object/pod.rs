//! A pod or a pod template, and its containers.

use std::ops::Deref;

use serde_json::Value;

use super::{Object, WorkloadKind};
use crate::json::{Lookup, items, text};
use crate::{Path, named, path};

pub(crate) const DEFAULT_SCHEDULER: &str = "default-scheduler";
pub(super) const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
pub(crate) const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";

/// A pod or a pod template. It has all of [`Object`]'s methods too.
#[derive(Debug, Clone, Copy)]
pub struct Pod<'a> {
    object: Object<'a>,
    spec: &'a Value,
}

/// A container or an init container.
#[derive(Debug, Clone, Copy)]
pub struct Container<'a> {
    json: &'a Value,
    list: &'static str,
}

impl<'a> Pod<'a> {
    /// Views a JSON value.
    pub fn new(json: &'a Value) -> Self {
        Self { object: Object::new(json), spec: json.at("spec") }
    }

    /// The raw `spec`.
    pub fn spec(self) -> &'a Value {
        self.spec
    }

    /// `spec.schedulerName`, with Kubernetes' default.
    pub fn scheduler_name(self) -> &'a str {
        self.spec().at("schedulerName").as_str().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_SCHEDULER)
    }

    /// Whether it has the scheduling gate of this name.
    pub fn has_gate(self, name: &str) -> bool {
        items(self.spec().at("schedulingGates")).iter().any(|gate| gate["name"] == name)
    }

    /// `spec.volumes`
    pub fn volumes(self) -> &'a [Value] {
        items(self.spec().at("volumes"))
    }

    /// `spec.containers`
    pub fn containers(self) -> impl ExactSizeIterator<Item = Container<'a>> + Clone {
        self.containers_in("containers")
    }

    /// `spec.initContainers`
    pub fn init_containers(self) -> impl ExactSizeIterator<Item = Container<'a>> + Clone {
        self.containers_in("initContainers")
    }

    /// Init containers, then containers.
    pub fn all_containers(self) -> impl Iterator<Item = Container<'a>> + Clone {
        self.init_containers().chain(self.containers())
    }

    /// The container or init container of this name.
    pub fn container(self, name: &str) -> Option<Container<'a>> {
        self.all_containers().find(|container| container.name() == name)
    }

    /// Its ordinal in a StatefulSet, or its completion index in an Indexed Job.
    pub fn ordinal(self) -> Option<u32> {
        let ordinal = match self.controller()?.workload_kind()? {
            WorkloadKind::StatefulSet => self.label(POD_INDEX).or_else(|| self.name().rsplit('-').next()),
            WorkloadKind::Job => self.annotation(COMPLETION_INDEX),
            _ => None,
        };
        ordinal?.parse().ok()
    }

    fn containers_in(self, field: &'static str) -> impl ExactSizeIterator<Item = Container<'a>> + Clone {
        items(self.spec().at(field)).iter().map(move |json| Container { json, list: field })
    }
}

impl<'a> Deref for Pod<'a> {
    type Target = Object<'a>;

    fn deref(&self) -> &Object<'a> {
        &self.object
    }
}

impl<'a> Container<'a> {
    /// The raw container.
    pub fn json(self) -> &'a Value {
        self.json
    }

    /// Its name.
    pub fn name(self) -> &'a str {
        text(self.json.at("name"))
    }

    /// Its path in the pod. That goes by name, so it stays right after a container is inserted ahead of this one.
    pub fn path(self) -> Path {
        path!["spec", self.list, named(self.name())]
    }

    /// Whether it is an init container, native sidecars included.
    pub fn is_init(self) -> bool {
        self.list == "initContainers"
    }

    /// Whether it is a native sidecar: an init container that keeps running.
    pub fn is_sidecar(self) -> bool {
        self.is_init() && self.json.at("restartPolicy") == "Always"
    }

    /// `env`
    pub fn env(self) -> &'a [Value] {
        items(self.json.at("env"))
    }

    /// `volumeMounts`
    pub fn mounts(self) -> &'a [Value] {
        items(self.json.at("volumeMounts"))
    }
}
