//! The owner of the cluster-wide objects that podsmith or its commands create.

use k8s_openapi::api::rbac::v1::ClusterRole;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use podsmith_control::{ApiError, Client};

const NAME: &str = "podsmith-registration";

/// A reference to the ClusterRole that lets podsmith register. Every way of removing podsmith deletes that role, so
/// Kubernetes then deletes what it owns, even if no uninstall hook runs. `None` for an installation without the role.
pub async fn installation_owner(client: &Client) -> Result<Option<OwnerReference>, ApiError> {
    let role = match client.typed::<ClusterRole>("").get(NAME).await {
        Err(error) if error.is_forbidden() => None,
        read => read?,
    };
    Ok(role.and_then(|role| role.metadata.uid).map(|uid| OwnerReference {
        api_version: "rbac.authorization.k8s.io/v1".to_owned(),
        kind: "ClusterRole".to_owned(),
        name: NAME.to_owned(),
        uid,
        ..OwnerReference::default()
    }))
}
