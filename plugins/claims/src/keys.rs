//! The labels, annotations and names of claims. Stored objects carry them, so they never change.

use podsmith_api::{Key, Reach, names};

/// On a pod: the claims to mount.
pub const CLAIMS: Key = Key::annotation("podsmith.dev/claims", Reach::Copied);
/// On a pod for as long as it has the gate, so that only such pods are watched.
pub const AWAITS_CLAIMS: Key = Key::label("podsmith.dev/awaits-claims", Reach::Mark);
pub const ON_PODS: [Key; 2] = [CLAIMS, AWAITS_CLAIMS];

pub const GATE: &str = "podsmith.dev/claims";
pub const FINALIZER: &str = "podsmith.dev/claims";

/// On a claim: each new value asks for new credentials.
pub const ROTATE: &str = "podsmith.dev/rotate";
/// On a deleted claim, or its record: stop calling the broker.
pub const ABANDON: &str = "podsmith.dev/abandon";
/// On a record: the uid of a namespace that may claim the instance, although an earlier namespace of the same name
/// provisioned it.
pub const HAND_OVER: &str = "podsmith.dev/hand-over";

/// The label of a record.
pub const RECORD: &str = "podsmith.dev/record";
/// On a record and on a claim's Secrets: a label with a digest of the claim's namespace and name.
pub const CLAIM: &str = "podsmith.dev/claim";
/// On a record: a label with its instance's id.
pub const INSTANCE_ID: &str = "podsmith.dev/instance-id";
/// On a Secret: an annotation with the binding that its credentials are from.
pub const BIND_ID: &str = "podsmith.dev/bind-id";
/// On a Secret whose credentials expire: an annotation with the expiry and renewal times, as JSON.
pub const VALIDITY: &str = "podsmith.dev/validity";

pub const MOUNTED_PREFIX: &str = "podsmith-claim-";

/// The name of the Secret that pods mount. It depends only on the claim's name, since a pod may be created before its
/// claim.
pub fn mounted_secret(claim: &str) -> String {
    let name = format!("{MOUNTED_PREFIX}{claim}");
    if names::is_dns_subdomain(&name) { name } else { names::derived(&name, &[&name]) }
}

/// The value of the label [`CLAIM`].
pub fn claim_label(namespace: &str, claim: &str) -> String {
    names::derived(claim, &[namespace, claim])
}

/// The names in a value of [`CLAIMS`].
pub fn listed(claims: &str) -> impl Iterator<Item = &str> {
    claims.split(',').map(str::trim).filter(|name| !name.is_empty())
}
