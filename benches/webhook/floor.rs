//! The least that a webhook can cost on podsmith's TLS and HTTP stack: it reads the body and gives a fixed answer.

use std::process::Command;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use podsmith_testbed::{Authority, Process, Scratch, eventually, free_port};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::load::Target;

pub const COMMAND: &str = "serve-floor";
const ANSWER: &str = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"0b1d7a52-6c1e-4f0a-9d53-1f6e2a8c4b70","allowed":true}}"#;

/// Runs the floor in a process of its own, so that its CPU time can be told apart.
pub fn start(folder: &Scratch) -> (Process, Target) {
    let (port, program) = (free_port(), std::env::current_exe().expect("this program"));
    let process =
        Process::spawn(Command::new(program).args([COMMAND, &port.to_string()]), &folder.path().join("floor.log"));
    eventually("the floor listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let target = Target { url: format!("https://127.0.0.1:{port}/mutate"), pid: process.pid() };
    (process, target)
}

pub fn serve(port: &str) -> ! {
    let acceptor = acceptor();
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().auto_date_header(false);
    http.http2().auto_date_header(false);
    tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
        let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await.expect("the port");
        loop {
            let (socket, _) = listener.accept().await.expect("a connection");
            socket.set_nodelay(true).expect("no delay");
            let (handshake, http, service) = (acceptor.accept(socket), http.clone(), service_fn(answer));
            tokio::spawn(async move { http.serve_connection(TokioIo::new(handshake.await.ok()?), service).await.ok() });
        }
    })
}

async fn answer(request: http::Request<Incoming>) -> hyper::Result<http::Response<Full<Bytes>>> {
    request.into_body().collect().await?;
    let mut response = http::Response::new(Full::from(ANSWER));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(response)
}

fn acceptor() -> TlsAcceptor {
    let pair = Authority::new("floor").issue("127.0.0.1");
    let certificate = CertificateDer::from_pem_slice(pair.certificate.as_bytes()).expect("a certificate");
    let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).expect("a key");
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("TLS versions").with_no_client_auth();
    let mut config = builder.with_single_cert(vec![certificate], key).expect("a pair");
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Arc::new(config).into()
}
