//! Fluid's `pluginsProfile`: which steps run for which pods.

use podsmith_api::{Path, Refusal, closest_match, decode, path};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::steps::Step;

const AFFINITY: &str = "NodeAffinityWithCache";

/// A profile that has been checked.
pub struct Profile {
    pub serverful: Lists,
    pub serverless: Lists,
    pub localities: Localities,
}

/// The steps for one class of pods.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lists {
    pub with_dataset: Vec<Step>,
    pub without_dataset: Vec<Step>,
}

/// The arguments of NodeAffinityWithCache.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Localities {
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
struct Written {
    plugins: Classes,
    plugin_config: Vec<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Classes {
    serverful: Lists,
    serverless: Lists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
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
        let Written { plugins, plugin_config } = read(text, &keys)?;
        let mut localities = Localities::default();
        for (index, Arguments { name, args }) in plugin_config.iter().enumerate() {
            if name == AFFINITY {
                localities = Localities::parse(args).map_err(within(path!["pluginConfig", index, "args"]))?;
            } else if closest_match(name, [AFFINITY]).is_some() {
                return Err(slip(path!["pluginConfig", index, "name"], name, AFFINITY));
            }
        }
        Ok(Self { serverful: plugins.serverful, serverless: plugins.serverless, localities })
    }
}

impl Localities {
    fn parse(text: &str) -> Result<Self, Refusal> {
        let localities: Self = read(text, &["preferred", "required", "name", "weight"])?;
        match localities.preferred.iter().position(|preference| !(1..=100).contains(&preference.weight)) {
            Some(index) => Err(Refusal::new(
                path!["preferred", index, "weight"],
                "Kubernetes would refuse a pod with this weight",
                "write a number from 1 to 100",
            )),
            None => Ok(localities),
        }
    }

    pub fn weight(&self, name: &str) -> Option<i32> {
        self.preferred.iter().rfind(|preference| preference.name == name).map(|preference| preference.weight)
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    pub fn names(&self, name: &str) -> bool {
        self.requires(name) || self.weight(name).is_some()
    }
}

/// Points a mistake at the string that holds the YAML in which it was found.
pub fn within(field: Path) -> impl FnOnce(Refusal) -> Refusal {
    |inner| match inner.field.is_root() {
        true => Refusal { field, ..inner },
        false => Refusal::new(field, format!("{}: {}", inner.field, inner.problem), inner.fix),
    }
}

fn read<T: DeserializeOwned + Default>(text: &str, keys: &[&str]) -> Result<T, Refusal> {
    let documents = podsmith_yaml::documents(text);
    let documents = documents.map_err(|error| Refusal::new(Path::default(), format!("is not YAML: {error}"), ""))?;
    let Some(mut document) = documents.into_iter().next() else { return Ok(T::default()) };
    tidy(&mut document.value, &Path::default(), keys)?;
    decode(&document.value)
}

/// Fluid ignores `null` and keys that it does not know, so its users' profiles may have both. A key that is nearly a
/// known one is refused all the same: ignoring it would turn steps off unnoticed.
fn tidy(value: &mut Value, at: &Path, keys: &[&str]) -> Result<(), Refusal> {
    match value {
        Value::Array(list) => list.iter_mut().enumerate().try_for_each(|(i, entry)| tidy(entry, &at.child(i), keys)),
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.iter_mut().try_for_each(|(key, value)| match closest_match(key, keys.iter().copied()) {
                Some(known) if known == key => tidy(value, &at.child(key), keys),
                Some(known) => Err(slip(at.child(key), key, known)),
                None => Ok(()),
            })
        }
        _ => Ok(()),
    }
}

fn slip(field: Path, written: &str, meant: &str) -> Refusal {
    Refusal::new(field, format!("unknown name {written:?}"), format!("did you mean {meant:?}?"))
}
