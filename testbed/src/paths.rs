//! Where the checkout, the shared material and Kubernetes' programs are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::command::Output;

/// The root of the repository.
pub fn checkout_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the checkout")
}

/// Other projects' manifests and CRDs: `$PODSMITH_SHARED`, or `../shared` beside the checkout.
///
/// Panics if the folder is absent, so mark the test `#[ignore = "needs ../shared"]`. `make test` runs such tests when
/// the folder exists.
#[track_caller]
pub fn shared_dir() -> PathBuf {
    find_shared_dir().expect("there is no shared folder; set PODSMITH_SHARED to it")
}

/// [`shared_dir`], if it exists.
pub fn find_shared_dir() -> Option<PathBuf> {
    let named = env::var_os("PODSMITH_SHARED").filter(|it| !it.is_empty());
    Some(checkout_dir().join(named.unwrap_or_else(|| "../shared".into()))).filter(|folder| folder.is_dir())
}

/// The folder with etcd, kube-apiserver, kube-controller-manager and kubectl, which `scripts/k8s-bin` finds or
/// installs.
pub fn k8s_bin() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| path_from_script("scripts/k8s-bin", &[]));
    &FOLDER
}

/// The path that one of the checkout's scripts prints.
pub(crate) fn path_from_script(script: &str, args: &[&str]) -> PathBuf {
    let output = Command::new(checkout_dir().join(script)).args(args).stderr(Stdio::inherit()).output();
    let output = output.unwrap_or_else(|error| panic!("run {script}: {error}"));
    assert!(output.status.success(), "{script} {} failed; run it to see why", args.join(" "));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// The text of a file, by its path from the checkout's root.
#[track_caller]
pub fn read(file: &str) -> String {
    std::fs::read_to_string(checkout_dir().join(file)).unwrap_or_else(|error| panic!("read {file}: {error}"))
}

/// The 34 of Kubernetes 1.34, for the programs in [`k8s_bin`].
pub fn k8s_minor() -> u32 {
    let version = Output::of(Command::new(k8s_bin().join("kube-apiserver")).arg("--version"), "").success();
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).expect("a version such as v1.34.0")
}
