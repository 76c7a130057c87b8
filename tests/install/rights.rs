//! The chart grants only what the config needs.

use std::collections::BTreeSet;

use podsmith_api::json::items;
use podsmith_api::json::text;
use serde_json::{Value, json};

use crate::support::render;

/// Each right as `namespace verb resource`, with `*` for the whole cluster and `/name` for a limit to one object.
fn granted(values: &Value) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for role in render(values).iter().filter(|object| text(&object["kind"]).ends_with("Role")) {
        let place = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in items(&role["rules"]) {
            let limit = if rule["resourceNames"].is_null() { "" } else { "/name" };
            for (verb, resource) in items(&rule["verbs"])
                .iter()
                .flat_map(|verb| items(&rule["resources"]).iter().map(move |resource| (text(verb), text(resource))))
            {
                assert!(verb != "*" && resource != "*", "{rule}");
                rights.insert(format!("{place} {verb} {resource}{limit}"));
            }
        }
    }
    rights
}

#[test]
fn by_default_no_secret_but_podsmiths_own_can_be_read() {
    let rights = granted(&json!({}));
    let secrets: Vec<_> = rights.iter().filter(|right| right.contains("secrets")).collect();
    assert!(!secrets.is_empty());
    for right in secrets {
        assert!(
            right.starts_with("podsmith-system ") && (right.ends_with("/name") || right.contains("create")),
            "{right}"
        );
    }
    let registrations: Vec<_> = rights
        .iter()
        .filter(|right| right.contains("webhookconfigurations") || right.contains("admissionpolic"))
        .collect();
    assert!(!registrations.is_empty() && registrations.iter().all(|right| right.ends_with("/name")));
}

#[test]
fn a_plugins_rights_come_and_go_with_it() {
    let defaults = granted(&json!({}));
    assert!(defaults.contains("* create podgroups") && !defaults.contains("* list datasets"));
    let swapped =
        granted(&json!({"config": {"plugins": {"pod-group": {"enabled": false}, "fluid": {"enabled": true}}}}));
    assert!(!swapped.contains("* create podgroups") && swapped.contains("* list datasets"));
}

#[test]
fn a_plugin_in_audit_mode_only_reads() {
    let rights = granted(&json!({"config": {"plugins": {"pod-group": {"mode": "audit"}}}}));
    assert!(rights.contains("* list podgroups") && !rights.contains("* create podgroups"));
}

#[test]
fn claims_reach_secrets_only_in_the_listed_namespaces() {
    let rights = granted(&json!({"config": {"plugins": {"claims": {"enabled": true, "namespaces": ["shop"]}}}}));
    assert!(rights.contains("shop create secrets"));
    assert!(!rights.iter().any(|right| right.starts_with("* ") && right.contains("secrets")), "{rights:#?}");
}

#[test]
fn a_registration_that_is_kept_in_git_cannot_be_created() {
    let rights = granted(&json!({"config": {"registration": {"managed": false}}}));
    assert!(rights.contains("* patch mutatingwebhookconfigurations/name"));
    assert!(!rights.contains("* create mutatingwebhookconfigurations/name"));
    assert!(!rights.iter().any(|right| right.contains("validatingadmission") && !right.contains(" get ")));
}
