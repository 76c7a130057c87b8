//! Another project's webhook, which gives every review the same answer.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use podsmith_testbed::Authority;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

/// Answers with `response` until the runtime is dropped. Also returns the `clientConfig` to register it with.
pub fn start(response: Value) -> (Runtime, Value) {
    let (authority, runtime) = (Authority::new("another webhook"), Runtime::new().expect("a runtime"));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
    let url = format!("https://{}", listener.local_addr().expect("an address"));
    runtime.spawn(serve(listener, acceptor(&authority), response));
    (runtime, json!({"url": url, "caBundle": BASE64_STANDARD.encode(authority.certificate())}))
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

async fn serve(listener: TcpListener, acceptor: TlsAcceptor, response: Value) {
    let router = Router::new().fallback(async move |body: Bytes| {
        let review: Value = serde_json::from_slice(&body).expect("a review");
        let mut response = response.clone();
        response["uid"] = review["request"]["uid"].clone();
        let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
        ([("content-type", "application/json")], answer.to_string())
    });
    while let Ok((socket, _)) = listener.accept().await {
        let Ok(stream) = acceptor.accept(socket).await else { continue };
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
