//! The registration's webhooks. An object matches at most one, which fails closed if the object asks for a plugin and
//! fails open otherwise.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, MutatingWebhook, RuleWithOperations};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use podsmith_api::keys::REQUIRED;
use podsmith_api::resources::POD;
use podsmith_api::{LabelSelector, Operator, Reach, Requirement, Resource, WorkloadKind, names};
use podsmith_engine::config::Config;
use serde_json::json;

use super::conditions::{Triggers, WORKLOAD_NEEDS_REVIEW, asking_labels, is_required_object, pod_has_owner};
use super::{Address, NAME, Registration, RequiredNames, partition};

/// The name of the one match condition that podsmith writes into a webhook.
pub(super) const CONDITION_NAME: &str = "podsmith.dev/match";
const FAIL_CLOSED_TIMEOUT_SECONDS: i32 = 10;
/// The most that a hung podsmith can delay a pod that asks for no plugin.
const FAIL_OPEN_TIMEOUT_SECONDS: i32 = 2;

/// One webhook of the registration.
#[derive(Debug, Clone)]
pub struct Webhook {
    /// The first part of its name, and the last of its path.
    pub id: String,
    /// Whether an object is denied when podsmith cannot be reached.
    pub fails_closed: bool,
    /// The namespaces that it covers.
    pub namespaces: LabelSelector,
    rules: Vec<RuleWithOperations>,
    objects: LabelSelector,
    condition: Option<String>,
}

/// The registration that a config implies, without `caBundle`. The objects in `required` fail closed too.
pub fn desired(config: &Config, required: &RequiredNames, address: &Address) -> Registration {
    let labels = Some([("app.kubernetes.io/name".to_owned(), NAME.to_owned())].into());
    Registration {
        metadata: meta::ObjectMeta { name: Some(NAME.to_owned()), labels, ..meta::ObjectMeta::default() },
        webhooks: Some(webhooks_with(config, required).iter().map(|webhook| webhook.to_k8s(address)).collect()),
    }
}

/// The webhooks that a config implies.
///
/// Those that fail closed come first. A pod that is mutated through a fail-open webhook gains a podsmith key and so
/// matches a fail-closed one too. The API server has already passed that one, so podsmith is not called twice.
pub fn webhooks(config: &Config) -> Vec<Webhook> {
    webhooks_with(config, &RequiredNames::new())
}

/// The same webhooks, under which the named objects fail closed too.
fn webhooks_with(config: &Config, names: &RequiredNames) -> Vec<Webhook> {
    let enabled = || config.plugins.iter().filter(|plugin| plugin.enabled);
    if enabled().next().is_none() {
        return Vec::new();
    }
    let enforcing = || enabled().filter(|plugin| plugin.enforces());
    let selectors: Vec<_> = enforcing().flat_map(|plugin| &plugin.interest.namespaces).collect();
    let [selected, others] = partition::split(&scope(config), &selectors);

    let pod_rules = || vec![rule(POD, &["CREATE"])];
    let workload_rules = || WorkloadKind::ALL.map(|kind| rule(kind.resource(), &["CREATE", "UPDATE"])).to_vec();
    let mut webhooks = Vec::new();
    let mut add = |id: &str,
                   namespaces: &[LabelSelector],
                   fails_closed,
                   rules: Vec<RuleWithOperations>,
                   condition: Option<String>| {
        webhooks.extend(namespaces.iter().map(|selector| Webhook {
            id: if namespaces.len() == 1 {
                id.to_owned()
            } else {
                format!("{id}-{}", names::digest(&[&json!(selector).to_string()]))
            },
            fails_closed,
            namespaces: selector.clone(),
            rules: rules.clone(),
            objects: LabelSelector::default(),
            condition: condition.clone(),
        }));
    };
    let if_reviewed = |condition: &str| Some(format!("({WORKLOAD_NEEDS_REVIEW}) && {condition}"));

    let owner_rules = || config.owner_kinds.iter().map(|kind| rule(kind.resource(), &["CREATE", "UPDATE"])).collect();
    let (mut pod_rest, mut workload_rest, mut owner_rest) = (String::new(), String::new(), "true".to_owned());
    if enforcing().next().is_some() {
        let triggers = Triggers::of_enforcing(config);
        let (pod_asks, workload_asks) = (triggers.on_pod(), triggers.on_workload());
        (pod_rest, workload_rest) = (format!(" && !({pod_asks})"), format!(" && !{workload_asks}"));
        add("selected-pods", &selected, true, pod_rules(), None);
        add("selected-workloads", &selected, true, workload_rules(), Some(WORKLOAD_NEEDS_REVIEW.to_owned()));
        add("pods", &others, true, pod_rules(), Some(pod_asks));
        add("workloads", &others, true, workload_rules(), if_reviewed(&workload_asks));
        owner_rest = format!("!{}", triggers.on_custom_owner());
        add("owners", &[scope(config)], true, owner_rules(), if_reviewed(&triggers.on_custom_owner()));
    }

    // Namespaces that a plugin in audit mode selects get no webhooks of their own, so it has to see every one.
    let sees_all = enabled().any(|plugin| !plugin.enforces() && !plugin.interest.namespaces.is_empty());
    let reads_owners = enabled().flat_map(|plugin| &plugin.interest.keys).any(|key| key.reach != Reach::Mark);
    let triggers = Triggers::of_others(config);
    let (pod_seen, workload_seen) = match (sees_all, reads_owners) {
        (true, _) => ("true".to_owned(), "true".to_owned()),
        (false, true) => (format!("({} || {})", pod_has_owner(config), triggers.on_pod()), triggers.on_workload()),
        (false, false) => (format!("({})", triggers.on_pod()), triggers.on_workload()),
    };
    add("other-pods", &others, false, pod_rules(), Some(pod_seen + &pod_rest));
    add("other-workloads", &others, false, workload_rules(), if_reviewed(&(workload_seen + &workload_rest)));
    add("other-owners", &[scope(config)], false, owner_rules(), if_reviewed(&owner_rest));

    // The condition excludes these pods too, but the API server tests a selector first, and far more quickly.
    let lacks = |key: &str| Requirement { key: key.to_owned(), operator: Operator::DoesNotExist, values: Vec::new() };
    for webhook in webhooks.iter_mut().filter(|webhook| webhook.id.starts_with("other-pods")) {
        webhook.objects = asking_labels(config).into_iter().map(lacks).collect::<Vec<_>>().into();
    }

    webhooks.extend(object_webhooks(config, names));
    webhooks
}

