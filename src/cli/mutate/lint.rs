//! Warnings about manifests that admission would not look at.

use podsmith_api::json::text;
use podsmith_api::resources::POD;
use podsmith_api::{Object, WorkloadKind};
use podsmith_engine::config::Config;
use serde_json::Value;

pub fn warning(object: &Value, config: &Config) -> Option<String> {
    let mut enabled = config.plugins.iter().filter(|plugin| plugin.enabled);
    mistyped_kind(object)
        .or_else(|| enabled.find_map(|plugin| plugin.implementation.lint_manifest(Object::new(object))))
}

/// A misspelled `kind` or `apiVersion` would otherwise look like an object that podsmith has nothing to do for.
fn mistyped_kind(object: &Value) -> Option<String> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| text(&object[field]));
    let folded = |kind: &str| kind.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_custom = api_version.split_once('/').is_some_and(|(group, _)| group.contains('.'));
    let mut handled = WorkloadKind::ALL.map(WorkloadKind::resource).into_iter().chain([POD]);
    let meant = handled.find(|meant| folded(meant.kind) == folded(kind))?;
    (!is_custom && !meant.is(api_version, kind))
        .then(|| format!("passed through; did you mean apiVersion: {}, kind: {}?", meant.api_version(), meant.kind))
}
