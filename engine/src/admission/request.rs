//! One admission request, apart from its object.

use podsmith_api::{LabelSelector, Preview};
use serde_json::Value;

/// The fields of an admission request, apart from the object.
#[non_exhaustive]
pub struct Request<'a> {
    /// The object's `apiVersion`.
    pub api_version: &'a str,
    /// The object's `kind`.
    pub kind: &'a str,
    /// The object's namespace.
    pub namespace: &'a str,
    /// What is stored now, on an update.
    pub old: Option<Value>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// Whether to keep the plugins' notes.
    pub explain: bool,
    /// Whether the API server has filled in the object's defaults, and will do so again after the patch.
    pub defaulted: bool,
    /// The client's field manager, if it named one.
    pub field_manager: &'a str,
    /// The namespace selector of the webhook that was called. The API server has found that the namespace matches it.
    pub namespace_matches: Option<&'a LabelSelector>,
    /// Set for a pod that a workload would get.
    pub preview: Option<Preview<'a>>,
    /// The object's `spec` as JSON text, if parsing it was put off because no plugin may need it.
    pub unparsed_spec: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// A plain creation.
    pub fn new(api_version: &'a str, kind: &'a str, namespace: &'a str) -> Self {
        Self {
            api_version,
            kind,
            namespace,
            old: None,
            dry_run: false,
            explain: false,
            defaulted: false,
            field_manager: "",
            namespace_matches: None,
            preview: None,
            unparsed_spec: None,
        }
    }
}
