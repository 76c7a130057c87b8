//! The certificates and keys in the Secret. The crate's documentation describes the format.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::ByteString;

use crate::cert::{Cert, Leaf, to_pem};
use crate::issue::Authority;

const LEAF: &str = "tls.crt";
const LEAF_KEY: &str = "tls.key";
const BUNDLE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const NEXT_CA_KEY: &str = "next-ca.key";
const RETIRED_UNTIL: &str = "retired-until";

pub(super) type Data = BTreeMap<String, ByteString>;

#[derive(Clone, Default)]
pub(super) struct KeyMaterial {
    pub leaf: Option<Leaf>,
    pub ca: Option<Authority>,
    pub next_ca: Option<Authority>,
    /// CAs that no longer sign, but whose certificates some replica may still serve.
    pub retired: Vec<Cert>,
    pub retired_until: Option<SystemTime>,
}

impl KeyMaterial {
    /// Parses the Secret's data. A damaged entry counts as absent.
    pub fn read(data: &Data) -> Self {
        let get = |key| data.get(key).map_or(&[][..], |bytes| &bytes.0);
        let bundle = Cert::parse_lenient(get(BUNDLE));
        let mut material = Self {
            leaf: Leaf::new(Cert::parse_lenient(get(LEAF)), get(LEAF_KEY)).ok(),
            ca: Authority::find(&bundle, get(CA_KEY)),
            next_ca: Authority::find(&bundle, get(NEXT_CA_KEY)).filter(|_| get(NEXT_CA_KEY) != get(CA_KEY)),
            ..Self::default()
        };
        material.retire(bundle);
        let seconds = String::from_utf8_lossy(get(RETIRED_UNTIL)).trim().parse().ok();
        material.retired_until = seconds.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        material
    }

    /// Updates podsmith's entries in the Secret's data, and leaves any others alone.
    pub fn write(&self, data: &mut Data) {
        let until = self.retired_until.filter(|_| !self.retired.is_empty());
        let seconds = until.and_then(|until| until.duration_since(UNIX_EPOCH).ok()).map(|until| until.as_secs());
        for (key, value) in [
            (LEAF, self.leaf.as_ref().map(|leaf| to_pem([&leaf.cert]).into())),
            (LEAF_KEY, self.leaf.as_ref().map(|leaf| leaf.key_pem.clone())),
            (BUNDLE, Some(to_pem(self.bundle()).into())),
            (CA_KEY, self.ca.as_ref().map(|ca| ca.key_pem.clone())),
            (NEXT_CA_KEY, self.next_ca.as_ref().map(|ca| ca.key_pem.clone())),
            (RETIRED_UNTIL, seconds.map(|seconds| seconds.to_string().into())),
        ] {
            match value {
                Some(value) => data.insert(key.into(), ByteString(value)),
                None => data.remove(key),
            };
        }
    }

    pub fn bundle(&self) -> impl Iterator<Item = &Cert> {
        self.ca.iter().chain(&self.next_ca).map(|ca| &ca.cert).chain(&self.retired)
    }

    /// Adds the CAs that are not in the bundle yet as retired ones. Adding one restarts the grace period.
    pub fn retire(&mut self, certs: impl IntoIterator<Item = Cert>) {
        for cert in certs {
            if !self.bundle().any(|known| *known == cert) {
                self.retired.push(cert);
                self.retired_until = None;
            }
        }
    }
}
