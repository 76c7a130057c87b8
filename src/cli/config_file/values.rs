//! The config that the chart makes of its values.

use podsmith_api::{LabelSelector, Path, closest_match, decode, path};
use podsmith_engine::config::Config;
use podsmith_engine::manifest::InputError;
use serde_json::{Value, json};

use super::Container;

/// The chart's top-level values. A test compares them with its schema.
const KEYS: [&str; 32] = [
    "affinity",
    "alerts",
    "certificates",
    "config",
    "configFile",
    "dashboard",
    "enabled",
    "excludedNamespaces",
    "extraArgs",
    "extraEnv",
    "global",
    "hostNetwork",
    "image",
    "imagePullSecrets",
    "listenAddress",
    "log",
    "networkPolicy",
    "nodePlugin",
    "nodeSelector",
    "podAnnotations",
    "podDisruptionBudget",
    "podLabels",
    "podSecurityContext",
    "ports",
    "priorityClassName",
    "probeTimeoutSeconds",
    "replicas",
    "resources",
    "serviceMonitor",
    "tolerations",
    "topologySpreadConstraints",
    "uninstallHooks",
];

/// Where a document has the chart's values, if it does. A parent chart's values have them under `podsmith`.
pub fn find(document: &Value) -> Option<Path> {
    if !document["kind"].is_null() || !document["apiVersion"].is_null() {
        None
    } else if document["podsmith"].is_object() {
        Some(path!["podsmith"])
    } else {
        KEYS.iter().any(|key| document.get(key).is_some()).then(Path::default)
    }
}

pub fn load(container: &Container<'_>, at: &Path) -> Result<Config, InputError> {
    // With a misspelt `config`, the defaults would be checked in its place.
    let mut keys = container.get(at).as_object().into_iter().flat_map(|values| values.keys());
    if let Some(unknown) = keys.find(|key| !KEYS.contains(&key.as_str())) {
        let fix = match closest_match(unknown, KEYS) {
            Some(meant) => format!("did you mean {meant:?}?"),
            None => "in Helm values, podsmith's config goes under `config`".to_owned(),
        };
        return Err(container.error(at.child(unknown), "the chart has no such value", &fix));
    }

    let (map, text) = (at.child("config"), at.child("configFile"));
    let has_map = ![Value::Null, json!({})].contains(container.get(&map));
    let has_text = ![Value::Null, json!("")].contains(container.get(&text));
    let mut config = match (has_map, has_text) {
        (true, true) => return Err(container.error(text, "config is set too", "keep one")),
        (false, true) => container.text_at(&text)?,
        (_, false) => container.map_at(&map)?,
    };

    let field = at.child("excludedNamespaces");
    let excluded = container.get(&field);
    if ![Value::Null, json!([])].contains(excluded) {
        let term = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": excluded});
        let selector: LabelSelector = decode(&json!({"matchExpressions": [term]}))
            .map_err(|_| container.error(field, "it is not a list of names", "write it like [istio-system]"))?;
        config.namespace_selector.match_expressions.extend(selector.match_expressions);
    }
    Ok(config)
}
