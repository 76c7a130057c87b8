//! What these tests share.

use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use podsmith_api::json::items;
use podsmith_testbed::manifest::pod;
use podsmith_testbed::{Api, ControlPlane, ControlPlaneBuilder, Options, Output, Podsmith, eventually, read};
use serde_json::Value;

pub const PODSMITH: &str = env!("CARGO_BIN_EXE_podsmith");
pub const REGISTRATION: &str = "MutatingWebhookConfiguration";
pub const ON_GPU: &str = "metadata: {labels: {podsmith.dev/executor: gpu}}";

/// For tests that leave podsmith and its config alone. It acts wherever the label `skip` is absent.
pub static SHARED: LazyLock<(ControlPlane, Podsmith)> = LazyLock::new(|| {
    let selector = "namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}\n";
    let cluster = cluster();
    let podsmith = Podsmith::start(PODSMITH, &cluster, Options::new().config(config("nvidia", "") + selector));
    (cluster, podsmith)
});

/// A config in which the executor `gpu` stands for this RuntimeClass. `more` is added to the plugin's section.
pub fn config(class: &str, more: &str) -> String {
    format!("plugins: {{runtime-class: {{executors: {{gpu: {{runtimeClassName: {class}}}}}, {more}}}}}\n")
}

pub fn options() -> Options {
    Options::new().config(config("nvidia", ""))
}

pub fn cluster() -> ControlPlane {
    cluster_from(ControlPlane::builder())
}

pub fn cluster_from(builder: ControlPlaneBuilder) -> ControlPlane {
    let cluster = builder.start();
    cluster.apply(&read("manifests/examples/cluster/runtime-classes.yaml"));
    cluster
}

pub fn start() -> (ControlPlane, Podsmith) {
    let cluster = cluster();
    let podsmith = Podsmith::start(PODSMITH, &cluster, options());
    (cluster, podsmith)
}

/// The RuntimeClass that a pod asking for `gpu` would get, or the refusal.
pub fn class_given(api: &Api) -> Result<Option<String>, String> {
    let admitted = api.try_dry_run(&pod("asks", ON_GPU)).map_err(|refusal| refusal.message)?;
    Ok(admitted.object["spec"]["runtimeClassName"].as_str().map(str::to_owned))
}

pub fn gives(api: &Api, class: &str) -> bool {
    class_given(api) == Ok(Some(class.to_owned()))
}

pub fn webhooks(api: &Api) -> Vec<Value> {
    api.try_get(REGISTRATION, "podsmith").map_or_else(Vec::new, |stored| items(&stored["webhooks"]).to_vec())
}

pub fn decoded(base64: &Value) -> String {
    let bytes = base64::engine::general_purpose::STANDARD.decode(base64.as_str().unwrap_or_default());
    String::from_utf8(bytes.expect("base64")).expect("text")
}

/// The CAs in the registration.
pub fn bundle(api: &Api) -> String {
    decoded(&webhooks(api)[0]["clientConfig"]["caBundle"])
}

/// Runs a podsmith command as the cluster's administrator.
pub fn command(api: &Api, args: &[&str]) -> Output {
    Output::of(Command::new(PODSMITH).args(args).arg("--kubeconfig").arg(api.kubeconfig()), "")
}

/// Waits until `podsmith status` exits with 1 and says this.
#[track_caller]
pub fn needs_attention(cluster: &ControlPlane, finding: &str) {
    eventually(finding, || {
        let output = command(cluster, &["status"]);
        let says_so = output.status.code() == Some(1) && output.stdout.contains(finding);
        if says_so { Ok(()) } else { Err(output.stdout + &output.stderr) }
    });
}

/// Waits until `podsmith status` exits with 0.
#[track_caller]
pub fn needs_no_attention(cluster: &ControlPlane) {
    eventually("status finds no problem", || {
        let output = command(cluster, &["status"]);
        if output.status.success() { Ok(()) } else { Err(output.stdout + &output.stderr) }
    });
}
