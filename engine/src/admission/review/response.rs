//! Writes the AdmissionReview response.

use base64::Engine;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use base64::prelude::BASE64_STANDARD as BASE64;
use serde::Serialize;

use crate::admission::{Decision, Outcome};

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: std::sync::LazyLock<base64::engine::Simd> =
    std::sync::LazyLock::new(|| base64::engine::Simd::standard(base64::engine::general_purpose::PAD));

pub fn write(api_version: &str, uid: &str, decision: &Decision) -> Vec<u8> {
    let patch = (!decision.operations.is_empty()).then(|| decision.operations.to_json());
    let mut body = Vec::with_capacity(512 + patch.as_ref().map_or(0, |patch| patch.len() / 3 * 4));
    push(&mut body, r#"{"apiVersion":"#, api_version);
    push(&mut body, r#","kind":"AdmissionReview","response":{"uid":"#, uid);
    push(&mut body, r#","allowed":"#, decision.is_allowed());
    if let Some(patch) = patch {
        // base64 needs no escaping, and letting serde_json scan it would take a tenth of the request's CPU time.
        body.extend_from_slice(br#","patchType":"JSONPatch","patch":""#);
        body.extend_from_slice(BASE64.encode(patch).as_bytes());
        body.push(b'"');
    }
    if !decision.is_allowed() {
        let status = Status {
            code: if decision.failed { 500 } else { 400 },
            reason: if decision.failed { "InternalError" } else { "BadRequest" },
            message: decision.refusals.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
        };
        push(&mut body, r#","status":"#, status);
    }
    if !decision.warnings.is_empty() {
        push(&mut body, r#","warnings":"#, &decision.warnings);
    }
    if AuditAnnotations(decision).entries().next().is_some() {
        push(&mut body, r#","auditAnnotations":"#, AuditAnnotations(decision));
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
struct AuditAnnotations<'a>(&'a Decision);

impl AuditAnnotations<'_> {
    fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let acted = self.0.results.iter().filter(|result| result.outcome != Outcome::Unchanged);
        acted.map(|result| (result.plugin, result.outcome.as_str()))
    }
}

impl Serialize for AuditAnnotations<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}
