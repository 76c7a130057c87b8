//! Apache YuniKorn. It has no group object: the first pod of an application describes the gang, and YuniKorn reserves
//! room for it with placeholder pods.

use podsmith_api::{Key, Patch, Pod, Reach, names};
use serde_json::{Value, json};

use super::{Backend, DefaultScheduler, GroupApi, GroupSpec, PodShape, Queues};

const APP_ID: Key = Key::label("yunikorn.apache.org/app-id", Reach::Owner);
const LEGACY_APP_ID: &str = "applicationId";
const QUEUE: Key = Key::label("yunikorn.apache.org/queue", Reach::Owner);
const UUID_LENGTH: usize = 36;

pub struct YuniKorn;

impl Backend for YuniKorn {
    fn name(&self) -> &'static str {
        "yunikorn"
    }

    fn default_scheduler(&self) -> DefaultScheduler {
        DefaultScheduler { name: "yunikorn", opt_in: true }
    }

    fn group_key(&self) -> Option<Key> {
        Some(APP_ID)
    }

    fn group_of<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        let id = pod.get(&APP_ID).or_else(|| pod.annotation(APP_ID.name));
        let id = id.or_else(|| pod.label(LEGACY_APP_ID)).or_else(|| pod.label("spark-app-selector"));
        id.filter(|id| !is_generated(id))
    }

    fn join(&self, group: &str, patch: &mut Patch) {
        patch.set_key(&APP_ID, group);
        // YuniKorn's admission controller copies the id to this label, and the scheduler rejects a pod with two ids.
        patch.set_label(LEGACY_APP_ID, group);
    }

    fn describe_group(&self, spec: &GroupSpec, members: &[(&PodShape, u32)], pod: &PodShape, patch: &mut Patch) {
        let task_groups: Value = members.iter().map(|(shape, count)| task_group(shape, *count)).collect();
        patch.set_annotation("yunikorn.apache.org/task-groups", task_groups.to_string());
        // A pod of any other shape is above the minimum, and is scheduled after the gang.
        let has_placeholder = members.iter().any(|(shape, _)| *shape == pod);
        patch.set_annotation(
            "yunikorn.apache.org/task-group-name",
            if has_placeholder { task_group_name(pod) } else { String::new() },
        );
        // The default style, Soft, schedules the pods one by one after the timeout.
        let timeout = spec.settings.timeout.map(|seconds| format!(" placeholderTimeoutInSeconds={seconds}"));
        let parameters = format!("gangSchedulingStyle=Hard{}", timeout.unwrap_or_default());
        patch.set_annotation("yunikorn.apache.org/schedulingPolicyParameters", parameters);
        if let Some(queue) = &spec.settings.queue {
            patch.set_key(&QUEUE, queue);
        }
    }

    fn group_apis(&self) -> &'static [&'static dyn GroupApi] {
        &[]
    }

    fn is_internal(&self, pod: Pod<'_>) -> bool {
        pod.annotation("internal.yunikorn.apache.org/placeholder") == Some("true")
    }

    fn queues(&self) -> Option<Queues> {
        let is_name = |name: &str| !name.is_empty() && names::is_label_value(name);
        Some(Queues { key: QUEUE, is_name, source: None, default: None })
    }

    fn has_timeout(&self) -> bool {
        true
    }
}

/// YuniKorn's admission controller gives a pod without an id `yunikorn-<namespace>-autogen`, or `<namespace>-<uuid>`.
fn is_generated(id: &str) -> bool {
    let suffix = id.len().checked_sub(UUID_LENGTH + 1).and_then(|start| id.get(start..));
    let ends_in_uuid = suffix.is_some_and(|suffix| suffix.split('-').map(str::len).eq([0, 8, 4, 4, 4, 12]));
    ends_in_uuid || (id.starts_with("yunikorn-") && id.ends_with("-autogen"))
}

fn task_group(shape: &PodShape, count: u32) -> Value {
    let mut group = shape.placement();
    group["name"] = task_group_name(shape).into();
    group["minMember"] = count.into();
    // If this is missing or null, YuniKorn drops the whole gang.
    group["minResource"] = Some(shape.requests.to_json()).filter(Value::is_object).unwrap_or_else(|| json!({}));
    group
}

fn task_group_name(shape: &PodShape) -> String {
    names::derived("pods", &[&shape.requests.to_json().to_string(), &shape.placement().to_string()])
}
