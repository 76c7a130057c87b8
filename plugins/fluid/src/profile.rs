//! Fluid's `pluginsProfile`: which of Fluid's plugins run for which pods.

use podsmith_api::{Path, Refusal, closest_match, decode, path};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const AFFINITY: &str = "NodeAffinityWithCache";

/// One of Fluid's webhook plugins, by its name in a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum FluidPlugin {
    DatasetUsageInjector,
    FilePrefetcher,
    FuseSidecar,
    MountPropagationInjector,
    NodeAffinityWithCache,
    PreferNodesWithoutCache,
    RequireNodeWithFuse,
}

/// A validated profile.
pub struct Profile {
    pub serverful: PluginLists,
    pub serverless: PluginLists,
    pub locality: TieredLocality,
}

/// The plugins for serverful or for serverless pods.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PluginLists {
    pub with_dataset: Vec<FluidPlugin>,
    pub without_dataset: Vec<FluidPlugin>,
}

/// The arguments of NodeAffinityWithCache.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TieredLocality {
    preferred: Vec<Preference>,
    required: Vec<String>,
}

#[derive(Deserialize)]
struct Preference {
    name: String,
    weight: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawProfile {
    plugins: PodClasses,
    plugin_config: Vec<PluginConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodClasses {
    serverful: PluginLists,
    serverless: PluginLists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PluginConfig {
    name: String,
    args: String,
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if text.trim().is_empty() {
            return Err(Refusal::new(Path::default(), "is empty", "paste Fluid's profile, or remove the key"));
        }
        let keys =
            ["plugins", "serverful", "serverless", "withDataset", "withoutDataset", "pluginConfig", "name", "args"];
        let RawProfile { plugins, plugin_config } = read(text, &keys)?;
        let mut locality = TieredLocality::default();
        for (index, PluginConfig { name, args }) in plugin_config.iter().enumerate() {
            if name == AFFINITY {
                locality =
                    TieredLocality::parse(args).map_err(in_embedded_yaml(path!["pluginConfig", index, "args"]))?;
            } else if closest_match(name, [AFFINITY]).is_some() {
                return Err(misspelling(path!["pluginConfig", index, "name"], name, AFFINITY));
            }
        }
        Ok(Self { serverful: plugins.serverful, serverless: plugins.serverless, locality })
    }
}

impl TieredLocality {
    fn parse(text: &str) -> Result<Self, Refusal> {
        let locality: Self = read(text, &["preferred", "required", "name", "weight"])?;
        match locality.preferred.iter().position(|preference| !(1..=100).contains(&preference.weight)) {
            Some(index) => Err(Refusal::new(
                path!["preferred", index, "weight"],
                "Kubernetes would refuse a pod with this weight",
                "write a number from 1 to 100",
            )),
            None => Ok(locality),
        }
    }

    pub fn weight(&self, name: &str) -> Option<i32> {
        self.preferred.iter().rfind(|preference| preference.name == name).map(|preference| preference.weight)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.requires(name) || self.weight(name).is_some()
    }
}

/// Rewrites an error in embedded YAML so that it names `field`, the string that holds that YAML.
pub fn in_embedded_yaml(field: Path) -> impl FnOnce(Refusal) -> Refusal {
    |inner| match inner.field.is_root() {
        true => Refusal { field, ..inner },
        false => Refusal::new(field, format!("{}: {}", inner.field, inner.problem), inner.fix),
    }
}

fn read<T: DeserializeOwned + Default>(text: &str, keys: &[&str]) -> Result<T, Refusal> {
    let documents = podsmith_yaml::documents(text);
    let documents = documents.map_err(|error| Refusal::new(Path::default(), format!("is not YAML: {error}"), ""))?;
    let Some(mut document) = documents.into_iter().next() else { return Ok(T::default()) };
    normalize(&mut document.value, &Path::default(), keys)?;
    decode(&document.value)
}

/// Fluid ignores `null` and unknown keys, so existing profiles may have both. A misspelling of a known key is still
/// refused, because ignoring it would silently turn plugins off.
fn normalize(value: &mut Value, at: &Path, keys: &[&str]) -> Result<(), Refusal> {
    match value {
        Value::Array(list) => {
            list.iter_mut().enumerate().try_for_each(|(i, entry)| normalize(entry, &at.child(i), keys))
        }
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.iter_mut().try_for_each(|(key, value)| match closest_match(key, keys.iter().copied()) {
                Some(known) if known == key => normalize(value, &at.child(key), keys),
                Some(known) => Err(misspelling(at.child(key), key, known)),
                None => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

fn misspelling(field: Path, written: &str, meant: &str) -> Refusal {
    Refusal::new(field, format!("unknown name {written:?}"), format!("did you mean {meant:?}?"))
}
