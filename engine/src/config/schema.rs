//! The config's JSON Schema, derived from the types that read it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::PluginFactory;
use super::file::{CommonKeys, File};

/// The JSON Schema of a config for these plugins. It has no `$ref`, so it can be embedded in another.
pub fn schema(factories: &[PluginFactory]) -> Value {
    let sections: Map<_, _> = factories.iter().map(|factory| (factory.name.to_owned(), section(factory))).collect();
    let mut schema = generator().into_root_schema_for::<File>().to_value();
    schema["properties"]["plugins"] = json!({
        "description": schema["properties"]["plugins"]["description"],
        "type": "object",
        "properties": sections,
        "additionalProperties": false,
    });
    schema
}

/// The keys that a plugin's own config type has.
pub(super) fn section_keys(factory: &PluginFactory) -> Vec<String> {
    let schema = (factory.schema)(&mut generator());
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

fn section(factory: &PluginFactory) -> Value {
    let mut section = (factory.schema)(&mut generator()).to_value();
    let common = CommonKeys::json_schema(&mut generator()).to_value();
    for key in CommonKeys::KEYS {
        section["properties"][key] = common["properties"][key].clone();
    }
    section["properties"]["enabled"]["default"] = json!(factory.enabled_by_default);
    section["additionalProperties"] = json!(false);
    section
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator()
}
