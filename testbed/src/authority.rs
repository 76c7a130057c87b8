//! A certificate authority of a test's own.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Issues certificates that are good for servers and for clients.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Issued {
    /// The certificate.
    pub certificate: String,
    /// Its key.
    pub key: String,
}

impl Authority {
    /// Makes a CA with this common name.
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("make a key")).expect("make a CA"))
    }

    /// The CA's certificate, as PEM.
    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    /// The CA's key, as PEM.
    pub fn key(&self) -> String {
        self.0.key().serialize_pem()
    }

    /// Issues a certificate for a host name or an address.
    pub fn issue(&self, host: &str) -> Issued {
        let key = KeyPair::generate().expect("make a key");
        let params = CertificateParams::new([host.to_owned()]).expect("a host name");
        Issued { certificate: params.signed_by(&key, &self.0).expect("sign").pem(), key: key.serialize_pem() }
    }
}
