//! The ValidatingAdmissionPolicy rule for namespaces that enforce an executor.

use podsmith_api::{LabelSelector, Validation};
use serde_json::Value;

use crate::executor::Executor;

/// Admits only the executor's classes and those in `allow`. A pod without a class is refused.
pub(crate) fn allowed_classes(executor: &Executor, namespaces: LabelSelector) -> Validation {
    let classes: Vec<_> = executor.classes.listed().chain(executor.allow.iter().map(String::as_str)).collect();
    let origin = format!("executor {:?}", executor.name);
    let message = format!(
        "spec.runtimeClassName: this namespace enforces {origin}, so the class has to be one of: {}. podsmith sets it, \
         unless it is not running or another webhook changes it; run podsmith status",
        classes.join(", ")
    );
    let expression = format!("object.spec.?runtimeClassName.orValue('') in {}", Value::from(classes));
    Validation { origin, namespaces, expression, message }
}
