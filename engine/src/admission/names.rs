//! Refuses names that are far too long. The API server validates them only after admission, and plugins copy a name
//! into each path and message that they make from it.

use podsmith_api::json::{items, text};
use podsmith_api::{Path, Pod, Refusal, path};

/// Twice what Kubernetes allows, since a previewed pod's name is longer than its workload's.
const MAX_LENGTH: usize = 512;

/// Checks the names of a pod or a template, or of any other object itself.
pub(super) fn check(pod: Pod<'_>) -> Result<(), Refusal> {
    let refuse = |field: Path| Err(Refusal::new(field, "is longer than Kubernetes allows", "shorten it"));
    for (field, name) in [("name", pod.name()), ("generateName", pod.generate_name())] {
        if name.len() > MAX_LENGTH {
            return refuse(path!["metadata", field]);
        }
    }
    for list in ["initContainers", "containers", "volumes"] {
        if let Some(index) = items(&pod.spec()[list]).iter().position(|item| text(&item["name"]).len() > MAX_LENGTH) {
            return refuse(path!["spec", list, index, "name"]);
        }
    }
    Ok(())
}
