//! The Role that lets podsmith release its gates and finalizers in a namespace that has left the config.
//!
//! The `helm upgrade` that takes a namespace out of the config also removes podsmith's permissions there. So the leader
//! keeps a Role of its own in each such namespace, with a subset of those permissions, and deletes it once it has
//! released everything. The RoleBindings also tell a later leader where to look.

use std::collections::BTreeSet;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use podsmith_api::Resource;
use podsmith_api::resources::POD;
use podsmith_control::{ApiError, Client};
use podsmith_engine::config::ConfiguredPlugin;

pub const NAME: &str = "podsmith-release";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Grants the calling user what it takes to release these plugins' gates and finalizers in a namespace.
pub async fn apply_role(client: &Client, namespace: &str, plugins: &[&ConfiguredPlugin]) -> Result<(), ApiError> {
    let review = client.typed("").create(&SelfSubjectReview::default()).await?;
    let user = review.status.and_then(|status| status.user_info?.username).unwrap_or_default();
    let interests = || plugins.iter().map(|plugin| &plugin.interest);
    let gated = interests().flat_map(|interest| &interest.gates).map(|_| POD);
    let finalized = interests().flat_map(|interest| &interest.finalizers).map(|finalizer| finalizer.resource);
    let rule = |resource: Resource| PolicyRule {
        api_groups: Some(vec![resource.group.to_owned()]),
        resources: Some(vec![resource.plural.to_owned()]),
        verbs: vec!["list".to_owned(), "patch".to_owned()],
        ..PolicyRule::default()
    };
    let rules = Some(gated.chain(finalized).collect::<BTreeSet<_>>().into_iter().map(rule).collect());
    let labels = Some([("app.kubernetes.io/managed-by".to_owned(), "podsmith".to_owned())].into());
    let metadata = ObjectMeta { name: Some(NAME.to_owned()), labels, ..ObjectMeta::default() };
    client.typed(namespace).apply(NAME, &Role { metadata: metadata.clone(), rules }).await?;

    let role_ref = RoleRef { api_group: RBAC.to_owned(), kind: "Role".to_owned(), name: NAME.to_owned() };
    let subject = Subject { api_group: Some(RBAC.to_owned()), kind: "User".to_owned(), name: user, namespace: None };
    let binding = RoleBinding { metadata, role_ref, subjects: Some(vec![subject]) };
    client.typed(namespace).apply(NAME, &binding).await.map(drop)
}

/// The namespaces that have the Role. A podsmith that may not list RoleBindings has created none, so a 403 means none.
pub async fn namespaces_with_role(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    match client.typed("").list_named(NAME, |binding: RoleBinding| binding.metadata.namespace).await {
        Err(error) if error.is_forbidden() => Ok(BTreeSet::new()),
        listed => Ok(listed?.into_iter().collect()),
    }
}

/// The binding goes last, so that a removal which was cut short is found again.
pub async fn remove_role(client: &Client, namespace: &str) -> Result<(), ApiError> {
    let (roles, bindings) = (client.typed::<Role>(namespace), client.typed::<RoleBinding>(namespace));
    if let Some(uid) = roles.get(NAME).await?.and_then(|role| role.metadata.uid) {
        roles.delete(NAME, &uid).await?;
    }
    if let Some(uid) = bindings.get(NAME).await?.and_then(|binding| binding.metadata.uid) {
        bindings.delete(NAME, &uid).await?;
    }
    Ok(())
}
