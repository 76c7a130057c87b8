//! Merges a template over a base pod template: what it sets there, and what conflicts with the base.

use std::cell::{LazyCell, OnceCell};
use std::collections::HashSet;

use podsmith_api::json::{items, pairs, size, text};
use podsmith_api::{Container, Preview, Quantity, Refusal, WorkloadKind, closest_match};
use serde_json::Value;

use crate::base::{Base, ContainersByName, claim_names};
use crate::keys::DELETION_COST;
use crate::list::{List, MAX_TEMPLATES, Template, refuse};
use crate::record::Record;
use crate::setting::{ContainerField, PodField, Setting, SettingsByTarget, Target};

/// Names with this prefix are reserved for the containers that podsmith adds.
pub const RESERVED: &str = "podsmith-";

/// How many of the base's containers a refusal suggests or lists.
const MAX_SUGGESTED: usize = 32;

/// An instance template, merged over a base pod template.
pub struct Overlay {
    /// The settings that can be applied, with every container named.
    pub settings: Vec<Setting>,
    /// Why the others cannot.
    pub conflicts: Vec<Refusal>,
}

impl Overlay {
    /// Merges the template at `index` over a base.
    pub fn new(list: &List, index: usize, base: Base<'_>) -> Self {
        Self::with_first(list, index, base, base.template.containers().next().map_or("", Container::name))
    }

    /// As [`new`](Self::new), with the name of the container that the top-level fields mean.
    pub fn with_first(list: &List, index: usize, base: Base<'_>, first: &str) -> Self {
        let template = &list.templates[index];
        let mut all = template.settings.clone();
        let (mut conflicts, written) = (Vec::new(), SettingsByTarget::of(&template.settings));
        for setting in &mut all {
            if let Target::Container(name, _) = &mut setting.target
                && name.is_empty()
            {
                name.push_str(first);
                if written.get(&setting.target).is_some() {
                    let problem = format!("{} is given both at the top level and under containers", setting.target);
                    conflicts.push(template.refuse(problem, "keep one of them"));
                }
            }
        }

        let check = Check::new(template, base, &all);
        let results: Vec<_> = all.iter().map(|setting| check.conflict(setting)).collect();
        let mut results = results.into_iter();
        all.retain(|_| match results.next().flatten() {
            None => true,
            Some(conflict) => {
                if !conflicts.contains(&conflict) {
                    conflicts.push(conflict);
                }
                false
            }
        });
        if base.kind() == Some(WorkloadKind::StatefulSet) {
            all.extend(added_claims(template, base));
        }
        // With percentages a pod's cost changes as others come and go, so the controller keeps it.
        if base.kind() == Some(WorkloadKind::ReplicaSet) && !list.split.has_percentages() {
            all.extend(deletion_cost(template, index, base));
        }
        Self { settings: all, conflicts }
    }

    /// What it sets a field of the pod to.
    pub fn get(&self, field: PodField) -> Option<&Value> {
        self.settings.iter().find(|setting| setting.target == Target::Pod(field)).map(|setting| &*setting.value)
    }

    pub fn record(&self) -> Record {
        Record::of(&self.settings)
    }
}

/// Refuses a list that is too long to check, since each of its templates is merged over the base.
pub fn check_cost(list: &List, base: Base<'_>) -> Result<(), Refusal> {
    let base = base.owner.map_or(base.template.json(), |owner| owner.direct().spec());
    if list.templates.len() < 2 || list.templates.len() * size(base) <= Preview::MAX_TOTAL_SIZE {
        return Ok(());
    }
    let problem =
        format!("its templates times the pod's values come to over {}, which is the limit", Preview::MAX_TOTAL_SIZE);
    Err(refuse(problem, format!("use at most {} templates", (Preview::MAX_TOTAL_SIZE / size(base)).max(1))))
}

fn added_claims(template: &Template, base: Base<'_>) -> Option<Setting> {
    let names = template.entries(PodField::Claims).iter().map(|claim| text(&claim["metadata"]["name"]));
    let own = LazyCell::new(|| base.owner.map(|owner| claim_names(owner.direct())).unwrap_or_default());
    let added: Vec<_> = names.filter(|name| !own.contains(name)).collect();
    (!added.is_empty()).then(|| Setting::new(Target::Pod(PodField::AddedClaims), added))
}

