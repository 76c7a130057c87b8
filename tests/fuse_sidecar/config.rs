//! Validation of profiles by `podsmith check`.

use std::process::Command;

use podsmith_testbed::{Output, Scratch, checkout_dir, yaml};
use serde_json::json;

use crate::support::PODSMITH;

fn podsmith(args: &[&str]) -> Output {
    Output::of(Command::new(PODSMITH).args(args).current_dir(checkout_dir()), "")
}

#[test]
fn the_shipped_profiles_are_valid_and_serve_the_example() {
    for name in ["rclone", "s3-identity", "s3fs", "sshfs"] {
        podsmith(&["check", "--config", &format!("manifests/profiles/{name}.yaml")]).success();
    }
    for config in ["manifests/profiles/rclone.yaml", "manifests/examples/fuse/config.yaml"] {
        let job = "manifests/examples/fuse/job.yaml";
        let pods = podsmith(&["mutate", "--config", config, "-f", job, "--pods", "-o", "yaml"]).success();
        assert!(pods.contains("podsmith-fuse-data"), "{pods}");
    }
}

#[test]
fn a_mistake_in_a_profile_is_named() {
    let rows = [
        ("namespaces: null", "profiles.s3: namespaces is missing"),
        ("namespaces: []", "namespaces: is empty"),
        ("namespaces: [Team_A]", "namespaces[0]: \"Team_A\" can match no namespace"),
        ("container: {command: []}", "container.command: is empty"),
        ("container: {args: ['$(PARAM_BUKET)']}", "args[0]: $(PARAM_BUKET) is not set; did you mean $(PARAM_BUCKET)?"),
        ("container: {envFrom: [{secretRef: {name: own}}]}", "unknown key \"envFrom\""),
        ("container: {env: [{name: MOUNT_PATH, value: /}]}", "the variable MOUNT_PATH is already set"),
        ("container: {volumeMounts: [{name: cache, mountPath: /c}]}", "the profile has no volume \"cache\""),
        (
            "volumes: [{name: c}], container: {volumeMounts: [{name: c, mountPath: /podsmith-fuse/c}]}",
            "outside /podsmith-fuse",
        ),
        ("container: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}", "requests.cpu: is above the limit"),
        ("maxResources: {memory: 1Mi}", "maxResources.memory: is below the container's own 512Mi"),
        ("maxResources: {memroy: 1Gi}", "memroy: is not a resource"),
        ("parameters: {bucket: {pattern: 'a)|(b'}}", "bucket.pattern: is not a regular expression"),
        ("parameters: {bucket: {type: integer, default: many}}", "bucket.default: \"many\" is not allowed"),
        ("parameters: {bucket: {minimum: 1}}", "only an integer has a minimum"),
        ("parameters: {profile: {}}", "cannot name a parameter"),
        ("parameters: {a-b: {}, a_b: {}}", "the variable PARAM_A_B is already set"),
        ("secretFiles: [../key]", "secretFiles[0]: \"../key\" is not a valid name"),
        (
            "container: {runAsUser: 0}",
            "runAsUser: is out of range; write 1 to 2147483647; a sidecar never runs as root",
        ),
        ("inherit: {env: [PARAM_BUCKET]}", "inherit.env[0]: the variable PARAM_BUCKET is already set"),
        ("inherit: {volumes: [Token]}", "inherit.volumes[0]: \"Token\" is not a volume's name"),
        ("mountTimeoutSeconds: 0", "mountTimeoutSeconds: is out of range"),
    ];
    let folder = Scratch::create();
    for (change, words) in rows {
        let mut profile = yaml("{namespaces: [ml], parameters: {bucket: {}}, container: {image: fs, command: [fs]}}");
        json_patch::merge(&mut profile, &yaml(&format!("{{{change}}}")));
        let plugins = json!({"fuse-sidecar": {"profiles": {"s3": profile}}});
        let config = json!({"apiVersion": "podsmith.dev/v1", "kind": "Config", "plugins": plugins});
        let checked =
            podsmith(&["check", "--config", folder.write("config.yaml", config.to_string()).to_str().unwrap()]);
        assert_eq!(checked.status.code(), Some(2), "{change}");
        assert!(checked.stderr.contains(words), "{words:?} is not in: {}", checked.stderr);
    }
}
