//! The registration's entries. An object matches at most one: those that ask fail closed, and the rest fail open.

use podsmith_api::cluster::resources::POD;
use podsmith_api::keys::REQUIRED;
use podsmith_api::{LabelSelector, Operator, Reach, Requirement, Resource, WorkloadKind, names};
use serde_json::{Value, json};

use super::conditions::{POD_HAS_OWNER, Signs, WORKLOAD_NEEDS_A_LOOK, is_required_object};
use super::{RequiredNames, regions};
use crate::config::Config;

/// The name of the one match condition that podsmith writes into an entry.
pub(super) const CONDITION_NAME: &str = "podsmith.dev/match";
const CLOSED_TIMEOUT_SECONDS: u32 = 10;
/// What pods that never asked can lose while podsmith hangs.
const OPEN_TIMEOUT_SECONDS: u32 = 2;

/// One webhook of the registration.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The first part of its name, and the last of its path.
    pub id: String,
    /// Whether an object is denied when podsmith cannot be reached.
    pub fails_closed: bool,
    /// The namespaces that it covers.
    pub namespaces: LabelSelector,
    rules: Vec<Value>,
    objects: LabelSelector,
    condition: Option<String>,
}

/// The entries that a config implies.
///
/// Those that fail closed come first. A pod that a later entry mutates starts to match one of them, which by then has
/// been passed over and is not called as well.
pub fn entries(config: &Config) -> Vec<Entry> {
    entries_with(config, &RequiredNames::new())
}

/// The same entries, under which the named objects fail closed too.
pub(super) fn entries_with(config: &Config, names: &RequiredNames) -> Vec<Entry> {
    let enabled = || config.plugins.iter().filter(|plugin| plugin.enabled);
    if enabled().next().is_none() {
        return Vec::new();
    }
    let enforcing = || enabled().filter(|plugin| plugin.enforces());
    let selectors: Vec<_> = enforcing().flat_map(|plugin| &plugin.interest.namespaces).collect();
    let [selected, others] = regions::split(&scope(config), &selectors);

    let pod_rules = || vec![rule(POD, &["CREATE"])];
    let workload_rules = || WorkloadKind::ALL.map(|kind| rule(kind.resource(), &["CREATE", "UPDATE"])).to_vec();
    let mut entries = Vec::new();
    let mut add = |id: &str, regions: &[LabelSelector], fails_closed, rules: Vec<Value>, condition: Option<String>| {
        entries.extend(regions.iter().map(|region| Entry {
            id: if regions.len() == 1 {
                id.to_owned()
            } else {
                format!("{id}-{}", names::digest(&[&json!(region).to_string()]))
            },
            fails_closed,
            namespaces: region.clone(),
            rules: rules.clone(),
            objects: LabelSelector::default(),
            condition: condition.clone(),
        }));
    };
    let looked_at = |condition: &str| Some(format!("({WORKLOAD_NEEDS_A_LOOK}) && {condition}"));

    let (mut pod_left, mut workload_left) = (String::new(), String::new());
    if enforcing().next().is_some() {
        let signs = Signs::of_enforcing(config);
        let (pod_asks, workload_asks) = (signs.on_pod(), signs.on_workload());
        (pod_left, workload_left) = (format!(" && !({pod_asks})"), format!(" && !{workload_asks}"));
        add("selected-pods", &selected, true, pod_rules(), None);
        add("selected-workloads", &selected, true, workload_rules(), Some(WORKLOAD_NEEDS_A_LOOK.to_owned()));
        add("pods", &others, true, pod_rules(), Some(pod_asks));
        add("workloads", &others, true, workload_rules(), looked_at(&workload_asks));
    }

    // Namespaces that a plugin in audit mode selects get no entries of their own, so it has to see every one.
    let sees_all = enabled().any(|plugin| !plugin.enforces() && !plugin.interest.namespaces.is_empty());
    let reads_owners = enabled().flat_map(|plugin| &plugin.interest.keys).any(|key| key.reach != Reach::Mark);
    let signs = Signs::of_others(config);
    let (pod_seen, workload_seen) = match (sees_all, reads_owners) {
        (true, _) => ("true".to_owned(), "true".to_owned()),
        (false, true) => (format!("({POD_HAS_OWNER} || {})", signs.on_pod()), signs.on_workload()),
        (false, false) => (format!("({})", signs.on_pod()), signs.on_workload()),
    };
    add("other-pods", &others, false, pod_rules(), Some(pod_seen + &pod_left));
    add("other-workloads", &others, false, workload_rules(), looked_at(&(workload_seen + &workload_left)));

    entries.extend(object_entries(config, names));
    entries
}

