//! The registry of plugins that a config can enable, with their controllers and commands.

use std::sync::Arc;

use anyhow::Context as _;
use clap::ArgMatches;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use podsmith_api::{Definition, Environment};
use podsmith_control::{Client, Command, Controller};
use podsmith_engine::config::{Config, Loader, PluginFactory};
use podsmith_runtime::ControllerRegistry;

/// Plugins, in the order of the chain.
#[derive(Clone, Default)]
pub struct Registry {
    entries: Vec<Entry>,
}

impl Registry {
    /// Adds a plugin at the end of the chain. A name that is taken makes every config fail to load.
    #[must_use]
    pub fn with(mut self, entry: Entry) -> Self {
        self.entries.push(entry);
        self
    }

    /// Reads configs for these plugins.
    pub fn loader(&self, environment: Environment) -> Loader {
        Loader::new(self.factories(), environment)
    }

    /// The JSON Schema of those configs.
    pub fn schema(&self) -> serde_json::Value {
        podsmith_engine::config::schema(&self.factories())
    }

    /// The plugins' controllers.
    pub fn controllers(&self) -> ControllerRegistry {
        let mut controllers = ControllerRegistry::default();
        self.entries.iter().for_each(|entry| controllers.extend(&entry.controller));
        controllers
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &PluginCommand> {
        self.entries.iter().flat_map(|entry| &entry.commands)
    }

    fn factories(&self) -> Vec<PluginFactory> {
        self.entries.iter().map(|entry| entry.factory).collect()
    }
}

impl<const N: usize> From<[Entry; N]> for Registry {
    fn from(entries: [Entry; N]) -> Self {
        Self { entries: entries.into() }
    }
}

/// One plugin of a [`Registry`].
#[derive(Clone)]
pub struct Entry {
    factory: PluginFactory,
    controller: ControllerRegistry,
    commands: Vec<PluginCommand>,
}

impl Entry {
    /// A plugin that has no controller.
    pub fn of<P: Definition>() -> Self {
        Self { factory: PluginFactory::of::<P>(), controller: ControllerRegistry::default(), commands: Vec::new() }
    }

    /// A plugin, and how to make its controller from it.
    pub fn with_controller<P: Definition, C: Controller>(make: fn(Arc<P>) -> C) -> Self {
        Self { controller: ControllerRegistry::of(make), ..Self::of::<P>() }
    }

    /// Adds a subcommand of the plugin to `podsmith`.
    #[must_use]
    pub fn command<C: Command>(mut self) -> Self {
        self.commands.push(PluginCommand {
            name: C::NAME,
            arguments: C::augment_args,
            run: |arguments, config, client| run_command::<C>(arguments, config, client).boxed_local(),
        });
        self
    }
}

type Errors = anyhow::Result<Vec<String>>;

/// A [`Command`] without its type.
#[derive(Clone)]
pub(crate) struct PluginCommand {
    pub name: &'static str,
    pub arguments: fn(clap::Command) -> clap::Command,
    pub run: for<'a> fn(&'a ArgMatches, &'a Config, &'a Client) -> LocalBoxFuture<'a, Errors>,
}

async fn run_command<C: Command>(arguments: &ArgMatches, config: &Config, client: &Client) -> Errors {
    let (name, namespace) = (C::Plugin::NAME, &config.environment.namespace);
    let plugin = config.build_plugin::<C::Plugin>();
    let plugin = plugin.with_context(|| {
        format!("the {name} plugin is off in {namespace}; set plugins.{name}.enabled in the config")
    })?;
    C::from_arg_matches(arguments)?.run(plugin?, client).await
}
