//! The Role that lets podsmith release its gates and finalizers in a namespace that has left the config.
//!
//! The chart takes podsmith's rights in a namespace away with the very edit that unlists it. So the leader keeps a Role
//! of its own there, with a part of the rights that it has, and deletes that once it has released everything. The
//! bindings are also how a later leader knows where to look.

use std::collections::BTreeSet;

use podsmith_api::cluster::resources::POD;
use podsmith_api::{Object, Resource};
use podsmith_control::{ApiError, Client};
use serde_json::{Value, json};

use crate::config::Configured;

const NAME: &str = "podsmith-release";
const RBAC: &str = "rbac.authorization.k8s.io";
const ROLE: Resource = Resource::namespaced(RBAC, "v1", "Role", "roles");
const BINDING: Resource = Resource::namespaced(RBAC, "v1", "RoleBinding", "rolebindings");
const WHO_AM_I: Resource =
    Resource::cluster_wide("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews");

/// Grants the calling user what it takes to release these plugins' gates and finalizers in a namespace.
pub async fn apply_role(client: &Client, namespace: &str, plugins: &[&Configured]) -> Result<(), ApiError> {
    let review = json!({"apiVersion": WHO_AM_I.api_version(), "kind": WHO_AM_I.kind});
    let review = client.at(WHO_AM_I, "").create(&review).await?;

    let interests = || plugins.iter().map(|plugin| &plugin.interest);
    let gated = interests().flat_map(|interest| &interest.gates).map(|_| POD);
    let finalized = interests().flat_map(|interest| &interest.finalizers).map(|finalizer| finalizer.resource);
    let rule = |it: Resource| json!({"apiGroups": [it.group], "resources": [it.plural], "verbs": ["list", "patch"]});
    let mut role = blank(ROLE);
    role["rules"] = gated.chain(finalized).collect::<BTreeSet<_>>().into_iter().map(rule).collect();
    client.at(ROLE, namespace).apply(NAME, &role).await?;

    let mut binding = blank(BINDING);
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": ROLE.kind, "name": NAME});
    binding["subjects"] = json!([{"apiGroup": RBAC, "kind": "User", "name": review["status"]["userInfo"]["username"]}]);
    client.at(BINDING, namespace).apply(NAME, &binding).await.map(drop)
}

/// The namespaces that have the Role. There are none for a user who may not look, since such a podsmith made none.
pub async fn namespaces_with_role(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    let namespace = |binding: Value| Some(Object::new(&binding).namespace().to_owned());
    match client.at(BINDING, "").list_named(NAME, namespace).await {
        Err(error) if error.is_forbidden() => Ok(BTreeSet::new()),
        listed => Ok(listed?.into_iter().collect()),
    }
}

/// The binding goes last, so that a removal which was cut short is found again.
pub async fn remove_role(client: &Client, namespace: &str) -> Result<(), ApiError> {
    for resource in [ROLE, BINDING] {
        if let Some(stored) = client.at(resource, namespace).get(NAME).await? {
            client.at(resource, namespace).delete(NAME, Object::new(&stored).uid()).await?;
        }
    }
    Ok(())
}

fn blank(resource: Resource) -> Value {
    let metadata = json!({"name": NAME, "labels": {"app.kubernetes.io/managed-by": "podsmith"}});
    json!({"apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata})
}
