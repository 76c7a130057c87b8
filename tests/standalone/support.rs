use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use podsmith::config::Registry;
use podsmith_api::Environment;
use podsmith_engine::config::Loader;
use podsmith_testbed::{Output, Podsmith, checkout_dir};
use serde_json::Value;

pub use podsmith_testbed::read;

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const CONFIG: &str = "manifests/examples/config.yaml";
/// Makes a pod ask for the runtime-class plugin.
pub const ON_GPU: &str = "metadata: {labels: {podsmith.dev/executor: gpu}}";

/// One server with the examples' config.
pub static SERVER: LazyLock<Podsmith> =
    LazyLock::new(|| Podsmith::alone(PODSMITH, &["--config", &checkout_dir().join(CONFIG).to_string_lossy()]));

/// Runs podsmith in the checkout.
pub fn podsmith(args: &[&str], stdin: &str) -> Output {
    Output::of(Command::new(PODSMITH).current_dir(checkout_dir()).env_remove("CLICOLOR_FORCE").args(args), stdin)
}

pub fn loader(registry: Registry) -> Loader {
    registry.loader(Environment::new("podsmith-system", "podsmith:test"))
}

/// The operations of an answer; none if it has no patch.
pub fn patch_of(answer: &Value) -> Vec<Value> {
    let Some(patch) = answer["response"]["patch"].as_str() else { return Vec::new() };
    serde_json::from_slice(&BASE64_STANDARD.decode(patch).expect("base64")).expect("a list of operations")
}

/// Applies operations with an independent implementation of RFC 6902.
#[track_caller]
pub fn patched(object: &Value, operations: &[Value]) -> Value {
    let patch: json_patch::Patch = serde_json::from_value(operations.into()).expect("a JSON patch");
    let mut object = object.clone();
    json_patch::patch(&mut object, &patch).expect("a patch that applies");
    object
}

/// The message of a command that has to have ended with this status.
#[track_caller]
pub fn failure(output: Output, status: i32) -> String {
    assert_eq!(output.status.code(), Some(status), "{}{}", output.stdout, output.stderr);
    output.stderr
}
