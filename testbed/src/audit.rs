//! The API server's record of the requests that podsmith makes.

use std::fs;

use podsmith_api::json::text;
use serde_json::Value;

use crate::process::Scratch;

const LOG: &str = "audit.log";

/// One line for each request, written before the request is handled.
const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules: [{level: Metadata, users: [podsmith]}]
";

/// A request by the user `podsmith`. Fields that do not apply are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditedRequest {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural, such as `statefulsets`.
    pub resource: String,
    /// The namespace in the URL.
    pub namespace: String,
    /// The object's name in the URL.
    pub name: String,
    /// The path and query.
    pub uri: String,
}

/// Writes the policy, and returns the flags for a kube-apiserver that runs in `folder`.
pub(crate) fn enable(folder: &Scratch) -> [String; 2] {
    folder.write("audit.yaml", POLICY);
    folder.write(LOG, "");
    ["--audit-policy-file=audit.yaml".into(), format!("--audit-log-path={LOG}")]
}

pub(crate) fn read(folder: &Scratch) -> Vec<AuditedRequest> {
    let log = fs::read_to_string(folder.path().join(LOG)).expect("an audit log: use ControlPlane::builder().audit()");
    let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole_lines
        .map(|line| {
            let event: Value = serde_json::from_str(line).expect("an audit event");
            let object = |field: &str| text(&event["objectRef"][field]).to_owned();
            AuditedRequest {
                verb: text(&event["verb"]).into(),
                resource: object("resource"),
                namespace: object("namespace"),
                name: object("name"),
                uri: text(&event["requestURI"]).into(),
            }
        })
        .collect()
}
