//! Reads a config's text, and builds its plugins.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use podsmith_api::{Environment, Path, Refusal, closest_match, decode, path};
use serde_json::{Map, Value};

use super::file::{CommonKeys, File};
use super::{Config, ConfigError, ConfiguredPlugin, PluginFactory, schema};

/// Reads configs.
#[derive(Clone)]
pub struct Loader {
    factories: Vec<PluginFactory>,
    environment: Environment,
}

impl Loader {
    /// A loader for these plugins, given where podsmith runs.
    pub fn new(factories: Vec<PluginFactory>, environment: Environment) -> Self {
        Self { factories, environment }
    }

    /// Where podsmith runs.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// Reads a config; empty text is the default one. `origin` names it in errors. A plugin whose section is as in
    /// `previous` is carried over, with whatever it holds in memory.
    pub fn parse(&self, origin: &str, text: &str, previous: Option<&Config>) -> Result<Config, ConfigError> {
        let value = podsmith_yaml::strict(text).map_err(|error| ConfigError::syntax(origin, error))?;
        self.build(text, &value, previous).map_err(|refusal| ConfigError::refused(origin, text, &refusal))
    }

    /// Reads a config that a user supplied. An empty one is an error: a failed template render produces one, and
    /// reading it as the defaults would silently end all enforcement.
    pub fn parse_supplied(&self, origin: &str, text: &str, previous: Option<&Config>) -> Result<Config, ConfigError> {
        if podsmith_yaml::strict(text).is_ok_and(|value| value.is_null()) {
            let cause = "the config is empty; put it back, or write `kind: Config` for the defaults";
            return Err(ConfigError::unreadable(origin, cause));
        }
        self.parse(origin, text, previous)
    }

    /// Reads a config file, or gives the default config.
    pub fn load(&self, file: Option<&std::path::Path>, previous: Option<&Config>) -> Result<Config, ConfigError> {
        let Some(file) = file else { return self.parse("the default config", "", previous) };
        let input = crate::manifest::Input::read(file).map_err(ConfigError)?;
        self.parse_supplied(&input.name, &input.text, previous)
    }

    fn build(&self, text: &str, value: &Value, previous: Option<&Config>) -> Result<Config, Refusal> {
        let mut names = std::collections::BTreeSet::new();
        if let Some(name) = self.factories.iter().map(PluginFactory::name).find(|name| !names.insert(*name)) {
            return Err(Refusal::new(Path::default(), format!("two plugins are named {name:?}"), "rename one"));
        }
        if value["kind"] == "ConfigMap" {
            let fix = "give the text under its key config.yaml";
            return Err(Refusal::new(path!["kind"], "this is a ConfigMap, not a config", fix));
        }
        let mut file: File = decode(&without_nulls(value))?;
        file.namespace_selector.validate().map_err(|refusal| refusal.under(&path!["namespaceSelector"]))?;

        let mut plugins = Vec::new();
        for factory in &self.factories {
            let section = file.plugins.remove(factory.name).flatten().unwrap_or_default();
            let before = previous.and_then(|config| config.plugins.iter().find(|plugin| plugin.name == factory.name));
            let plugin = self.configure(factory, section, before);
            plugins.push(plugin.map_err(|refusal| refusal.under(&path!["plugins", factory.name]))?);
        }
        if let Some(unknown) = file.plugins.keys().next() {
            let known: Vec<_> = plugins.iter().map(|plugin| plugin.name).collect();
            return Err(unknown_name(path!["plugins", unknown], "plugin", unknown, &known));
        }
        Ok(Config {
            text: text.to_owned(),
            environment: self.environment.clone(),
            namespace_selector: file.namespace_selector,
            manages_registration: file.registration.managed,
            owner_kinds: super::owners::resolve(file.owners)?,
            plugins,
        })
    }

    fn configure(
        &self,
        factory: &PluginFactory,
        mut section: Map<String, Value>,
        before: Option<&ConfiguredPlugin>,
    ) -> Result<ConfiguredPlugin, Refusal> {
        section.retain(|_, value| !value.is_null());
        let common = CommonKeys::KEYS.iter().filter_map(|key| section.remove_entry(*key)).collect();
        let CommonKeys { enabled, mode } = decode(&Value::Object(common))?;
        let enabled = enabled.unwrap_or(factory.enabled_by_default);

        // Check for unknown keys here, because the plugin's own decoder could not suggest `enabled` or `mode`.
        let own = schema::section_keys(factory);
        if let Some(unknown) = section.keys().find(|key| !own.contains(key)) {
            let known: Vec<_> = CommonKeys::KEYS.into_iter().chain(own.iter().map(String::as_str)).collect();
            return Err(unknown_name(path![unknown], "key", unknown, &known));
        }
        let section = Value::Object(section);
        if let Some(before) = before.filter(|before| before.section == section) {
            return Ok(ConfiguredPlugin { enabled, mode, ..before.clone() });
        }
        let build = || {
            let implementation = (factory.build)(&section, &self.environment)?;
            Ok((Arc::new(implementation.interest()), implementation))
        };
        let panicked =
            |_| Refusal::new(Path::default(), "the plugin panicked on this section", "the log has the cause");
        let (interest, implementation) = catch_unwind(AssertUnwindSafe(build)).map_err(panicked).flatten()?;
        Ok(ConfiguredPlugin { name: factory.name, enabled, mode, interest, implementation, section })
    }
}

/// Drops top-level keys that are `null`, as when everything below one is commented out, so that they get their
/// defaults.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Null => Value::Object(Map::new()),
        Value::Object(map) => map.iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k.clone(), v.clone())).collect(),
        other => other.clone(),
    }
}

fn unknown_name(field: Path, what: &str, name: &str, known: &[&str]) -> Refusal {
    let fix = match closest_match(name, known.iter().copied()) {
        Some(name) => format!("did you mean {name:?}?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    Refusal::new(field, format!("unknown {what} {name:?}"), fix)
}