/// Other kinds fail closed only with the label `podsmith.dev/required`, or by their names.
fn object_entries(config: &Config, names: &RequiredNames) -> Vec<Entry> {
    let seen_by = |enforcing: bool| {
        let plugins = config.plugins.iter().filter(move |plugin| plugin.enabled && (plugin.enforces() || !enforcing));
        plugins.flat_map(|plugin| plugin.interest.objects.iter().copied()).collect::<std::collections::BTreeSet<_>>()
    };
    let required = Requirement { key: REQUIRED.name.to_owned(), operator: Operator::Exists, values: Vec::new() };
    let mut entries = Vec::new();
    for resource in seen_by(false) {
        let entry = |prefix: &str, fails_closed, objects: Vec<Requirement>| Entry {
            id: format!("{prefix}{}", resource.plural),
            fails_closed,
            namespaces: scope(config),
            rules: vec![rule(resource, &["CREATE"])],
            objects: objects.into(),
            condition: None,
        };
        if let Some(names) = names.get(&resource).filter(|_| seen_by(true).contains(&resource)) {
            let is_required = is_required_object(names);
            entries.push(Entry { condition: Some(is_required.clone()), ..entry("", true, Vec::new()) });
            entries.push(Entry { condition: Some(format!("!({is_required})")), ..entry("other-", false, Vec::new()) });
        } else if seen_by(true).contains(&resource) {
            entries.extend([entry("", true, vec![required.clone()]), entry("other-", false, vec![required.negated()])]);
        } else {
            entries.push(entry("other-", false, Vec::new()));
        }
    }
    entries
}

/// The namespaces in which podsmith acts.
pub fn scope(config: &Config) -> LabelSelector {
    let values = config.excluded_namespaces().map(str::to_owned).into();
    let excluded = Requirement { key: "kubernetes.io/metadata.name".into(), operator: Operator::NotIn, values };
    [vec![excluded], config.namespace_selector.requirements()].concat().into()
}

/// An admission rule for one kind.
pub fn rule(resource: Resource, operations: &[&str]) -> Value {
    json!({
        "apiGroups": [resource.group],
        "apiVersions": [resource.version],
        "resources": [resource.plural],
        "operations": operations,
        "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
    })
}

impl Entry {
    /// Every field is stated, defaults too, so that what is stored compares equal.
    pub(super) fn webhook(&self, client_config: Value) -> Value {
        let mut webhook = json!({
            "name": format!("{}.podsmith.dev", self.id),
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": if self.fails_closed { "Fail" } else { "Ignore" },
            "matchPolicy": "Equivalent",
            "namespaceSelector": self.namespaces,
            "objectSelector": self.objects,
            "reinvocationPolicy": "IfNeeded",
            "rules": self.rules,
            "sideEffects": "None",
            "timeoutSeconds": if self.fails_closed { CLOSED_TIMEOUT_SECONDS } else { OPEN_TIMEOUT_SECONDS },
        });
        if let Some(expression) = &self.condition {
            webhook["matchConditions"] = json!([{"name": CONDITION_NAME, "expression": expression}]);
        }
        webhook
    }
}
