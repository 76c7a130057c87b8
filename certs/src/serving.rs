//! The certificate that the server presents.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwapOption;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::cert::{Cert, Leaf};

/// The certificate that new connections get. It is swapped in memory, and open connections go on undisturbed.
pub struct ServingCert(ArcSwapOption<Leaf>);

impl ServingCert {
    /// Starts with no certificate. Handshakes fail until one of the crate's sources provides one.
    pub fn empty() -> Arc<Self> {
        Arc::new(Self(ArcSwapOption::empty()))
    }

    /// When the certificate expires, if there is one.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.leaf().map(|leaf| leaf.cert.not_after)
    }

    /// Whether a client with this CA bundle trusts the served certificate now. Host names are not checked.
    pub fn is_signed_by(&self, bundle_pem: &[u8]) -> bool {
        self.leaf().is_some_and(|leaf| leaf.is_trusted_by(&Cert::parse_lenient(bundle_pem), SystemTime::now()))
    }

    pub(crate) fn leaf(&self) -> Option<Arc<Leaf>> {
        self.0.load_full()
    }

    pub(crate) fn serve(&self, leaf: &Leaf) {
        if self.leaf().is_none_or(|served| served.certified.cert != leaf.certified.cert) {
            let expires = time::OffsetDateTime::from(leaf.cert.not_after);
            tracing::info!(names = ?leaf.cert.names, %expires, "serving a new certificate");
            self.0.store(Some(Arc::new(leaf.clone())));
        }
    }
}

impl ResolvesServerCert for ServingCert {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load().as_ref().map(|leaf| leaf.certified.clone())
    }
}

impl fmt::Debug for ServingCert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServingCert").field("expires_at", &self.expires_at()).finish_non_exhaustive()
    }
}
