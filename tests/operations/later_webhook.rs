//! Another project's mutating webhook, which the API server calls after podsmith.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use podsmith_testbed::{Api, Authority};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::bed::REGISTRATION;

/// Registrations are called in order of name.
const NAME: &str = "zz-later";

pub struct LaterWebhook {
    api: Api,
    _runtime: Runtime,
}

impl LaterWebhook {
    /// Applies a JSON patch to every pod, and again after podsmith is called a second time.
    pub fn start(api: &Api, patch: Value) -> Self {
        let (authority, runtime) = (Authority::new(NAME), Runtime::new().expect("a runtime"));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("https://{}", listener.local_addr().expect("an address"));
        runtime.spawn(serve(listener, acceptor(&authority), BASE64_STANDARD.encode(patch.to_string())));
        let webhook = json!({
            "name": "later.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded",
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(authority.certificate())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        });
        let version = "admissionregistration.k8s.io/v1";
        api.create(
            &json!({"apiVersion": version, "kind": REGISTRATION, "metadata": {"name": NAME}, "webhooks": [webhook]}),
        );
        Self { api: api.clone(), _runtime: runtime }
    }

    pub fn stop(self) {
        self.api.delete(REGISTRATION, NAME);
    }
}

fn acceptor(authority: &Authority) -> TlsAcceptor {
    let issued = authority.issue("127.0.0.1");
    let certificate = CertificateDer::from_pem_slice(issued.certificate.as_bytes()).expect("a certificate");
    let key = PrivateKeyDer::from_pem_slice(issued.key.as_bytes()).expect("a key");
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("TLS versions");
    let config = builder.with_no_client_auth().with_single_cert(vec![certificate], key);
    Arc::new(config.expect("a matching pair")).into()
}

async fn serve(listener: TcpListener, acceptor: TlsAcceptor, patch: String) {
    let router = Router::new().fallback(async move |body: Bytes| {
        let review: Value = serde_json::from_slice(&body).expect("a review");
        let response =
            json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
        let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
        ([("content-type", "application/json")], answer.to_string())
    });
    while let Ok((socket, _)) = listener.accept().await {
        let Ok(stream) = acceptor.accept(socket).await else { continue };
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
