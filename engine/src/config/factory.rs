//! How to build one plugin from its section of a config.

use std::sync::Arc;

use podsmith_api::{Definition, Environment, Plugin, Refusal, decode};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

type Build = fn(&Value, &Environment) -> Result<Arc<dyn Plugin>, Refusal>;

/// A [`Definition`] without its type.
#[derive(Clone, Copy)]
pub struct PluginFactory {
    pub(super) name: &'static str,
    pub(super) enabled_by_default: bool,
    pub(super) schema: fn(&mut SchemaGenerator) -> Schema,
    pub(super) build: Build,
}

impl PluginFactory {
    /// The factory of a plugin.
    pub fn of<P: Definition>() -> Self {
        Self {
            name: P::NAME,
            enabled_by_default: P::ENABLED_BY_DEFAULT,
            schema: P::Config::json_schema,
            build: |section, environment| Ok(Arc::new(P::new(decode(section)?, environment)?)),
        }
    }

    /// The plugin's name.
    pub fn name(&self) -> &'static str {
        self.name
    }
}
