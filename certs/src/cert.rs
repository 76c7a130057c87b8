//! Parsed certificates and keys, and trust checks.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::RootCertStore;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;
use x509_parser::time::ASN1Time;

/// DNS names and IP addresses, each in its one canonical spelling.
pub(crate) type Names = BTreeSet<String>;

pub(crate) fn canonical_name(name: &str) -> Option<String> {
    match name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
        Ok(address) => Some(address.to_string()),
        Err(_) => ServerName::try_from(name).ok().map(|_| name.trim_end_matches('.').to_ascii_lowercase()),
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cert {
    pub der: CertificateDer<'static>,
    pub not_before: SystemTime,
    pub not_after: SystemTime,
    pub names: Names,
    pub is_ca: bool,
    pub public_key: Vec<u8>,
}

impl Cert {
    pub fn parse(der: CertificateDer<'static>) -> Result<Self, String> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).map_err(|_| "a certificate is damaged")?;
        let time = |time: ASN1Time| UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().unwrap_or(0));
        let alternatives = parsed.subject_alternative_name().ok().flatten();
        let names = alternatives.iter().flat_map(|names| &names.value.general_names).filter_map(|name| match *name {
            GeneralName::DNSName(name) => canonical_name(name),
            GeneralName::IPAddress(&[a, b, c, d]) => Some(IpAddr::from([a, b, c, d]).to_string()),
            GeneralName::IPAddress(bytes) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_string()),
            _ => None,
        });
        Ok(Self {
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
            names: names.collect(),
            is_ca: parsed.is_ca(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            der: der.clone(),
        })
    }

    /// Parses every certificate in a PEM text. Fails if there is none, or if one is damaged.
    pub fn parse_all(pem: &[u8]) -> Result<Vec<Self>, String> {
        let certs = CertificateDer::pem_slice_iter(pem)
            .map(|der| Self::parse(der.map_err(|_| "a PEM block is cut short or damaged")?))
            .collect::<Result<Vec<_>, _>>()?;
        if certs.is_empty() { Err("found no certificate in PEM format".into()) } else { Ok(certs) }
    }

    /// Parses the certificates in a PEM text, and skips damaged ones.
    pub fn parse_lenient(pem: &[u8]) -> Vec<Self> {
        CertificateDer::pem_slice_iter(pem).filter_map(|der| Self::parse(der.ok()?).ok()).collect()
    }

    pub fn has_expired(&self, now: SystemTime) -> bool {
        now >= self.not_after
    }

    /// Whether the certificate is in the last third of its lifetime. This uses the certificate's own dates, so replicas
    /// agree even if their settings differ.
    pub fn needs_renewal(&self, now: SystemTime) -> bool {
        now + self.not_after.duration_since(self.not_before).unwrap_or_default() / 3 >= self.not_after
    }
}

pub(crate) fn to_pem<'a>(certs: impl IntoIterator<Item = &'a Cert>) -> String {
    let mut pem = String::new();
    for cert in certs {
        pem.push_str("-----BEGIN CERTIFICATE-----\n");
        for line in cert.der.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut pem);
            pem.push('\n');
        }
        pem.push_str("-----END CERTIFICATE-----\n");
    }
    pem
}

/// A serving certificate, with its chain and the key that matches it.
#[derive(Clone)]
pub(crate) struct Leaf {
    pub cert: Cert,
    pub key_pem: Vec<u8>,
    pub certified: Arc<CertifiedKey>,
}

impl Leaf {
    pub fn new(chain: Vec<Cert>, key_pem: &[u8]) -> Result<Self, String> {
        let cert = chain.first().ok_or("found no certificate")?.clone();
        let key = PrivateKeyDer::from_pem_slice(key_pem)
            .map_err(|_| "found no whole, unencrypted private key in PEM format (PKCS#1, SEC1 or PKCS#8)")?;
        let chain = chain.into_iter().map(|cert| cert.der).collect();
        let certified = CertifiedKey::from_der(chain, key, &default_provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => "the key does not belong to the first certificate".into(),
            other => format!("cannot serve this key and its certificate: {other}"),
        })?;
        Ok(Self { cert, key_pem: key_pem.into(), certified: Arc::new(certified) })
    }

    pub fn is_in_date(&self, now: SystemTime) -> bool {
        (self.cert.not_before..self.cert.not_after).contains(&now)
    }

    /// Whether a client that trusts `cas` accepts the certificate at `now`. Host names are not checked.
    pub fn is_trusted_by<'a>(&self, cas: impl IntoIterator<Item = &'a Cert>, now: SystemTime) -> bool {
        let mut roots = RootCertStore::empty();
        // Unlike rustls, the API server checks a CA's expiry, and accepts a certificate that is itself in the bundle.
        for ca in cas.into_iter().filter(|ca| !ca.has_expired(now)) {
            if *ca == self.cert {
                return self.is_in_date(now);
            }
            roots.add_parsable_certificates([ca.der.clone()]);
        }
        let now = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
        let algorithms = default_provider().signature_verification_algorithms.all;
        ParsedCertificate::try_from(&self.cert.der).is_ok_and(|leaf| {
            verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &self.certified.cert[1..], now, algorithms).is_ok()
        })
    }
}
