//! What it takes to give a running pod its desired state.

use podsmith_api::json::items;
use podsmith_api::keys::PREFIX;
use podsmith_api::resources::POD;
use podsmith_api::{Container, Pod, WorkloadKind};
use podsmith_control::{ApiError, Client};
use serde_json::{Value, json};

use super::desired::Desired;
use super::live_pod::{restarts_on_resize, starts, status_of};
use crate::keys::{RECORD, RESTARTS, TEMPLATE};
use crate::overlay::{RESERVED, amount};
use crate::record::Record;
use crate::setting::{ContainerField, PodField, Target, toleration_identity};

/// What a target's new value does to a running pod, mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// The pod has the value already, so only its record changes.
    None,
    /// A label or an annotation.
    Metadata,
    /// A part of the spec that the API server may let change with no restart.
    NoRestart,
    Restart,
    Replace,
}

/// Whether the API server would let a change be made in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InPlace {
    Allowed,
    /// Not for any pod.
    Refused,
    /// Not on this pod's node.
    RefusedForNode,
}

/// From Kubernetes 1.36, the API server itself refuses a resize that the pod's node cannot hold or does not support.
pub fn is_refused_for_node(error: &ApiError) -> bool {
    error.is_forbidden() && error.causes.iter().any(|cause| cause == "NodeCapacity" || cause == "UnsupportedPlatform")
}

/// The targets in which a pod's record and its desired state differ.
pub struct Change<'a> {
    desired: &'a Desired,
    live: Pod<'a>,
    /// The pod as the whole chain would make it now.
    predicted: Pod<'a>,
    targets: Vec<(Target, Effect)>,
}

impl<'a> Change<'a> {
    pub fn new(desired: &'a Desired, live: &'a Value, predicted: &'a Value) -> Self {
        let mut change = Self { desired, live: Pod::new(live), predicted: Pod::new(predicted), targets: Vec::new() };
        let mut targets = change.record().differences(&desired.record);
        // The request may follow the limit, and the label may have been changed by hand.
        let implied = targets.iter().filter_map(|target| match target {
            Target::Container(name, ContainerField::Limit(resource)) => {
                Some(Target::Container(name.clone(), ContainerField::Request(resource.clone())))
            }
            _ => None,
        });
        let implied: Vec<_> = implied.chain([Target::Name]).filter(|target| !targets.contains(target)).collect();
        targets.extend(implied);
        change.targets = targets.into_iter().map(|target| (target.clone(), change.effect_of(&target))).collect();
        change
    }

    pub fn effect(&self) -> Effect {
        self.targets.iter().map(|(_, effect)| *effect).max().unwrap_or(Effect::None)
    }

    /// The fields that have the strongest effect, for an event.
    pub fn summary(&self) -> String {
        self.summary_of(self.effect(), 5)
    }

    /// The fields that have at least this effect, up to `most` of them.
    pub fn summary_of(&self, least: Effect, most: usize) -> String {
        let name = |(target, _): &(Target, Effect)| match target {
            Target::Toleration(_) => "tolerations".to_owned(),
            other => other.to_string(),
        };
        let mut names: Vec<_> =
            self.targets.iter().filter(|(_, effect)| *effect >= least).map(name).take(most).collect();
        names.dedup();
        names.join(", ")
    }

    /// The part of the change whose effect is at most `most`, if that changes anything.
    pub fn up_to(&self, most: Effect) -> Option<Self> {
        // A pod keeps its label, and so stays in the watch, for as long as it has anything of its template.
        let is_taken = |(target, effect): &&(Target, Effect)| {
            *effect <= most && (*target != Target::Name || self.desired.index.is_some())
        };
        let targets: Vec<_> = self.targets.iter().filter(is_taken).cloned().collect();
        targets.iter().any(|(_, effect)| *effect > Effect::None).then_some(Self { targets, ..*self })
    }

