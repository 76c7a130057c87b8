//! What these tests share.

use std::process::Command;

use podsmith_api::Environment;
use podsmith_engine::config::{Config, ConfigError};
use podsmith_testbed::{Output, PODSMITH_NAMESPACE, checkout_dir, render_chart};
use serde_json::Value;

pub use podsmith_testbed::read;

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");

pub fn parse_config(text: &str) -> Result<Config, ConfigError> {
    podsmith::plugins::all().loader(Environment::new(PODSMITH_NAMESPACE, "image")).parse("the config", text, None)
}

/// What the chart gives for these values, without its hooks.
#[track_caller]
pub fn render(values: &Value) -> Vec<Value> {
    render_chart(values, &["--no-hooks"]).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

/// The text of the config among rendered objects.
#[track_caller]
pub fn config_in(objects: &[Value]) -> &str {
    find(objects, "ConfigMap", "podsmith")["data"]["config.yaml"].as_str().expect("a config")
}

/// A command for a tool that `scripts/tool` provides, to run in the checkout.
pub fn tool(name: &str) -> Command {
    let path = Output::of(Command::new(checkout_dir().join("scripts/tool")).arg(name), "").success();
    let mut command = Command::new(path.trim());
    command.current_dir(checkout_dir());
    command
}
