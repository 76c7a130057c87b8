//! The image's archive, and the workflow that releases it.

use std::fs;
use std::path::Path;
use std::process::Command;

use podsmith_api::json::{items, text};
use podsmith_testbed::{Output, Scratch, checkout_dir, documents, training};
use serde_json::Value;

use crate::support::{find, tool};

/// Any dynamically linked program will do, and a debug build of podsmith takes long to compress.
const SMALL_PROGRAM: &str = "/bin/true";
/// A file that needs no library stands in for podsmith-fuse.
const STATIC_FILE: &str = "/etc/os-release";

fn script(name: &str, args: &[&str]) -> Output {
    Output::of(Command::new(checkout_dir().join("scripts").join(name)).args(args), "")
}

fn json_in(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).expect("a file")).expect("JSON")
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "an image needs a Linux binary")]
fn the_archive_is_a_reproducible_oci_layout_that_runs_as_non_root() {
    let folder = Scratch::create();
    let archives = ["one.tar", "two.tar"].map(|name| folder.path().join(name));
    for archive in &archives {
        script("image", &[SMALL_PROGRAM, STATIC_FILE, "registry.example/podsmith:1", &archive.to_string_lossy()])
            .success();
    }
    assert!(fs::read(&archives[0]).expect("one") == fs::read(&archives[1]).expect("two"));

    Output::of(Command::new("tar").arg("-xf").arg(&archives[0]).current_dir(folder.path()), "").success();
    let blob = |descriptor: &Value| {
        let file = folder.path().join("blobs").join(text(&descriptor["digest"]).replace(':', "/"));
        assert_eq!(descriptor["size"], fs::metadata(&file).expect("a blob").len());
        file
    };
    let manifest = json_in(&blob(&json_in(&folder.path().join("index.json"))["manifests"][0]));
    assert_eq!(json_in(&blob(&manifest["config"]))["config"]["User"], "65532:65532");
    let files = Output::of(Command::new("tar").arg("-tzf").arg(blob(&manifest["layers"][0])), "").success();
    let has = |wanted| files.lines().any(|file| file == wanted);
    assert!(has("podsmith") && has("podsmith-fuse") && has("run/") && files.contains("libc.so"), "{files}");
    assert!(!files.contains("bin/sh"), "{files}");

    let refused = script("image", &[SMALL_PROGRAM, STATIC_FILE, "podsmith", &archives[0].to_string_lossy()]);
    assert!(!refused.status.success() && refused.stderr.contains("write it like"), "{}", refused.stderr);
    let dynamic = script("image", &[SMALL_PROGRAM, SMALL_PROGRAM, "localhost/a:1", &archives[0].to_string_lossy()]);
    assert!(!dynamic.status.success() && dynamic.stderr.contains("has to be a static program"), "{}", dynamic.stderr);
}

#[test]
fn the_training_workload_of_an_optimised_build_runs_to_its_end() {
    training::run(env!("CARGO_BIN_EXE_podsmith").as_ref(), 1);
}

#[test]
fn a_releases_manifests_pin_its_image() {
    let (folder, digest) = (Scratch::create(), format!("sha256:{}", "b".repeat(64)));
    script("release-files", &["registry.example", "team/podsmith", &digest, &folder.path().to_string_lossy()])
        .success();
    let objects = documents(&fs::read_to_string(folder.path().join("podsmith.yaml")).expect("manifests"));
    let containers = &find(&objects, "Deployment", "podsmith")["spec"]["template"]["spec"]["containers"];
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(items(containers)[0]["image"], format!("registry.example/team/podsmith:{version}@{digest}"));
    assert!(fs::read_to_string(folder.path().join("node-plugin.yaml")).expect("manifests").contains(&digest));
    assert!(folder.path().join(format!("podsmith-{version}.tgz")).exists());
}

#[test]
fn a_releases_archive_has_the_link_that_kubectl_looks_for() {
    let folder = Scratch::create();
    let archive = folder.path().join("podsmith.tar.gz");
    script("release-archive", &[SMALL_PROGRAM, &archive.to_string_lossy()]).success();
    Output::of(Command::new("tar").arg("-xzf").arg(&archive).current_dir(folder.path()), "").success();
    assert_eq!(fs::read_link(folder.path().join("kubectl-podsmith")).expect("a link"), Path::new("podsmith"));
    Output::of(&mut Command::new(folder.path().join("kubectl-podsmith")), "").success();
}

#[test]
fn actionlint_accepts_the_release_workflow() {
    Output::of(tool("actionlint").arg(".github/workflows/release.yaml"), "").success();
}
