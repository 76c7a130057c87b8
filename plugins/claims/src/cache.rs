//! The watched objects. The caches trigger reconciles and decide whether a pod may start. Calls to brokers are always
//! based on live reads.

use podsmith_api::resources::{CONFIG_MAP, POD, SECRET};
use podsmith_api::{Cached, Cluster, Object, Result, Source};
use serde_json::Value;

use crate::claim::{self, Claim};
use crate::keys;
use crate::record::Record;
use crate::status::Status;

pub static CLAIMS: Source<CachedClaim> = Source::labelled(CONFIG_MAP, claim::SELECTOR);
pub static RECORDS: Source<CachedRecord> = Source::labelled(CONFIG_MAP, "podsmith.dev/record=claim");
pub static SECRETS: Source<CachedSecret> = Source::labelled(SECRET, keys::CLAIM);
pub static GATED: Source<GatedPod> = Source::labelled(POD, keys::AWAITS_CLAIMS.name);

/// Whether a pod that mounts a claim can start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Pending,
    Failed,
    Absent,
}

/// Looks up a claim's readiness. Fails in a namespace that podsmith may not watch, since nothing would remove a gate
/// there.
pub fn readiness(cluster: Cluster<'_>, namespace: &str, name: &str) -> Result<Readiness> {
    let Some(claim) = cluster.indexed(&CLAIMS, namespace, name)?.pop().filter(|claim| !claim.is_deleting) else {
        return Ok(Readiness::Absent);
    };
    let secret = cluster.peek(&SECRETS, namespace, &keys::mounted_secret(name));
    let is_delivered = secret.is_some_and(|secret| secret.claim_uid == claim.uid);
    Ok(match claim.status {
        // A bad edit or a failed rotation leaves working credentials, and must not stop the app's new pods.
        Some(Status::Bound | Status::Failed) if is_delivered => Readiness::Ready,
        Some(Status::Failed) => Readiness::Failed,
        _ => Readiness::Pending,
    })
}

pub struct CachedClaim {
    name: String,
    uid: String,
    status: Option<Status>,
    is_deleting: bool,
    pub is_abandoned: bool,
}

impl Cached for CachedClaim {
    fn read(json: Value) -> Option<Self> {
        let claim = Claim::new(json);
        claim.is_labelled().then(|| Self {
            name: claim.object().name().to_owned(),
            uid: claim.object().uid().to_owned(),
            status: claim.status(),
            is_deleting: claim.object().is_deleting(),
            is_abandoned: claim.is_abandoned(),
        })
    }

    fn index(&self) -> Vec<String> {
        vec![self.name.clone()]
    }
}

pub struct CachedRecord {
    pub name: String,
    pub namespace: String,
    pub claim: String,
    pub is_active: bool,
}

impl Cached for CachedRecord {
    fn read(json: Value) -> Option<Self> {
        let record = Record::read(&json).ok()?;
        Some(Self {
            name: Object::new(&json).name().to_owned(),
            is_active: record.is_active(),
            namespace: record.namespace.name,
            claim: record.claim.name,
        })
    }

    fn index(&self) -> Vec<String> {
        vec![keys::claim_label(&self.namespace, &self.claim)]
    }
}

/// The claim that owns a Secret. The Secret's data is not cached.
pub struct CachedSecret {
    pub claim: String,
    claim_uid: String,
}

impl Cached for CachedSecret {
    fn read(json: Value) -> Option<Self> {
        let owner = Object::new(&json).controller()?;
        Some(Self { claim: owner.name.to_owned(), claim_uid: owner.uid.to_owned() })
    }
}

pub struct GatedPod {
    pub name: String,
    pub uid: String,
    pub claims: Vec<String>,
}

impl Cached for GatedPod {
    fn read(json: Value) -> Option<Self> {
        let pod = Object::new(&json);
        let claims = keys::listed(pod.get(&keys::CLAIMS).unwrap_or_default()).map(str::to_owned).collect();
        Some(Self { name: pod.name().to_owned(), uid: pod.uid().to_owned(), claims })
    }

    fn index(&self) -> Vec<String> {
        self.claims.clone()
    }
}
