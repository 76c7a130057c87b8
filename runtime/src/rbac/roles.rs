//! Roles for a config that was changed without the chart.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use podsmith_engine::config::Config;
use serde_json::{Value, json};

use super::permission::permissions;
use crate::release::ROLE_NAME as RELEASE_ROLE;

/// Not the chart's name for its roles, so that neither Helm nor a GitOps tool undoes these or conflicts with them.
const NAME: &str = "podsmith-extra";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The roles and bindings that give `user` everything that the core and the enabled plugins need.
pub fn roles(config: &Config, user: &str, owner: Option<&OwnerReference>) -> Vec<Value> {
    let enabled = config.plugins.iter().filter(|plugin| plugin.enabled);
    let needed = enabled.flat_map(|plugin| permissions(&plugin.interest, plugin.enforces()));
    let mut by_namespace = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for permission in needed.chain(permissions(&config.core_interest(), true)) {
        let resource = (permission.resource.group, permission.rbac_resource());
        by_namespace.entry(permission.namespace).or_default().entry(resource).or_default().insert(permission.verb);
    }
    let subject = match user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':')) {
        Some((namespace, name)) => json!({"kind": "ServiceAccount", "namespace": namespace, "name": name}),
        None => json!({"apiGroup": RBAC, "kind": "User", "name": user}),
    };

    let mut objects = Vec::new();
    for (namespace, resources) in by_namespace {
        let rule = |((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
        let mut rules: Vec<_> = resources.into_iter().map(rule).collect();
        let labels = json!({"app.kubernetes.io/name": "podsmith", "app.kubernetes.io/component": "extra-permissions"});
        let mut metadata = json!({"name": NAME, "labels": labels});
        if let Some(owner) = owner {
            metadata["ownerReferences"] = json!([owner]);
        }
        if let Some(namespace) = &namespace {
            metadata["namespace"] = json!(namespace);
        }
        if namespace.as_ref().is_some_and(|namespace| *namespace != config.environment.namespace) {
            rules.push(json!({
                "apiGroups": [RBAC],
                "resources": ["roles", "rolebindings"],
                "resourceNames": [RELEASE_ROLE],
                "verbs": ["create", "patch"],
            }));
        }
        let (api_version, kind) = (format!("{RBAC}/v1"), if namespace.is_some() { "Role" } else { "ClusterRole" });
        objects.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": NAME},
            "subjects": [subject],
        }));
    }
    objects
}
