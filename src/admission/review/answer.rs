//! The AdmissionReview that goes back.

use serde::Serialize;

use crate::admission::{Outcome, Verdict};

pub fn write(api_version: &str, uid: &str, verdict: &Verdict) -> Vec<u8> {
    let patch = (!verdict.operations.is_empty()).then(|| verdict.operations.to_json());
    let mut body = Vec::with_capacity(512 + patch.as_ref().map_or(0, |patch| patch.len() / 3 * 4));
    push(&mut body, r#"{"apiVersion":"#, api_version);
    push(&mut body, r#","kind":"AdmissionReview","response":{"uid":"#, uid);
    push(&mut body, r#","allowed":"#, verdict.is_allowed());
    if let Some(patch) = patch {
        // As a string, the base64 would be searched for what to escape, at a tenth of the request's cost.
        body.extend_from_slice(br#","patchType":"JSONPatch","patch":""#);
        base64_simd::STANDARD.encode_append(patch, &mut body);
        body.push(b'"');
    }
    if !verdict.is_allowed() {
        let status = Status {
            code: if verdict.failed { 500 } else { 400 },
            reason: if verdict.failed { "InternalError" } else { "BadRequest" },
            message: verdict.refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        };
        push(&mut body, r#","status":"#, status);
    }
    if !verdict.warnings.is_empty() {
        push(&mut body, r#","warnings":"#, &verdict.warnings);
    }
    if AuditAnnotations(verdict).entries().next().is_some() {
        push(&mut body, r#","auditAnnotations":"#, AuditAnnotations(verdict));
    }
    body.extend_from_slice(b"}}");
    body
}

fn push(body: &mut Vec<u8>, text: &str, value: impl Serialize) {
    body.extend_from_slice(text.as_bytes());
    // Strings and maps with string keys cannot fail to serialise into a `Vec`.
    let _ = serde_json::to_writer(body, &value);
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

/// For the API server's audit log: each plugin that acted, and how.
struct AuditAnnotations<'a>(&'a Verdict);

impl AuditAnnotations<'_> {
    fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let acted = self.0.steps.iter().filter(|step| step.outcome != Outcome::Unchanged);
        acted.map(|step| (step.plugin, step.outcome.as_str()))
    }
}

impl Serialize for AuditAnnotations<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}