/// Other kinds fail closed only with the label `podsmith.dev/required`, or by their names.
fn object_webhooks(config: &Config, names: &RequiredNames) -> Vec<Webhook> {
    let seen_by = |enforcing: bool| {
        let plugins = config.plugins.iter().filter(move |plugin| plugin.enabled && (plugin.enforces() || !enforcing));
        plugins.flat_map(|plugin| plugin.interest.objects.iter().copied()).collect::<BTreeSet<_>>()
    };
    let required = Requirement { key: REQUIRED.name.to_owned(), operator: Operator::Exists, values: Vec::new() };
    let mut webhooks = Vec::new();
    for resource in seen_by(false) {
        let webhook = |prefix: &str, fails_closed, objects: Vec<Requirement>| Webhook {
            id: format!("{prefix}{}", resource.plural),
            fails_closed,
            namespaces: scope(config),
            rules: vec![rule(resource, &["CREATE"])],
            objects: objects.into(),
            condition: None,
        };
        if let Some(names) = names.get(&resource).filter(|_| seen_by(true).contains(&resource)) {
            let is_required = is_required_object(names);
            webhooks.push(Webhook { condition: Some(is_required.clone()), ..webhook("", true, Vec::new()) });
            webhooks
                .push(Webhook { condition: Some(format!("!({is_required})")), ..webhook("other-", false, Vec::new()) });
        } else if seen_by(true).contains(&resource) {
            webhooks.extend([
                webhook("", true, vec![required.clone()]),
                webhook("other-", false, vec![required.negated()]),
            ]);
        } else {
            webhooks.push(webhook("other-", false, Vec::new()));
        }
    }
    webhooks
}

/// The namespaces in which podsmith acts.
pub fn scope(config: &Config) -> LabelSelector {
    let values = config.excluded_namespaces().map(str::to_owned).into();
    let excluded = Requirement { key: "kubernetes.io/metadata.name".into(), operator: Operator::NotIn, values };
    [vec![excluded], config.namespace_selector.requirements()].concat().into()
}

/// An admission rule for one kind.
pub(crate) fn rule(resource: Resource, operations: &[&str]) -> RuleWithOperations {
    RuleWithOperations {
        api_groups: Some(vec![resource.group.to_owned()]),
        api_versions: Some(vec![resource.version.to_owned()]),
        resources: Some(vec![resource.plural.to_owned()]),
        operations: Some(operations.iter().map(|operation| (*operation).to_owned()).collect()),
        scope: Some(if resource.namespaced { "Namespaced" } else { "Cluster" }.to_owned()),
    }
}

/// A selector as the API server stores it, with no empty lists.
pub(crate) fn k8s_selector(selector: &LabelSelector) -> meta::LabelSelector {
    let convert = |Requirement { key, operator, values }| meta::LabelSelectorRequirement {
        key,
        operator: format!("{operator:?}"),
        values: Some(values).filter(|values| !values.is_empty()),
    };
    let expressions = (!selector.is_empty()).then(|| selector.requirements().into_iter().map(convert).collect());
    meta::LabelSelector { match_expressions: expressions, match_labels: None }
}

impl Webhook {
    /// Its name in the registration.
    pub fn name(&self) -> String {
        format!("{}.podsmith.dev", self.id)
    }

    /// Every field is stated, defaults too, so that what is stored compares equal.
    fn to_k8s(&self, address: &Address) -> MutatingWebhook {
        let condition = |expression| vec![MatchCondition { name: CONDITION_NAME.to_owned(), expression }];
        MutatingWebhook {
            name: self.name(),
            admission_review_versions: vec!["v1".to_owned()],
            client_config: address.client_config(&self.id),
            failure_policy: Some(if self.fails_closed { "Fail" } else { "Ignore" }.to_owned()),
            match_conditions: self.condition.clone().map(condition),
            match_policy: Some("Equivalent".to_owned()),
            namespace_selector: Some(k8s_selector(&self.namespaces)),
            object_selector: Some(k8s_selector(&self.objects)),
            reinvocation_policy: Some("IfNeeded".to_owned()),
            rules: Some(self.rules.clone()),
            side_effects: "None".to_owned(),
            timeout_seconds: Some(if self.fails_closed {
                FAIL_CLOSED_TIMEOUT_SECONDS
            } else {
                FAIL_OPEN_TIMEOUT_SECONDS
            }),
        }
    }
}
