//! From a kind's name to its URL.

use podsmith_api::json::{items, text};
use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    plural: String,
}

impl Resource {
    pub fn collection_path(&self, namespace: Option<&str>) -> String {
        let root = root_path(&self.api_version);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{namespace}/{}", self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }
}

/// Finds `Kind`, `Kind.group` or `Kind.group/version`. The core group, written `Kind.v1`, wins over the others. `get`
/// reads a path of the API server.
pub(crate) fn discover(name: &str, get: impl Fn(&str) -> Result<Value, String>) -> Result<Resource, String> {
    let (kind, qualifier) = name.split_once('.').unwrap_or((name, ""));
    let find_in = |api_version: &str| {
        let list = get(&root_path(api_version)).ok()?;
        let is_match = |it: &&Value| it["kind"] == kind && !text(&it["name"]).contains('/');
        items(&list["resources"]).iter().find(is_match).map(|resource| Resource {
            api_version: api_version.into(),
            kind: kind.into(),
            namespaced: resource["namespaced"] == true,
            plural: text(&resource["name"]).into(),
        })
    };
    let unknown = || format!("the cluster does not serve the kind {name}");

    if qualifier == "v1" || qualifier.contains('/') {
        return find_in(qualifier).ok_or_else(unknown);
    }
    if let Some(core) = qualifier.is_empty().then(|| find_in("v1")).flatten() {
        return Ok(core);
    }
    let groups = get("/apis")?;
    // A group lists its preferred version first.
    let found: Vec<_> = items(&groups["groups"])
        .iter()
        .filter(|group| qualifier.is_empty() || group["name"] == qualifier)
        .filter_map(|group| items(&group["versions"]).iter().find_map(|it| find_in(text(&it["groupVersion"]))))
        .collect();
    match &found[..] {
        [] => Err(unknown()),
        [only] => Ok(only.clone()),
        [a, b, ..] => Err(format!("{kind} is ambiguous: write {kind}.{} or {kind}.{}", a.api_version, b.api_version)),
    }
}

fn root_path(api_version: &str) -> String {
    if api_version == "v1" { "/api/v1".into() } else { format!("/apis/{api_version}") }
}
