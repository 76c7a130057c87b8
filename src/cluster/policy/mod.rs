//! The ValidatingAdmissionPolicy and its binding, which the API server enforces with no help from podsmith.
//!
//! There is one of each, whatever the config, so that podsmith's rights can be limited to their name.

mod writer;

use podsmith_api::cluster::resources::POD;
use podsmith_api::{LabelSelector, Operator, Requirement, Resource, Validation};
use serde_json::{Value, json};

pub use writer::{keep, remove};

use super::registration::{NAME, rule, scope};
use crate::config::Config;

const GROUP: &str = "admissionregistration.k8s.io";
pub const POLICY: Resource =
    Resource::cluster_wide(GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
pub const BINDING: Resource =
    Resource::cluster_wide(GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

/// The validations of each enforcing plugin that has any.
pub fn validations(config: &Config) -> impl Iterator<Item = &[Validation]> {
    let enforcing = config.plugins.iter().filter(|plugin| plugin.enforces());
    enforcing.map(|plugin| plugin.interest.validations.as_slice()).filter(|validations| !validations.is_empty())
}

/// The policy and its binding, or nothing if the config needs none. Defaults are stated, so that a stored spec
/// compares equal.
pub fn desired(config: &Config) -> Vec<(Resource, Value)> {
    let (mut variables, mut checks) = (Vec::new(), Vec::new());
    for (plugin, validations) in validations(config).enumerate() {
        let variable = format!("firstMatch{plugin}");
        let matches: Vec<_> = validations.iter().map(|validation| selects(&validation.namespaces)).collect();
        variables.push(json!({"name": variable, "expression": format!("[{}].indexOf(true)", matches.join(", "))}));
        checks.extend(validations.iter().enumerate().map(|(index, Validation { expression, message, .. })| {
            let expression = format!("variables.{variable} != {index} || ({expression})");
            json!({"expression": expression, "message": message, "reason": "Forbidden"})
        }));
    }
    if checks.is_empty() {
        return Vec::new();
    }
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": scope(config),
            "objectSelector": {},
            "resourceRules": [rule(POD, &["CREATE"])],
        },
        "variables": variables,
        "validations": checks,
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    let object = |(resource, spec): (Resource, Value)| {
        let metadata = json!({"name": NAME, "labels": {"app.kubernetes.io/name": NAME}});
        (
            resource,
            json!({"apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata, "spec": spec}),
        )
    };
    [(POLICY, policy), (BINDING, binding)].map(object).into()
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
