//! The chart grants only what the config needs.

use std::collections::BTreeSet;

use podsmith_api::json::{items, text};
use podsmith_engine::admission::Chain;
use podsmith_testbed::{read, yaml};
use serde_json::{Value, json};

use crate::support::{parse_config, render};

/// Each permission as `namespace verb resource`, with `*` for the whole cluster and `/name` for a limit to one object.
fn granted(values: &Value) -> BTreeSet<String> {
    let mut permissions = BTreeSet::new();
    for role in render(values).iter().filter(|object| text(&object["kind"]).ends_with("Role")) {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in items(&role["rules"]) {
            let limit = if rule["resourceNames"].is_null() { "" } else { "/name" };
            for (verb, resource) in items(&rule["verbs"])
                .iter()
                .flat_map(|verb| items(&rule["resources"]).iter().map(move |resource| (text(verb), text(resource))))
            {
                assert!(verb != "*" && resource != "*", "{rule}");
                permissions.insert(format!("{namespace} {verb} {resource}{limit}"));
            }
        }
    }
    permissions
}

#[test]
fn by_default_no_secret_but_podsmiths_own_can_be_read() {
    let permissions = granted(&json!({}));
    let secrets: Vec<_> = permissions.iter().filter(|permission| permission.contains("secrets")).collect();
    assert!(!secrets.is_empty());
    for permission in secrets {
        assert!(
            permission.starts_with("podsmith-system ")
                && (permission.ends_with("/name") || permission.contains("create")),
            "{permission}"
        );
    }
    let registrations: Vec<_> = permissions
        .iter()
        .filter(|permission| permission.contains("webhookconfigurations") || permission.contains("admissionpolic"))
        .collect();
    assert!(!registrations.is_empty() && registrations.iter().all(|permission| permission.ends_with("/name")));
}

#[test]
fn a_plugins_permissions_are_granted_only_while_it_is_enabled() {
    let defaults = granted(&json!({}));
    assert!(defaults.contains("* create podgroups") && !defaults.contains("* list datasets"));
    let swapped =
        granted(&json!({"config": {"plugins": {"pod-group": {"enabled": false}, "fluid": {"enabled": true}}}}));
    assert!(!swapped.contains("* create podgroups") && swapped.contains("* list datasets"));
}

#[test]
fn a_plugin_in_audit_mode_only_reads() {
    let permissions = granted(&json!({"config": {"plugins": {"pod-group": {"mode": "audit"}}}}));
    assert!(permissions.contains("* list podgroups") && !permissions.contains("* create podgroups"));
}

#[test]
fn claims_reach_secrets_only_in_the_listed_namespaces() {
    let permissions = granted(&json!({"config": {"plugins": {"claims": {"enabled": true, "namespaces": ["shop"]}}}}));
    assert!(permissions.contains("shop create secrets"));
    assert!(
        !permissions.iter().any(|permission| permission.starts_with("* ") && permission.contains("secrets")),
        "{permissions:#?}"
    );
}

#[test]
fn a_registration_that_is_kept_in_git_cannot_be_created() {
    let permissions = granted(&json!({"config": {"registration": {"managed": false}}}));
    assert!(permissions.contains("* patch mutatingwebhookconfigurations/name"));
    assert!(!permissions.contains("* create mutatingwebhookconfigurations/name"));
    assert!(
        !permissions
            .iter()
            .any(|permission| permission.contains("validatingadmission") && !permission.contains(" get "))
    );
}

#[test]
fn the_role_for_previews_covers_every_watch_of_the_default_plugins() {
    let role = yaml(&read("manifests/examples/gitops/reader.yaml"));
    let config = parse_config("").expect("the default config");
    for watch in Chain::new(config.into()).watches() {
        let resource = watch.source.resource;
        let needed = [("apiGroups", resource.group), ("resources", resource.plural), ("verbs", "watch")];
        let covers = |rule: &Value| needed.iter().all(|(field, name)| items(&rule[field]).contains(&json!(name)));
        assert!(items(&role["rules"]).iter().any(covers), "add {resource} to reader.yaml");
    }
}
