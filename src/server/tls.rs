//! The listener's TLS settings.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use podsmith_certs::ServingCert;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

/// With `client_ca_file`, only clients with a certificate from one of its CAs are accepted.
pub fn config(serving: Arc<ServingCert>, client_ca_file: Option<&Path>) -> anyhow::Result<Arc<ServerConfig>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = match client_ca_file {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let verifier = read_roots(file)
                .and_then(|roots| Ok(WebPkiClientVerifier::builder_with_provider(roots, provider.clone()).build()?));
            verifier
                .with_context(|| format!("--client-ca-file {} has to hold CA certificates in PEM", file.display()))?
        }
    };
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_client_cert_verifier(clients).with_cert_resolver(serving);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

fn read_roots(file: &Path) -> anyhow::Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    Ok(Arc::new(roots))
}
