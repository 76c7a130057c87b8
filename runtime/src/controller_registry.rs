//! Which plugins have a controller, and how to make it.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use podsmith_api::{Definition, Plugin};
use podsmith_control::Controller;
use podsmith_engine::config::ConfiguredPlugin;

type Factory = Arc<dyn Fn(Arc<dyn Plugin>) -> Option<Arc<dyn Controller>> + Send + Sync>;

/// Controller factories, by the name of their plugin.
#[derive(Clone, Default)]
pub struct ControllerRegistry(BTreeMap<&'static str, Factory>);

impl ControllerRegistry {
    /// The controller of one plugin, made from the instance that answers reviews.
    pub fn of<P: Definition, C: Controller>(make: fn(Arc<P>) -> C) -> Self {
        // The engine builds the plugins and cannot name a controller, so it hands them over without their type.
        let factory = move |plugin: Arc<dyn Plugin>| {
            let plugin = (plugin as Arc<dyn Any + Send + Sync>).downcast().ok()?;
            Some(Arc::new(make(plugin)) as Arc<dyn Controller>)
        };
        Self(BTreeMap::from([(P::NAME, Arc::new(factory) as Factory)]))
    }

    /// Adds the controllers of another registry.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// A new controller for a plugin, if it has one.
    pub fn create(&self, plugin: &ConfiguredPlugin) -> Option<Arc<dyn Controller>> {
        self.0.get(plugin.name)?(plugin.implementation.clone())
    }
}
