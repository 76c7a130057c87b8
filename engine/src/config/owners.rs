//! The config's `owners`: more custom kinds that own pods.

use podsmith_api::{OwnerKind, Refusal, WorkloadKind, names, path};
use schemars::JsonSchema;
use serde::Deserialize;

/// A custom kind whose objects own pods.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct OwnerConfig {
    /// Its API group and version, such as `ray.io/v1`.
    api_version: String,
    /// Its kind, such as `RayCluster`.
    kind: String,
    /// Its plural name, as `kubectl api-resources` lists it. By default the kind in lower case, with an `s`.
    resource: Option<String>,
    /// The pod label that holds each pod's number, for the `ordinals` of instance templates.
    ordinal_label: Option<String>,
}

/// The config's kinds, and then the built-in ones that it does not replace.
pub(super) fn resolve(configured: Vec<OwnerConfig>) -> Result<Vec<OwnerKind>, Refusal> {
    let mut kinds = Vec::new();
    for (index, config) in configured.into_iter().enumerate() {
        let kind = config.resolve().map_err(|refusal| refusal.under(&path!["owners", index]))?;
        if is_among(&kind, &kinds) {
            return Err(Refusal::new(path!["owners", index], "an earlier entry has the same kind", "keep one of them"));
        }
        kinds.push(kind);
    }
    let built_in: Vec<_> = OwnerKind::built_in().filter(|kind| !is_among(kind, &kinds)).collect();
    kinds.extend(built_in);
    Ok(kinds)
}

fn is_among(kind: &OwnerKind, kinds: &[OwnerKind]) -> bool {
    let name = |kind: &OwnerKind| (kind.resource().group, kind.resource().kind);
    kinds.iter().any(|other| name(other) == name(kind))
}

impl OwnerConfig {
    fn resolve(self) -> Result<OwnerKind, Refusal> {
        let Self { api_version, kind, resource, ordinal_label } = self;
        let refuse = |field: &'static str, problem: String, fix| Err(Refusal::new(path![field], problem, fix));
        if WorkloadKind::of(&api_version, &kind).is_some() {
            return refuse("kind", format!("podsmith supports {kind} already"), "remove this entry");
        }
        let is_valid = |(group, version): &(&str, &str)| names::is_dns_subdomain(group) && names::is_dns_label(version);
        let Some((group, version)) = api_version.split_once('/').filter(is_valid) else {
            return refuse(
                "apiVersion",
                format!("{api_version:?} is not a group and a version"),
                "write one such as ray.io/v1",
            );
        };
        if !kind.starts_with(|first: char| first.is_ascii_uppercase()) || !names::is_dns_label(&kind.to_lowercase()) {
            return refuse("kind", format!("{kind:?} is not a kind"), "write it as in a manifest, such as RayCluster");
        }
        let plural = resource.unwrap_or_else(|| kind.to_lowercase() + "s");
        if !names::is_dns_label(&plural) {
            return refuse("resource", format!("{plural:?} is not a resource's name"), "write one such as rayclusters");
        }
        if let Some(label) = ordinal_label.as_ref().filter(|label| !names::is_qualified_name(label)) {
            return refuse(
                "ordinalLabel",
                format!("{label:?} is not a label's key"),
                "write one such as example.com/rank",
            );
        }
        Ok(OwnerKind::new(group, version, &kind, &plural, ordinal_label))
    }
}