    /// Whether it changes a container's CPU or memory.
    pub fn resizes(&self) -> bool {
        self.patches().0.is_some()
    }

    /// Tries it as a dry run.
    pub async fn try_in_place(&self, client: &Client) -> Result<InPlace, ApiError> {
        match self.apply(client, true).await {
            // Not found is the answer of a cluster that has no `resize`.
            Err(error) if error.code == 422 || error.is_not_found() => Ok(InPlace::Refused),
            Err(error) if is_refused_for_node(&error) => Ok(InPlace::RefusedForNode),
            other => other.map(|()| InPlace::Allowed),
        }
    }

    /// Changes the pod in place. The record is written last, so whatever fails before it is tried again.
    pub async fn apply(&self, client: &Client, dry_run: bool) -> Result<(), ApiError> {
        let pods = client.at(POD, self.desired.owner.direct().namespace());
        let pods = if dry_run { pods.dry_run() } else { pods };
        let (resize, mut rest) = self.patches();
        let mut version = self.live.json()["metadata"]["resourceVersion"].clone();
        if let Some(mut resize) = resize {
            resize["metadata"] = json!({"resourceVersion": version});
            let resized = pods.subresource("resize").strategic_merge(self.live.name(), &resize).await?;
            version = resized["metadata"]["resourceVersion"].clone();
        }
        rest["metadata"]["resourceVersion"] = version;
        pods.strategic_merge(self.live.name(), &rest).await.map(drop)
    }

    /// Strategic merge patches, for the `resize` subresource and for the pod.
    fn patches(&self) -> (Option<Value>, Value) {
        let (mut resize, mut rest) = (json!({}), json!({"metadata": {}}));
        let (mut record, mut marks) = (self.record(), Vec::new());
        let mut tolerations = items(&self.live.spec()["tolerations"]).to_vec();
        for (target, effect) in &self.targets {
            record.copy_from(&self.desired.record, target);
            if *effect == Effect::None {
                continue;
            }
            let value = value_in(self.predicted, target);
            match target {
                Target::Name => rest["metadata"]["labels"][TEMPLATE.name] = value,
                Target::Label(key) => rest["metadata"]["labels"][key] = value,
                Target::Annotation(key) => rest["metadata"]["annotations"][key] = value,
                Target::Pod(field) => rest["spec"][field.name()] = value,
                Target::Toleration(identity) => {
                    tolerations.retain(|toleration| toleration_identity(toleration) != *identity);
                    tolerations.extend_from_slice(items(&value));
                    rest["spec"]["tolerations"] = tolerations.clone().into();
                }
                Target::Container(name, field) => {
                    let Some(container) = self.live.container(name) else { continue };
                    match field.resource() {
                        Some(resource) => entry(&mut resize, container)["resources"][field.name()][resource] = value,
                        None => {
                            entry(&mut rest, container)[field.name()] = value;
                            marks
                                .extend(starts(status_of(self.live, container)).map(|count| format!("{name}={count}")));
                        }
                    }
                }
            }
        }
        rest["metadata"]["annotations"][RECORD.name] = (!record.is_empty()).then(|| record.to_string()).into();
        if !marks.is_empty() {
            rest["metadata"]["annotations"][RESTARTS.name] = marks.join(",").into();
        }
        (resize.get("spec").is_some().then_some(resize), rest)
    }

    fn record(&self) -> Record {
        Record::parse(self.live.get(&RECORD).unwrap_or_default())
    }

