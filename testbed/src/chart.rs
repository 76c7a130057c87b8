//! The real Helm, and podsmith's chart.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::api::Api;
use crate::command::Output;
use crate::namespace::PODSMITH_NAMESPACE;
use crate::object::documents;
use crate::paths::{checkout_dir, path_from_script};
use crate::process::Scratch;

/// Runs Helm in the checkout, with no cluster and none of the user's settings.
pub fn helm(args: &[&str], stdin: &str) -> Output {
    let home = Scratch::create();
    Output::of(command(home.path()).args(args), stdin)
}

/// The objects that `helm template` gives for these values, or its error. The registry is `registry.example` unless
/// they have an `image`.
pub fn render_chart(values: &Value, flags: &[&str]) -> Result<Vec<Value>, String> {
    let mut template = vec!["template", "podsmith", "manifests/chart", "--values=-", "--kube-version=1.34.0"];
    template.extend(values["image"].is_null().then_some("--set=image.registry=registry.example"));
    let output = helm(&[&template[..], flags].concat(), &values.to_string());
    if output.status.success() { Ok(documents(&output.stdout)) } else { Err(output.stderr) }
}

impl Api {
    /// Runs Helm in the checkout as this user, in podsmith's namespace.
    pub fn helm(&self, args: &[&str], stdin: &str) -> Output {
        let mut command = command(&self.kubeconfig().with_file_name("home"));
        Output::of(command.env("KUBECONFIG", self.kubeconfig()).args(args), stdin)
    }
}

fn command(home: &Path) -> Command {
    static HELM: LazyLock<PathBuf> = LazyLock::new(|| path_from_script("scripts/tool", &["helm"]));
    let mut command = Command::new(&*HELM);
    command.env_clear().env("HOME", home).env("HELM_NAMESPACE", PODSMITH_NAMESPACE).current_dir(checkout_dir());
    command
}
