//! The RBAC permissions that a config needs, and which of them podsmith lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use podsmith_api::{Interest, Reach, Resource};
use podsmith_control::{ApiError, Client};
use podsmith_engine::config::{Config, ConfiguredPlugin};

/// One verb on one kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
    /// The kind.
    pub resource: Resource,
    /// Empty for the object itself.
    pub subresource: &'static str,
    /// An RBAC verb.
    pub verb: &'static str,
}

/// Everything that an interest needs; without `writes`, only what reading needs.
pub fn permissions(interest: &Interest, writes: bool) -> BTreeSet<Permission> {
    const READS: &[&str] = &["get", "list", "watch"];
    let watches = interest.watches.iter().map(|watch| (&watch.namespace, watch.source.resource, "", READS));
    let rules = interest.rbac_rules.iter().map(|rule| (&rule.namespace, rule.resource, rule.subresource, rule.verbs));
    let mut permissions = BTreeSet::new();
    for (namespace, resource, subresource, verbs) in watches.chain(rules) {
        // RBAC does not tell a kind's versions apart.
        let resource = Resource { version: "", ..resource };
        let needed = verbs.iter().filter(|verb| writes || READS.contains(verb));
        permissions.extend(needed.map(|verb| Permission { namespace: namespace.clone(), resource, subresource, verb }));
    }
    permissions
}

/// For each enabled plugin that lacks permissions, a phrase that lists them.
///
/// Permissions in a user's namespace are not checked. Deleting that namespace removes them, and that must not stop the
/// plugin in other namespaces.
pub async fn missing(client: &Client, config: &Config) -> Result<BTreeMap<&'static str, String>, ApiError> {
    let needs = |plugin: &ConfiguredPlugin| {
        let mut needed = permissions(&plugin.interest, plugin.enforces());
        // Without the core's caches it would miss the pods whose owners ask for it.
        if plugin.interest.keys.iter().any(|key| key.reach == Reach::Owner) {
            needed.extend(permissions(&config.core_interest(), false));
        }
        needed.retain(|it| it.namespace.as_ref().is_none_or(|only| *only == config.environment.namespace));
        (plugin.name, needed)
    };
    let needs: Vec<_> = config.plugins.iter().filter(|plugin| plugin.enabled).map(needs).collect();
    lacking(client, needs).await
}

/// For each plugin that lacks some of the permissions given for it, a phrase that lists them.
pub(super) async fn lacking(
    client: &Client,
    needs: Vec<(&'static str, BTreeSet<Permission>)>,
) -> Result<BTreeMap<&'static str, String>, ApiError> {
    let all: BTreeSet<_> = needs.iter().flat_map(|(_, permissions)| permissions).cloned().collect();
    let reviews = stream::iter(all).map(|permission| review(client.clone(), permission)).buffer_unordered(16);
    let denied: BTreeSet<Permission> =
        reviews.try_filter_map(|denied| std::future::ready(Ok(denied))).try_collect().await?;

    let lacking = needs.into_iter().filter_map(|(plugin, permissions)| {
        let lacked: Vec<_> = permissions.intersection(&denied).map(Permission::to_string).collect();
        (!lacked.is_empty()).then(|| (plugin, format!("lacks the right to {}", lacked.join(", "))))
    });
    Ok(lacking.collect())
}

impl Permission {
    /// The resource as an RBAC rule names it: `pods`, `pods/eviction`.
    pub fn rbac_resource(&self) -> String {
        format!("{}/{}", self.resource.plural, self.subresource).trim_end_matches('/').to_owned()
    }
}

/// Sends a SelfSubjectAccessReview, and returns the permission if it is denied.
async fn review(client: Client, permission: Permission) -> Result<Option<Permission>, ApiError> {
    let attributes = ResourceAttributes {
        namespace: permission.namespace.clone(),
        group: Some(permission.resource.group.to_owned()),
        resource: Some(permission.resource.plural.to_owned()),
        subresource: Some(permission.subresource.to_owned()),
        verb: Some(permission.verb.to_owned()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None };
    let response = client.typed("").create(&SelfSubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(response.status.is_none_or(|status| !status.allowed).then_some(permission))
}

/// `create pods/eviction`, `list configmaps in shop`
impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.subresource.is_empty() {
            write!(f, "/{}", self.subresource)?;
        }
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}
