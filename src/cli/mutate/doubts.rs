//! Warnings about manifests that pass through the chain, and would look fine for that.

use podsmith_api::cluster::resources::POD;
use podsmith_api::{Definition, WorkloadKind};
use podsmith_claims::Claims;
use serde_json::Value;

use crate::config::Config;

pub fn about(object: &Value, config: &Config) -> Option<String> {
    mistyped_kind(object).or_else(|| bad_claim(object, config))
}

/// A slip in one of podsmith's own kinds would look as if nothing applied to it.
fn mistyped_kind(object: &Value) -> Option<String> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let folded = |kind: &str| kind.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_custom = api_version.split_once('/').is_some_and(|(group, _)| group.contains('.'));
    let mut handled = WorkloadKind::ALL.map(WorkloadKind::resource).into_iter().chain([POD]);
    let meant = handled.find(|meant| folded(meant.kind) == folded(kind))?;
    (!is_custom && !meant.is(api_version, kind))
        .then(|| format!("passed through; did you mean apiVersion: {}, kind: {}?", meant.api_version(), meant.kind))
}

/// A cluster stores any claim, and shows a mistake only in its status.
fn bad_claim(object: &Value, config: &Config) -> Option<String> {
    let is_on = config.plugins.iter().any(|plugin| plugin.name == Claims::NAME && plugin.enabled);
    let mistake =
        (is_on && podsmith_claims::is_claim(object)).then(|| podsmith_claims::check_claim(object).err())??;
    Some(format!("the claim will fail: {mistake}"))
}