/// Makes a ReplicaSet remove base pods first, and then the templates' from the end of the list.
fn deletion_cost(template: &Template, index: usize, base: Base<'_>) -> Option<Setting> {
    let target = Target::Annotation(DELETION_COST.into());
    let of_base: i32 = base.template.annotation(DELETION_COST).and_then(|cost| cost.parse().ok()).unwrap_or(0);
    let cost = of_base.saturating_add(i32::try_from(MAX_TEMPLATES - index).ok()?);
    template.settings.iter().all(|setting| setting.target != target).then(|| Setting::new(target, cost.to_string()))
}

struct Check<'a> {
    template: &'a Template,
    base: Base<'a>,
    settings: SettingsByTarget<'a>,
    containers: ContainersByName<'a>,
    // The base's names. Each set is built when a setting first needs it.
    claims: OnceCell<HashSet<&'a str>>,
    volumes: OnceCell<HashSet<&'a str>>,
    selected_labels: OnceCell<HashSet<&'a str>>,
}

impl<'a> Check<'a> {
    fn new(template: &'a Template, base: Base<'a>, settings: &'a [Setting]) -> Self {
        let (containers, [claims, volumes, selected_labels]) =
            (ContainersByName::of(base.template), Default::default());
        Self { template, base, settings: SettingsByTarget::of(settings), containers, claims, volumes, selected_labels }
    }

    fn conflict(&self, setting: &Setting) -> Option<Refusal> {
        match &setting.target {
            Target::Label(key) => self.selected(key),
            Target::Pod(PodField::InstanceName) => self.instance_name(),
            Target::Pod(PodField::GenerateName) if self.base.kind() != Some(WorkloadKind::ReplicaSet) => {
                self.refuse("generateName works only on Deployments and ReplicaSets", "remove it")
            }
            Target::Pod(PodField::Volumes) => {
                setting.entries().iter().find_map(|volume| self.volume(text(&volume["name"])))
            }
            Target::Pod(PodField::Claims) if self.base.kind() != Some(WorkloadKind::StatefulSet) => self.refuse(
                "volumeClaimTemplates works only on StatefulSets",
                "give the pod an ephemeral volume, or a persistentVolumeClaim, under volumes",
            ),
            Target::Pod(PodField::Claims) => setting.entries().iter().find_map(|claim| self.claim(claim)),
            Target::Container(name, field) => match self.containers.get(name) {
                Some(_) if name.starts_with(RESERVED) => {
                    let problem = format!("container {name:?} has a name that is kept for podsmith's own containers");
                    self.refuse(problem, "override only your own")
                }
                None => self.unknown_container(name),
                Some(_) if *field == ContainerField::Mounts => {
                    setting.entries().iter().find_map(|mount| self.mount(mount))
                }
                Some(container) => self.amounts(container, field.resource()?),
            },
            _ => None,
        }
    }

    fn selected(&self, label: &str) -> Option<Refusal> {
        let owner = self.base.owner?;
        let selector = &owner.direct().spec()["selector"];
        let in_expressions = || items(&selector["matchExpressions"]).iter().map(|it| text(&it["key"])).collect();
        if selector["matchLabels"][label].is_null() && !self.selected_labels.get_or_init(in_expressions).contains(label)
        {
            return None;
        }
        self.refuse(format!("the {}'s selector uses the label {label:?}", owner.top().kind()), "choose another label")
    }

    fn instance_name(&self) -> Option<Refusal> {
        let reason = match self.base.owner.map(|owner| owner.top().kind()) {
            Some(WorkloadKind::ReplicaSet) => return None,
            Some(WorkloadKind::StatefulSet) => "a StatefulSet disowns a pod that is renamed",
            Some(WorkloadKind::Deployment) => {
                "a Deployment's rollout would hang, as two revisions need the name at once"
            }
            Some(WorkloadKind::Job | WorkloadKind::CronJob) => {
                "a Job could not retry, as the failed pod keeps the name"
            }
            Some(WorkloadKind::DaemonSet) | None => "this pod is named by whoever creates it",
        };
        let fix = if self.base.kind() == Some(WorkloadKind::ReplicaSet) { "use generateName" } else { "remove it" };
        self.refuse(format!("instanceName works only on a standalone ReplicaSet: {reason}"), fix)
    }

    fn volume(&self, name: &str) -> Option<Refusal> {
        self.is_claim(name).then_some(())?;
        let fix = "rename the volume, or change the claim under volumeClaimTemplates";
        self.refuse(format!("volume {name:?} is named like a claim template"), fix)
    }

