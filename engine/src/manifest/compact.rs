//! An object kept as JSON text, which takes about a twentieth of the memory of a parsed one.

use std::sync::Arc;

use podsmith_api::Object;
use podsmith_api::json::text;
use serde_json::Value;

/// An object that is parsed only when it is needed. It is cheap to clone.
#[derive(Clone)]
pub struct CompactObject(Arc<Content>);

struct Content {
    api_version: Box<str>,
    kind: Box<str>,
    namespace: Box<str>,
    name: Box<str>,
    json: Box<str>,
}

impl CompactObject {
    /// Its `apiVersion`.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// Its `kind`.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// Its namespace; empty if it names none.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// Its name; empty if it has none.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The whole object.
    pub fn parse(&self) -> Value {
        // serde_json alone would refuse nesting that a manifest may have.
        podsmith_yaml::stream(&self.0.json).flatten().next().map(|document| document.value).unwrap_or_default()
    }
}

impl From<&Value> for CompactObject {
    fn from(json: &Value) -> Self {
        let object = Object::new(json);
        Self(Arc::new(Content {
            api_version: text(&json["apiVersion"]).into(),
            kind: text(&json["kind"]).into(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            json: json.to_string().as_str().into(),
        }))
    }
}
