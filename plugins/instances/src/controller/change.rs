//! What it takes to give a running pod its goal.

use podsmith_api::json::items;
use podsmith_api::keys::PREFIX;
use podsmith_api::resources::POD;
use podsmith_api::{Container, Pod, WorkloadKind};
use podsmith_control::{ApiError, Client};
use serde_json::{Value, json};

use super::goal::Goal;
use super::running::{restarts_on_resize, starts, status_of};
use crate::fit::{RESERVED, amount};
use crate::keys::{RECORD, RESTARTS, TEMPLATE};
use crate::record::Record;
use crate::setting::{ContainerField, PodField, Slot, toleration_identity};

/// What a slot's new value does to a running pod, mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// The pod has the value already, so only its record changes.
    None,
    /// A label or an annotation.
    Metadata,
    /// A part of the spec that the API server may let change with no restart.
    Quiet,
    Restart,
    Replace,
}

/// The slots in which a pod's record and its goal differ.
pub struct Change<'a> {
    goal: &'a Goal,
    live: Pod<'a>,
    /// The pod as the whole chain would make it now.
    predicted: Pod<'a>,
    slots: Vec<(Slot, Effect)>,
}

impl<'a> Change<'a> {
    pub fn new(goal: &'a Goal, live: &'a Value, predicted: &'a Value) -> Self {
        let mut change = Self { goal, live: Pod::new(live), predicted: Pod::new(predicted), slots: Vec::new() };
        let mut slots = change.record().differences(&goal.record);
        // The request may follow the limit, and the label may have been changed by hand.
        let implied = slots.iter().filter_map(|slot| match slot {
            Slot::Container(name, ContainerField::Limit(resource)) => {
                Some(Slot::Container(name.clone(), ContainerField::Request(resource.clone())))
            }
            _ => None,
        });
        let implied: Vec<_> = implied.chain([Slot::Name]).filter(|slot| !slots.contains(slot)).collect();
        slots.extend(implied);
        change.slots = slots.into_iter().map(|slot| (slot.clone(), change.effect_of(&slot))).collect();
        change
    }

    pub fn effect(&self) -> Effect {
        self.slots.iter().map(|(_, effect)| *effect).max().unwrap_or(Effect::None)
    }

    /// The fields that have the strongest effect, for an event.
    pub fn summary(&self) -> String {
        self.summary_of(self.effect(), 5)
    }

    /// The fields that have at least this effect, up to `most` of them.
    pub fn summary_of(&self, least: Effect, most: usize) -> String {
        let name = |(slot, _): &(Slot, Effect)| match slot {
            Slot::Toleration(_) => "tolerations".to_owned(),
            other => other.to_string(),
        };
        let mut names: Vec<_> = self.slots.iter().filter(|(_, effect)| *effect >= least).map(name).take(most).collect();
        names.dedup();
        names.join(", ")
    }

    /// The part that goes no further than `most`, if there is any to do.
    pub fn up_to(&self, most: Effect) -> Option<Self> {
        // A pod keeps its label, and so stays in the watch, for as long as it has anything of its template.
        let is_taken =
            |(slot, effect): &&(Slot, Effect)| *effect <= most && (*slot != Slot::Name || self.goal.index.is_some());
        let slots: Vec<_> = self.slots.iter().filter(is_taken).cloned().collect();
        slots.iter().any(|(_, effect)| *effect > Effect::None).then_some(Self { slots, ..*self })
    }

    /// Whether it changes a container's CPU or memory.
    pub fn resizes(&self) -> bool {
        self.patches().0.is_some()
    }

    /// Whether the API server would let it be made in place.
    pub async fn is_allowed(&self, client: &Client) -> Result<bool, ApiError> {
        match self.apply(client, true).await {
            // Not found is the answer of a cluster that has no `resize`.
            Err(error) if error.code == 422 || error.is_not_found() => Ok(false),
            other => other.map(|()| true),
        }
    }