    fn claim(&self, claim: &Value) -> Option<Refusal> {
        let (name, spec) = (text(&claim["metadata"]["name"]), &claim["spec"]);
        let is_whole = !items(&spec["accessModes"]).is_empty() && !spec["resources"]["requests"]["storage"].is_null();
        if !is_whole && !self.base_has_claim(name) {
            let problem = format!("the StatefulSet has no claim template {name:?}");
            return self
                .refuse(problem, "name one that it has, or add this one with accessModes and a storage request");
        }
        pairs(&claim["metadata"]["labels"]).find_map(|(label, _)| self.selected(label))
    }

    fn unknown_container(&self, name: &str) -> Option<Refusal> {
        let known: Vec<_> = self.base.template.all_containers().take(MAX_SUGGESTED).map(Container::name).collect();
        let fix = match closest_match(name, known.iter().copied()) {
            Some(closest_match) => format!("did you mean {closest_match:?}?"),
            None => format!("name one of: {}", known.join(", ")),
        };
        self.refuse(format!("there is no container {name:?}"), fix)
    }

    fn mount(&self, mount: &Value) -> Option<Refusal> {
        let name = text(&mount["name"]);
        let volumes = || self.base.template.volumes().iter().chain(self.template.entries(PodField::Volumes));
        let volumes = self.volumes.get_or_init(|| volumes().map(|volume| text(&volume["name"])).collect());
        if volumes.contains(name) || self.is_claim(name) {
            return None;
        }
        let problem = format!("the mount at {} has no volume {name:?}", mount["mountPath"]);
        self.refuse(problem, "add it under volumes, or name one that the pod template has")
    }

    fn amounts(&self, container: Container<'_>, resource: &str) -> Option<Refusal> {
        let given = |field: ContainerField| {
            let target = Target::Container(container.name().into(), field);
            self.settings.get(&target).and_then(|setting| amount(&setting.value))
        };
        let new_limit = given(ContainerField::Limit(resource.into()));
        let pod_limit = amount(&self.base.template.spec()["resources"]["limits"][resource]);
        if let Some((limit, most)) = new_limit.zip(pod_limit).filter(|(limit, most)| limit > most) {
            let problem = format!(
                "container {:?} would get a limit of {limit} {resource}, above the pod's {most}",
                container.name()
            );
            return self.refuse(problem, "lower it, or raise spec.resources.limits in the pod template");
        }
        let limit = new_limit.or_else(|| amount(&container.json()["resources"]["limits"][resource]));
        let request = given(ContainerField::Request(resource.into()))
            .or_else(|| stated_request(self.base, container, resource))
            .or(new_limit)?;
        let is_exact = resource.contains('/') || resource.starts_with("hugepages-");
        let (problem, fix) = match limit {
            Some(limit) if request > limit => {
                (format!("above its limit of {limit}"), "raise the limit or lower the request")
            }
            Some(limit) if is_exact && request != limit => (format!("with a limit of {limit}"), "make the two equal"),
            None if is_exact => ("with no limit".to_owned(), "set the limit to the same amount"),
            _ => return None,
        };
        self.refuse(format!("container {:?} would request {request} of {resource}, {problem}", container.name()), fix)
    }

    /// Whether the StatefulSet itself has a claim template of this name.
    fn base_has_claim(&self, name: &str) -> bool {
        self.base.owner.is_some_and(|owner| self.claims.get_or_init(|| claim_names(owner.direct())).contains(name))
    }

    fn is_claim(&self, name: &str) -> bool {
        let given = self.template.entries(PodField::Claims);
        self.base_has_claim(name) || given.iter().any(|claim| claim["metadata"]["name"] == name)
    }

    fn refuse(&self, problem: impl std::fmt::Display, fix: impl Into<String>) -> Option<Refusal> {
        Some(self.template.refuse(problem, fix))
    }
}

/// The request that the author of the base wrote. A pod's missing requests are filled in from its limits before
/// admission, so in a pod that is its own base, one that equals its limit counts as missing.
pub fn stated_request(base: Base<'_>, container: Container<'_>, resource: &str) -> Option<Quantity> {
    let [request, limit] = ["requests", "limits"].map(|map| amount(&container.json()["resources"][map][resource]));
    request.filter(|_| base.owner.is_some() || request != limit)
}

pub fn amount(value: &Value) -> Option<Quantity> {
    if value.is_null() { None } else { Quantity::from_json(value).ok() }
}