    fn effect_of(&self, target: &Target) -> Effect {
        if value_in(self.live, target) == value_in(self.predicted, target) {
            return if self.was_rewritten(target) { Effect::Replace } else { Effect::None };
        }
        match target {
            // Other plugins read `podsmith.dev/` keys, and only when a pod is created.
            Target::Label(key) | Target::Annotation(key) if key.starts_with(PREFIX) => Effect::Replace,
            Target::Name | Target::Label(_) | Target::Annotation(_) => Effect::Metadata,
            Target::Toleration(_) | Target::Pod(PodField::Deadline) => Effect::NoRestart,
            Target::Pod(_) => Effect::Replace,
            Target::Container(name, field) => {
                match (self.live.container(name).filter(|it| self.is_from_template(*it)), field.resource()) {
                    // An init container has run, and would not run again.
                    (Some(container), _) if container.is_init() && !container.is_sidecar() => Effect::Replace,
                    (Some(container), Some(resource @ ("cpu" | "memory"))) => {
                        if restarts_on_resize(container, resource) { Effect::Restart } else { Effect::NoRestart }
                    }
                    (Some(_), None) if *field == ContainerField::Image => Effect::Restart,
                    _ => Effect::Replace,
                }
            }
        }
    }

    /// Whether a later plugin moves this target's value elsewhere, so that an edit does not show in the target itself.
    fn was_rewritten(&self, target: &Target) -> bool {
        match target {
            // An executor that runs the image in a container of its own.
            Target::Container(name, ContainerField::Image) => {
                let [live, predicted] = [self.live, self.predicted].map(|pod| pod.container(name).map(|it| it.json()));
                live.zip(predicted).is_some_and(|(live, predicted)| items(&live["args"]) != items(&predicted["args"]))
            }
            // A FUSE volume and its mounts become the arguments of injected containers.
            Target::Pod(PodField::Volumes) | Target::Container(_, ContainerField::Mounts) => {
                self.live.init_containers().any(|container| container.name().starts_with(RESERVED))
            }
            _ => false,
        }
    }

    /// Whether a container came from the owner's template, and was not injected. A standalone ReplicaSet keeps no
    /// revisions, so its template may have gained the name of an injected container since the pod was made.
    fn is_from_template(&self, container: Container<'_>) -> bool {
        let (owner, security) = (&self.desired.owner, &container.json()["securityContext"]);
        let is_powerful = security["privileged"] == true || !items(&security["capabilities"]["add"]).is_empty();
        owner.direct().template().container(container.name()).is_some()
            && !container.name().starts_with(RESERVED)
            && !(is_powerful && owner.top().kind() == WorkloadKind::ReplicaSet)
    }
}

/// What a pod has in a target, in a form in which equal values compare equal.
fn value_in(pod: Pod<'_>, target: &Target) -> Value {
    match target {
        Target::Name => pod.get(&TEMPLATE).into(),
        Target::Label(key) => pod.label(key).into(),
        Target::Annotation(key) => pod.annotation(key).into(),
        Target::Toleration(identity) => {
            let all = items(&pod.spec()["tolerations"]).iter();
            all.filter(|toleration| toleration_identity(toleration) == *identity).cloned().collect()
        }
        Target::Pod(PodField::InstanceName) => pod.name().into(),
        Target::Pod(PodField::GenerateName) => pod.generate_name().into(),
        Target::Pod(PodField::Claims) => Value::Null,
        Target::Pod(PodField::AddedClaims) => pod.volumes().into(),
        Target::Pod(field) => pod.spec()[field.name()].clone(),
        Target::Container(name, field) => {
            let container = pod.container(name).map_or(&Value::Null, Container::json);
            match field.resource() {
                Some(resource) => {
                    amount(&container["resources"][field.name()][resource]).map(|it| it.to_string()).into()
                }
                None => container[field.name()].clone(),
            }
        }
    }
}

/// A container's entry in a strategic merge patch.
fn entry<'p>(patch: &'p mut Value, container: Container<'_>) -> &'p mut Value {
    let list = &mut patch["spec"][if container.is_init() { "initContainers" } else { "containers" }];
    let mut containers = items(list).to_vec();
    let position = containers.iter().position(|entry| entry["name"] == container.name()).unwrap_or_else(|| {
        containers.push(json!({"name": container.name()}));
        containers.len() - 1
    });
    *list = containers.into();
    &mut list[position]
}
