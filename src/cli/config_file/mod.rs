//! Reads the config from the file in which it is kept: one of its own, a manifest, or the chart's values.

mod values;

use std::cell::RefCell;
use std::path::Path as FilePath;

use podsmith_api::{Path, Refusal, path};
use podsmith_engine::config::{Config, ConfigError, Loader};
use podsmith_engine::manifest::{self, Input, InputError, Locator, Manifest};
use podsmith_runtime::config_source::{CONFIG_MAP_KEY, CONFIG_MAP_NAME};
use serde_json::Value;

/// The config in a file, or the default config.
pub fn load(loader: &Loader, file: Option<&FilePath>) -> Result<Config, InputError> {
    let Some(file) = file else { return loader.load(None, None).map_err(|error| error.0) };
    let input = Input::read(file)?;
    // Text that cannot be parsed is taken for a config, and the loader then says what is wrong with it.
    let documents = podsmith_yaml::documents(&input.text).unwrap_or_default();
    if documents.iter().any(|document| is_manifest(&document.value)) {
        return from_manifests(loader, input);
    }
    if let [document] = &documents[..]
        && let Some(at) = values::find(&document.value)
    {
        let line_of = |field: &Path| manifest::line_of(&input.text, &document.value, field);
        return values::load(&Container { loader, input: &input, root: &document.value, line_of: &line_of }, &at);
    }
    loader.parse_supplied(&input.name, &input.text, None).map_err(|error| error.0)
}

fn is_manifest(document: &Value) -> bool {
    let is_other = |api_version: &str| !api_version.starts_with("podsmith");
    document["apiVersion"].as_str().is_some_and(is_other) && document["kind"].as_str().is_some_and(|it| it != "Config")
}

/// From the ConfigMap, from Flux's HelmRelease or from Argo CD's Application.
fn from_manifests(loader: &Loader, input: Input) -> Result<Config, InputError> {
    let manifests = manifest::parse(Input { name: input.name.clone(), text: input.text.clone() })?;
    let field_of = |manifest: &Manifest| {
        let is_podsmith = manifests.len() == 1 || manifest.object.name().contains("podsmith");
        match manifest.object.kind() {
            "ConfigMap" if manifest.object.name() == CONFIG_MAP_NAME => Some(path!["data", CONFIG_MAP_KEY]),
            "HelmRelease" if is_podsmith => Some(path!["spec", "values"]),
            "Application" if is_podsmith => Some(path!["spec", "source", "helm", "valuesObject"]),
            _ => None,
        }
    };
    let mut found = manifests.iter().filter_map(|manifest| Some((manifest, field_of(manifest)?)));
    let Some((manifest, at)) = found.next() else {
        let problem = "none of these objects has the config; give the ConfigMap named podsmith, or podsmith's HelmRelease \
                       or Application";
        return Err(InputError::new(&input.name, problem));
    };
    if let Some((second, _)) = found.next() {
        let refusal = Refusal::new(Path::default(), "this is a second object with podsmith's config", "keep one");
        return Err(Locator::default().error(second, &refusal));
    }

    let (root, locator) = (manifest.object.parse(), RefCell::new(Locator::default()));
    let line_of = |field: &Path| locator.borrow_mut().line(manifest, field);
    let container = Container { loader, input: &input, root: &root, line_of: &line_of };
    if manifest.object.kind() == "ConfigMap" {
        return container.text_at(&at);
    }
    // The other values may be in a file or a Secret that this object refers to, so the defaults would be a guess.
    if ["config", "configFile"].iter().all(|key| container.get(&at.child(*key)).is_null()) {
        let fix = "if the config is in a values file, give that file";
        return Err(container.error(at.child("config"), "it is missing", fix));
    }
    values::load(&container, &at)
}

/// A document that has the config in one of its fields. Errors get the lines of that document's file.
struct Container<'a> {
    loader: &'a Loader,
    input: &'a Input,
    root: &'a Value,
    line_of: &'a dyn Fn(&Path) -> usize,
}

impl Container<'_> {
    fn get(&self, field: &Path) -> &Value {
        field.find(self.root).unwrap_or(&Value::Null)
    }

    fn error(&self, field: Path, problem: &str, fix: &str) -> InputError {
        InputError::refused(&self.input.name, (self.line_of)(&field), &Refusal::new(field, problem, fix))
    }

    /// The config that a field holds as a map.
    fn map_at(&self, field: &Path) -> Result<Config, InputError> {
        let parsed = self.loader.parse(&self.input.name, &podsmith_yaml::to_string(self.get(field)), None);
        parsed.map_err(|ConfigError(error)| {
            let field = field.join(&error.field);
            InputError { line: Some((self.line_of)(&field)), column: None, field, ..error }
        })
    }

    /// The config that a field holds as text.
    fn text_at(&self, field: &Path) -> Result<Config, InputError> {
        let text = match self.get(field) {
            Value::String(text) => text,
            Value::Null => return Err(self.error(field.clone(), "the key is missing", "put the config under it")),
            _ => return Err(self.error(field.clone(), "it is not text", "put | after the key")),
        };
        self.loader.parse_supplied(&self.input.name, text, None).map_err(|ConfigError(error)| {
            let key_line = (self.line_of)(field);
            // Only a literal block keeps the config's lines as lines of the file.
            let written = self.input.text.lines().nth(key_line.saturating_sub(1)).unwrap_or_default();
            let is_block = written.split_once(':').is_some_and(|(_, value)| value.trim_start().starts_with('|'));
            let line = key_line + error.line.filter(|_| is_block).unwrap_or(0);
            InputError { line: Some(line), column: None, ..error }
        })
    }
}
