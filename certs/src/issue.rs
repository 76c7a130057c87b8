//! Makes CAs and serving certificates.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

use crate::cert::{Cert, Leaf, Names, canonical_name, to_pem};
use crate::{Error, Lifetimes, ServingCert};

/// Certificate dates are whole seconds, so a shorter-lived certificate could need renewal as soon as it is issued.
const MIN_LIFETIME: Duration = Duration::from_secs(3);
const MAX_LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);
/// How far a client's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// Serves a certificate for these DNS names and IP addresses, and returns its CA as PEM.
///
/// Nothing is stored or renewed, so the certificate lasts as long as a CA does.
pub fn self_signed(names: &[String], serving: &ServingCert) -> Result<String, Error> {
    let (now, lifetime) = (SystemTime::now(), Lifetimes::default().ca);
    let ca = Authority::generate(now, lifetime)?;
    serving.serve(&ca.issue(&canonical_names(names)?, now, lifetime)?);
    Ok(to_pem([&ca.cert]))
}

pub(crate) fn canonical_names(names: &[String]) -> Result<Names, Error> {
    if names.is_empty() {
        return Err(Error::NoNames);
    }
    names.iter().map(|name| canonical_name(name).ok_or_else(|| Error::Name(name.clone()))).collect()
}

/// A CA whose key we hold.
#[derive(Clone)]
pub(crate) struct Authority {
    pub cert: Cert,
    pub key_pem: Vec<u8>,
    issuer: Arc<Issuer<'static, KeyPair>>,
}

impl Authority {
    pub fn generate(now: SystemTime, lifetime: Duration) -> Result<Self, Error> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        // Two CAs share the bundle during a rotation, and some clients try only the first with a given subject.
        let id: String = key.public_key_raw().iter().rev().take(6).map(|byte| format!("{byte:02x}")).collect();
        let mut params = params(&format!("podsmith CA {id}"), &Names::new(), now, lifetime)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let cert = Cert::parse(params.self_signed(&key)?.into()).map_err(Error::Issue)?;
        Ok(Self { cert, key_pem: key.serialize_pem().into(), issuer: Arc::new(Issuer::new(params, key)) })
    }

    /// Finds the CA in `certs` that matches this private key.
    pub fn find(certs: &[Cert], key_pem: &[u8]) -> Option<Self> {
        let key = KeyPair::from_pem(str::from_utf8(key_pem).ok()?).ok()?;
        let cert = certs.iter().find(|cert| cert.is_ca && cert.public_key == key.public_key_raw())?.clone();
        let issuer = Arc::new(Issuer::from_ca_cert_der(&cert.der, key).ok()?);
        Some(Self { cert, key_pem: key_pem.into(), issuer })
    }

    /// Issues a serving certificate with a new key. It never outlives the CA, so monitoring its expiry is enough.
    pub fn issue(&self, names: &Names, now: SystemTime, lifetime: Duration) -> Result<Leaf, Error> {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let mut params = params("podsmith", names, now, lifetime)?;
        params.not_after = params.not_after.min(self.cert.not_after.into());
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let cert = Cert::parse(params.signed_by(&key, &self.issuer)?.into()).map_err(Error::Issue)?;
        Leaf::new(vec![cert], key.serialize_pem().as_bytes()).map_err(Error::Issue)
    }
}

fn params(subject: &str, names: &Names, now: SystemTime, lifetime: Duration) -> Result<CertificateParams, Error> {
    let lifetime = lifetime.clamp(MIN_LIFETIME, MAX_LIFETIME);
    let mut params = CertificateParams::new(Vec::from_iter(names.iter().cloned()))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = (now - CLOCK_SKEW.min(lifetime / 10)).into();
    params.not_after = (now + lifetime).into();
    Ok(params)
}
