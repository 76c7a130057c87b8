//! The config: its format, its schema, and reloading it.

mod error;
mod file;
mod registry;
pub(crate) mod reload;
mod schema;

use std::sync::Arc;

use podsmith_api::{Environment, Interest, LabelSelector, Path, Plugin, Refusal, decode, nearest, path};
use podsmith_control::contain;
use serde_json::{Map, Value};

pub use error::ConfigError;
pub use file::Mode;
use file::{File, Switch};
use registry::MakeController;
pub use registry::{Entry, Registry};
pub use schema::schema;

/// A checked config, with its plugins built.
#[derive(Clone)]
pub struct Config {
    /// The text that it was read from.
    pub text: String,
    /// Where podsmith runs.
    pub environment: Environment,
    /// Where podsmith acts at all.
    pub namespace_selector: LabelSelector,
    /// Whether podsmith writes the whole registration, or only its `caBundle`.
    pub manages_registration: bool,
    /// Every plugin of the registry, the disabled ones too.
    pub plugins: Vec<Configured>,
}

impl Config {
    /// Where podsmith never acts, so that it and the cluster can start while it is down.
    pub fn excluded_namespaces(&self) -> [&str; 2] {
        ["kube-system", &self.environment.namespace]
    }
}

/// A plugin, as a config sets it up.
#[derive(Clone)]
pub struct Configured {
    /// Its name.
    pub name: &'static str,
    /// Whether it runs.
    pub enabled: bool,
    /// Whether it changes objects, or only warns.
    pub mode: Mode,
    /// What it declares.
    pub interest: Arc<Interest>,
    pub(crate) plugin: Arc<dyn Plugin>,
    pub(crate) controller: Option<MakeController>,
    section: Value,
}

impl Configured {
    /// Whether it is enabled and not in audit mode.
    pub fn enforces(&self) -> bool {
        self.enabled && self.mode == Mode::Enforce
    }
}

/// Reads configs.
#[derive(Clone)]
pub struct Loader {
    registry: Registry,
    environment: Environment,
}

impl Loader {
    /// For these plugins, in this place.
    pub fn new(registry: Registry, environment: Environment) -> Self {
        Self { registry, environment }
    }

    /// Reads a config; empty text is the default one. `origin` names it in errors. A plugin whose section is as in
    /// `previous` is carried over, with whatever it holds in memory.
    pub fn parse(&self, origin: &str, text: &str, previous: Option<&Config>) -> Result<Config, ConfigError> {
        let value = podsmith_yaml::strict(text).map_err(|error| ConfigError::syntax(origin, error))?;
        self.build(text, &value, previous).map_err(|refusal| ConfigError::refused(origin, text, &refusal))
    }

    /// Reads a config that a user supplied. An empty one is what a failed render gives, and taking it for the
    /// defaults would end every enforcement.
    fn parse_supplied(&self, origin: &str, text: &str, previous: Option<&Config>) -> Result<Config, ConfigError> {
        if podsmith_yaml::strict(text).is_ok_and(|value| value.is_null()) {
            let cause = "the config is empty; put it back, or write `kind: Config` for the defaults";
            return Err(ConfigError::unreadable(origin, cause));
        }
        self.parse(origin, text, previous)
    }

    /// Reads a config file, or gives the default config.
    pub fn load(&self, file: Option<&std::path::Path>, previous: Option<&Config>) -> Result<Config, ConfigError> {
        let Some(file) = file else { return self.parse("the default config", "", previous) };
        let (origin, bytes) = crate::manifest::read_input(file);
        let bytes = bytes.map_err(|error| ConfigError::unreadable(&origin, error))?;
        let text = podsmith_yaml::decode(&bytes).map_err(|error| ConfigError::syntax(&origin, error))?;
        self.parse_supplied(&origin, &text, previous)
    }

    fn build(&self, text: &str, value: &Value, previous: Option<&Config>) -> Result<Config, Refusal> {
        if let Some(name) = self.registry.duplicate_name() {
            return Err(Refusal::new(Path::default(), format!("two plugins are named {name:?}"), "rename one"));
        }
        if value["kind"] == "ConfigMap" {
            let fix = "give the text under its key config.yaml";
            return Err(Refusal::new(path!["kind"], "this is a ConfigMap, not a config", fix));
        }
        let mut file: File = decode(&without_blanks(value))?;
        file.namespace_selector.validate().map_err(|refusal| refusal.under(&path!["namespaceSelector"]))?;

        let mut plugins = Vec::new();
        for entry in self.registry.entries() {
            let section = file.plugins.remove(entry.name).flatten().unwrap_or_default();
            let before = previous.and_then(|config| config.plugins.iter().find(|plugin| plugin.name == entry.name));
            let plugin = self.configure(entry, section, before);
            plugins.push(plugin.map_err(|refusal| refusal.under(&path!["plugins", entry.name]))?);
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
            plugins,
        })
    }

    fn configure(
        &self,
        entry: &Entry,
        mut section: Map<String, Value>,
        before: Option<&Configured>,
    ) -> Result<Configured, Refusal> {
        section.retain(|_, value| !value.is_null());
        let switch = Switch::KEYS.iter().filter_map(|key| section.remove_entry(*key)).collect();
        let Switch { enabled, mode } = decode(&Value::Object(switch))?;
        let enabled = enabled.unwrap_or(entry.enabled_by_default);

        // The plugin's own decoder does not know the two keys above, so it could not suggest them.
        let own = schema::section_keys(entry);
        if let Some(unknown) = section.keys().find(|key| !own.contains(key)) {
            let known: Vec<_> = Switch::KEYS.into_iter().chain(own.iter().map(String::as_str)).collect();
            return Err(unknown_name(path![unknown], "key", unknown, &known));
        }
        let section = Value::Object(section);
        if let Some(before) = before.filter(|before| before.section == section) {
            return Ok(Configured { enabled, mode, ..before.clone() });
        }
        let build = || {
            let (plugin, controller) = (entry.build)(&section, &self.environment)?;
            Ok((Arc::new(plugin.interest()), plugin, controller))
        };
        let panicked = || Refusal::new(Path::default(), "the plugin panicked on this section", "the log has the cause");
        let (interest, plugin, controller) = contain(build).ok_or_else(panicked).flatten()?;
        Ok(Configured { name: entry.name, enabled, mode, interest, plugin, controller, section })
    }
}

/// A key with nothing after it, as when all below it is commented out, means its default.
fn without_blanks(value: &Value) -> Value {
    match value {
        Value::Null => Value::Object(Map::new()),
        Value::Object(map) => map.iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k.clone(), v.clone())).collect(),
        other => other.clone(),
    }
}

fn unknown_name(field: Path, what: &str, name: &str, known: &[&str]) -> Refusal {
    let fix = match nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => format!("use one of: {}", known.join(", ")),
    };
    Refusal::new(field, format!("unknown {what} {name:?}"), fix)
}