    /// Changes the pod in place. The record is written last, so whatever fails before it is tried again.
    pub async fn apply(&self, client: &Client, dry_run: bool) -> Result<(), ApiError> {
        let pods = client.at(POD, self.goal.owner.direct().namespace());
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
        for (slot, effect) in &self.slots {
            record.follow(&self.goal.record, slot);
            if *effect == Effect::None {
                continue;
            }
            let value = value_in(self.predicted, slot);
            match slot {
                Slot::Name => rest["metadata"]["labels"][TEMPLATE.name] = value,
                Slot::Label(key) => rest["metadata"]["labels"][key] = value,
                Slot::Annotation(key) => rest["metadata"]["annotations"][key] = value,
                Slot::Pod(field) => rest["spec"][field.name()] = value,
                Slot::Toleration(identity) => {
                    tolerations.retain(|toleration| toleration_identity(toleration) != *identity);
                    tolerations.extend_from_slice(items(&value));
                    rest["spec"]["tolerations"] = tolerations.clone().into();
                }
                Slot::Container(name, field) => {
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

    fn effect_of(&self, slot: &Slot) -> Effect {
        if value_in(self.live, slot) == value_in(self.predicted, slot) {
            return if self.was_rewritten(slot) { Effect::Replace } else { Effect::None };
        }
        match slot {
            // Other plugins act on these, and only as a pod is created.
            Slot::Label(key) | Slot::Annotation(key) if key.starts_with(PREFIX) => Effect::Replace,
            Slot::Name | Slot::Label(_) | Slot::Annotation(_) => Effect::Metadata,
            Slot::Toleration(_) | Slot::Pod(PodField::Deadline) => Effect::Quiet,
            Slot::Pod(_) => Effect::Replace,
            Slot::Container(name, field) => {
                match (self.live.container(name).filter(|it| self.is_owners(*it)), field.resource()) {
                    // An init container has run, and would not run again.
                    (Some(container), _) if container.is_init() && !container.is_sidecar() => Effect::Replace,
                    (Some(container), Some(resource @ ("cpu" | "memory"))) => {
                        if restarts_on_resize(container, resource) { Effect::Restart } else { Effect::Quiet }
                    }
                    (Some(_), None) if *field == ContainerField::Image => Effect::Restart,
                    _ => Effect::Replace,
                }
            }
        }
    }

    /// Whether a later plugin moves this slot's value elsewhere, so that an edit does not show in the slot itself.
    fn was_rewritten(&self, slot: &Slot) -> bool {
        match slot {
            // An executor that runs the image in a container of its own.
            Slot::Container(name, ContainerField::Image) => {
                let [live, predicted] = [self.live, self.predicted].map(|pod| pod.container(name).map(|it| it.json()));
                live.zip(predicted).is_some_and(|(live, predicted)| items(&live["args"]) != items(&predicted["args"]))
            }
            // A FUSE volume and its mounts become the arguments of injected containers.
            Slot::Pod(PodField::Volumes) | Slot::Container(_, ContainerField::Mounts) => {
                self.live.init_containers().any(|container| container.name().starts_with(RESERVED))
            }
            _ => false,
        }
    }

    /// Whether a container came from the owner's template, and was not injected. A standalone ReplicaSet keeps no
    /// revisions, so its template may have gained the name of an injected container since the pod was made.
    fn is_owners(&self, container: Container<'_>) -> bool {
        let (owner, security) = (&self.goal.owner, &container.json()["securityContext"]);
        let is_powerful = security["privileged"] == true || !items(&security["capabilities"]["add"]).is_empty();
        owner.direct().template().container(container.name()).is_some()
            && !container.name().starts_with(RESERVED)
            && !(is_powerful && owner.top().kind() == WorkloadKind::ReplicaSet)
    }
}

/// What a pod has in a slot, in a form in which equal values compare equal.
fn value_in(pod: Pod<'_>, slot: &Slot) -> Value {
    match slot {
        Slot::Name => pod.get(&TEMPLATE).into(),
        Slot::Label(key) => pod.label(key).into(),
        Slot::Annotation(key) => pod.annotation(key).into(),
        Slot::Toleration(identity) => {
            let all = items(&pod.spec()["tolerations"]).iter();
            all.filter(|toleration| toleration_identity(toleration) == *identity).cloned().collect()
        }
        Slot::Pod(PodField::InstanceName) => pod.name().into(),
        Slot::Pod(PodField::GenerateName) => pod.generate_name().into(),
        Slot::Pod(PodField::Claims) => Value::Null,
        Slot::Pod(PodField::AddedClaims) => pod.volumes().into(),
        Slot::Pod(field) => pod.spec()[field.name()].clone(),
        Slot::Container(name, field) => {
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
