//! What to write to a stored registration, keeping what others added to it.
//!
//! Some clouds add a term to every webhook's `namespaceSelector`, and put it back when it is removed.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement, ObjectMeta};
use podsmith_api::names;

use super::Registration;
use super::webhooks::CONDITION_NAME;

/// Digests of the selector terms that podsmith wrote, by which it tells its outdated terms from other writers'.
const OWN_TERMS: &str = "podsmith.dev/selector-terms";

/// The registration to create.
pub fn created(mut desired: Registration, bundle: Option<&str>) -> Registration {
    desired.metadata.annotations = Some([(OWN_TERMS.to_owned(), own_terms(&desired))].into());
    desired.webhooks.iter_mut().flatten().for_each(|webhook| set_bundle(webhook, bundle));
    desired
}

/// A patch that brings `stored` up to date, or `None` if it is. With no `desired`, only `caBundle` is filled in.
pub fn patch(stored: &Registration, desired: Option<&Registration>, bundle: Option<&str>) -> Option<Registration> {
    let stored_webhooks = stored.webhooks.as_deref().unwrap_or_default();
    let recorded = stored.metadata.annotations.as_ref().and_then(|annotations| annotations.get(OWN_TERMS));
    let terms = desired.map(own_terms);
    let merge = |webhook| merged(webhook, stored_webhooks, recorded.map(String::as_str));
    let mut webhooks = match desired {
        None => stored_webhooks.to_vec(),
        Some(desired) => desired.webhooks.iter().flatten().map(merge).collect(),
    };
    webhooks.iter_mut().for_each(|webhook| set_bundle(webhook, bundle));
    let is_current = webhooks == stored_webhooks && terms.as_ref().is_none_or(|terms| recorded == Some(terms));
    let metadata = ObjectMeta {
        resource_version: stored.metadata.resource_version.clone(),
        annotations: terms.map(|terms| [(OWN_TERMS.to_owned(), terms)].into()),
        ..ObjectMeta::default()
    };
    (!is_current).then_some(Registration { metadata, webhooks: Some(webhooks) })
}

fn merged(desired: &MutatingWebhook, stored: &[MutatingWebhook], own_terms: Option<&str>) -> MutatingWebhook {
    let mut webhook = desired.clone();
    let same = stored.iter().find(|stored| stored.name == desired.name);
    // If another program injects the CA, copy it from an existing webhook so that a new one works at once.
    webhook.client_config.ca_bundle = same.or(stored.first()).and_then(|stored| stored.client_config.ca_bundle.clone());
    let Some(stored) = same else { return webhook };
    merge_selector(&mut webhook.namespace_selector, stored.namespace_selector.as_ref(), own_terms);
    merge_selector(&mut webhook.object_selector, stored.object_selector.as_ref(), own_terms);
    keep_added(&mut webhook.match_conditions, stored.match_conditions.as_deref(), |it| it.name != CONDITION_NAME);
    webhook
}

/// Without `own_terms`, someone else wrote the registration, and an outdated term cannot be told from an added one.
fn merge_selector(desired: &mut Option<LabelSelector>, stored: Option<&LabelSelector>, own_terms: Option<&str>) {
    let Some((desired, stored)) = desired.as_mut().zip(stored) else { return };
    let is_added = |term: &_| own_terms.is_some_and(|own| !own.split(',').any(|own| own == digest(term)));
    keep_added(&mut desired.match_expressions, stored.match_expressions.as_deref(), is_added);
    desired.match_labels = stored.match_labels.clone().filter(|_| own_terms.is_some());
}

/// Keeps the stored order too, or the other writer might rewrite the list to restore it.
fn keep_added<T: Clone + PartialEq>(desired: &mut Option<Vec<T>>, stored: Option<&[T]>, is_added: impl Fn(&T) -> bool) {
    let (mut missing, stored) = (desired.take().unwrap_or_default(), stored.unwrap_or_default());
    let mut kept: Vec<_> = stored.iter().filter(|item| missing.contains(item) || is_added(item)).cloned().collect();
    missing.retain(|item| !kept.contains(item));
    kept.extend(missing);
    *desired = Some(kept).filter(|kept| !kept.is_empty());
}

fn set_bundle(webhook: &mut MutatingWebhook, bundle: Option<&str>) {
    if let Some(bundle) = bundle {
        webhook.client_config.ca_bundle = Some(ByteString(bundle.into()));
    }
}

fn own_terms(desired: &Registration) -> String {
    let selectors = desired.webhooks.iter().flatten().flat_map(|it| [&it.namespace_selector, &it.object_selector]);
    let terms = selectors.flatten().flat_map(|selector| selector.match_expressions.iter().flatten());
    Vec::from_iter(terms.map(digest).collect::<BTreeSet<_>>()).join(",")
}

fn digest(term: &LabelSelectorRequirement) -> String {
    names::digest(&[&serde_json::json!(term).to_string()])
}
