//! The ValidatingAdmissionPolicy and its binding, which the API server enforces with no help from podsmith.
//!
//! There is one of each, whatever the config, so that podsmith's RBAC rules can be limited to their name.

mod writer;

use k8s_openapi::api::admissionregistration::v1 as k8s;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use podsmith_api::resources::POD;
use podsmith_api::{LabelSelector, Operator, Requirement, Resource, Validation};
use podsmith_engine::config::Config;
use serde_json::{Value, json};

use crate::registration::{NAME, k8s_selector, rule, scope};

pub use writer::remove;
pub(crate) use writer::run;

const GROUP: &str = "admissionregistration.k8s.io";
/// The policy's kind.
pub const POLICY: Resource =
    Resource::cluster_wide(GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
/// The binding's kind.
pub const BINDING: Resource =
    Resource::cluster_wide(GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

/// The validations of each enforcing plugin that has any.
pub fn validations(config: &Config) -> impl Iterator<Item = &[Validation]> {
    let enforcing = config.plugins.iter().filter(|plugin| plugin.enforces());
    enforcing.map(|plugin| plugin.interest.validations.as_slice()).filter(|validations| !validations.is_empty())
}

/// The policy and its binding, or nothing if the config needs none. Defaults are stated, so that a stored spec
/// compares equal. They are returned as JSON, so that a field which k8s-openapi does not know counts as a difference.
pub fn desired(config: &Config) -> Vec<(Resource, Value)> {
    let (mut variables, mut checks) = (Vec::new(), Vec::new());
    for (plugin, validations) in validations(config).enumerate() {
        let variable = format!("firstMatch{plugin}");
        let matches: Vec<_> = validations.iter().map(|validation| selects(&validation.namespaces)).collect();
        let expression = format!("[{}].indexOf(true)", matches.join(", "));
        variables.push(k8s::Variable { name: variable.clone(), expression });
        checks.extend(validations.iter().enumerate().map(|(index, validation)| k8s::Validation {
            expression: format!("variables.{variable} != {index} || ({})", validation.expression),
            message: Some(validation.message.clone()),
            reason: Some("Forbidden".to_owned()),
            message_expression: None,
        }));
    }
    if checks.is_empty() {
        return Vec::new();
    }
    let k8s::RuleWithOperations { api_groups, api_versions, operations, resources, scope: rule_scope } =
        rule(POD, &["CREATE"]);
    let new_pods = k8s::NamedRuleWithOperations {
        api_groups,
        api_versions,
        operations,
        resources,
        scope: rule_scope,
        resource_names: None,
    };
    let policy = k8s::ValidatingAdmissionPolicySpec {
        failure_policy: Some("Fail".to_owned()),
        match_constraints: Some(k8s::MatchResources {
            match_policy: Some("Equivalent".to_owned()),
            namespace_selector: Some(k8s_selector(&scope(config))),
            object_selector: Some(Default::default()),
            resource_rules: Some(vec![new_pods]),
            exclude_resource_rules: None,
        }),
        variables: Some(variables),
        validations: Some(checks),
        ..Default::default()
    };
    let binding = k8s::ValidatingAdmissionPolicyBindingSpec {
        policy_name: Some(NAME.to_owned()),
        validation_actions: Some(vec!["Deny".to_owned()]),
        ..Default::default()
    };
    let labels = Some([("app.kubernetes.io/name".to_owned(), NAME.to_owned())].into());
    let metadata = ObjectMeta { name: Some(NAME.to_owned()), labels, ..ObjectMeta::default() };
    let policy = k8s::ValidatingAdmissionPolicy { metadata: metadata.clone(), spec: Some(policy), status: None };
    let binding = k8s::ValidatingAdmissionPolicyBinding { metadata, spec: Some(binding) };
    vec![(POLICY, json!(policy)), (BINDING, json!(binding))]
}

/// CEL for whether a selector matches the pod's namespace.
fn selects(selector: &LabelSelector) -> String {
    let terms: Vec<_> = selector.requirements().iter().map(holds).collect();
    if terms.is_empty() { "true".to_owned() } else { terms.join(" && ") }
}

/// The same as [`Requirement::holds`]. A JSON string is also a CEL string, so the config's text stays text.
fn holds(requirement: &Requirement) -> String {
    const LABELS: &str = "namespaceObject.metadata.labels";
    let (key, values) = (json!(requirement.key), json!(requirement.values));
    match requirement.operator {
        Operator::Exists => format!("({key} in {LABELS})"),
        Operator::In => format!("({key} in {LABELS} && {LABELS}[{key}] in {values})"),
        Operator::DoesNotExist | Operator::NotIn => format!("!{}", holds(&requirement.negated())),
    }
}
