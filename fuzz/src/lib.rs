//! Fuzz targets. Each takes any bytes, panics if podsmith mishandles them, and returns whether they were accepted.

use podsmith_engine::manifest::{self, Input};
use std::sync::LazyLock;

use podsmith_api::Quantity;
use podsmith_engine::admission::review::Review;
use podsmith_engine::offline::{Admitted, Offline};
use podsmith_fuse::protocol::Request;
use serde_json::{Value, json};

/// One of the targets.
pub type Target = fn(&[u8]) -> bool;

/// By the name of their folder in `seeds`.
pub const TARGETS: [(&str, Target); 6] = [
    ("review", review),
    ("instances", instances),
    ("quantity", quantity),
    ("config", config),
    ("claim", claim),
    ("fuse-request", fuse_request),
];

const CONFIG: &str = include_str!("../../manifests/examples/config.yaml");
const CLAIMS_CONFIG: &str = include_str!("../../manifests/examples/claims/config.yaml");

static EXAMPLES: LazyLock<Offline> = LazyLock::new(|| podsmith::offline(CONFIG, Vec::new()).expect("a good config"));
static TRAINING: LazyLock<Value> = LazyLock::new(|| {
    let mut workload = podsmith_yaml::strict(include_str!("../../manifests/examples/workloads/training.yaml"));
    let workload = workload.as_mut().expect("YAML");
    workload["metadata"]["namespace"] = json!("demo");
    workload.take()
});

fn review(input: &[u8]) -> bool {
    let Ok(mut review) = Review::parse(input, input.len().is_multiple_of(2)) else { return false };
    let ((mut object, unparsed_spec), Ok(old)) = (review.take_object(), review.old_object()) else { return false };
    if let Some(spec) = unparsed_spec {
        let Ok(spec) = serde_json::from_str(spec) else { return false };
        object["spec"] = spec;
    }
    // podsmith has its own JSON reader, so compare it with serde_json.
    if let Ok(whole) = serde_json::from_slice::<Value>(input) {
        assert_eq!(object, trimmed(whole["request"]["object"].clone()));
        assert_eq!(whole["request"]["uid"], *review.uid);
    }
    check(&old.map_or_else(|| EXAMPLES.admit(&object), |old| EXAMPLES.update(&old, &object)))
}

fn trimmed(mut object: Value) -> Value {
    object.as_object_mut().map(|object| object.remove("status"));
    object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
    object
}

fn instances(input: &[u8]) -> bool {
    let mut workload = TRAINING.clone();
    workload["metadata"]["annotations"]["podsmith.dev/instances"] = String::from_utf8_lossy(input).into();
    // The two kinds assign templates differently.
    workload["kind"] = json!(if input.len().is_multiple_of(2) { "StatefulSet" } else { "Deployment" });
    check_with_pods(&EXAMPLES, &workload)
}

fn quantity(input: &[u8]) -> bool {
    let Ok(quantity) = String::from_utf8_lossy(input).parse::<Quantity>() else { return false };
    assert_eq!(quantity.to_string().parse::<Quantity>().ok(), Some(quantity), "written as {quantity}");
    let _ = (quantity * u32::MAX + quantity).to_string();
    true
}

fn config(input: &[u8]) -> bool {
    let Ok(text) = podsmith_yaml::decode(input) else { return false };
    podsmith::offline(&text, Vec::new()).map(|offline| check_with_pods(&offline, &TRAINING)).is_ok()
}

/// Manifests, among them claims and the workloads that use them.
fn claim(input: &[u8]) -> bool {
    let Ok(manifests) = Input::decode("input", input).and_then(manifest::parse) else { return false };
    let objects: Vec<_> = manifests.into_iter().map(|manifest| manifest.object.parse()).collect();
    let offline =
        podsmith::offline(&CLAIMS_CONFIG.replace("[shop]", "[default]"), objects.clone()).expect("a good config");
    for object in &objects {
        let read_back = podsmith_yaml::documents(&podsmith_yaml::to_string(object)).expect("podsmith's own YAML");
        assert_eq!(read_back[0].value.as_object().map(|map| map.len()), object.as_object().map(|map| map.len()));
        check_with_pods(&offline, object);
    }
    let plugins = || offline.config().plugins.iter().map(|plugin| &plugin.implementation);
    let is_good = |object| plugins().all(|plugin| plugin.lint_manifest(podsmith_api::Object::new(object)).is_none());
    objects.iter().filter(|object| object["kind"] == "ConfigMap" && is_good(object)).count() > 0
}

/// What a pod sends the privileged node plugin. None of its text may reach the kernel or a path unchecked.
fn fuse_request(input: &[u8]) -> bool {
    const NOSUID_AND_NODEV: u32 = 0x6;
    // RDONLY, NOSUID, NODEV, NOEXEC, SYNCHRONOUS, DIRSYNC, NOATIME and NODIRATIME.
    const ALLOWED: u32 = 0xc9f;
    let is_plain =
        |text: &str| text.len() < 64 && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    match Request::parse(input) {
        Err(_) => return false,
        Ok(Request::Unmount | Request::CheckIdle) => {}
        Ok(Request::Publish { view }) => assert!(is_plain(&view) && !view.is_empty() && !view.contains('.')),
        Ok(Request::Mount { options }) => {
            let (flags, file_system_type) = (options.flags().bits(), options.file_system_type());
            assert_eq!([flags & NOSUID_AND_NODEV, flags & !ALLOWED], [NOSUID_AND_NODEV, 0]);
            assert!(is_plain(&file_system_type) && file_system_type.split('.').next() == Some("fuse"));
            for option in options.kernel_options().split(',') {
                let is_max_read = option.strip_prefix("max_read=").is_some_and(|bytes| bytes.parse::<u32>().is_ok());
                assert!(is_max_read || ["allow_other", "default_permissions"].contains(&option), "{option}");
            }
        }
    }
    true
}

fn check_with_pods(offline: &Offline, object: &Value) -> bool {
    let admitted = offline.admit(object);
    offline.pods_of(&admitted).into_iter().flatten().take(3).for_each(|pod| _ = check(&pod));
    check(&admitted)
}

/// No plugin panicked, and the patch gives the chain's result.
fn check(admitted: &Admitted) -> bool {
    let refusals: Vec<_> = admitted.refusals.iter().map(ToString::to_string).collect();
    assert!(!refusals.iter().any(|refusal| refusal.ends_with("podsmith's log has the cause")), "{refusals:?}");
    let patch: json_patch::Patch = serde_json::from_value(admitted.patch.clone().into()).expect("a JSON patch");
    let mut patched = admitted.before.clone();
    json_patch::patch(&mut patched, &patch).expect("a patch that applies");
    assert_eq!(patched, admitted.object);
    refusals.is_empty()
}
