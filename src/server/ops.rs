//! Probes and metrics, on a plain HTTP port of their own.

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use podsmith_runtime::{Health, Metrics};
use tokio::net::TcpListener;

use super::limiter::EvictingLimiter;
use super::listener::accept;
use super::response::{self, Rejection, Response, TEXT};

const MAX_CONNECTIONS: usize = 64;
/// For a whole connection, which carries one request.
const TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, health: Arc<Health>, metrics: Arc<Metrics>) -> anyhow::Result<()> {
    let service = service_fn(move |request| {
        let response = respond(&request, &health, &metrics).unwrap_or_else(|error| error.into_response("GET,HEAD"));
        ready(Ok::<_, Infallible>(response))
    });
    let limiter = EvictingLimiter::new(MAX_CONNECTIONS);
    loop {
        let socket = TokioIo::new(accept(&listener, &limiter).await.0);
        let connection = http1::Builder::new().keep_alive(false).serve_connection(socket, service.clone());
        let permit = limiter.acquire();
        tokio::spawn(async move {
            tokio::select! {
                _ = tokio::time::timeout(TIMEOUT, connection) => {}
                () = permit.evicted() => {}
            }
        });
    }
}

fn respond(request: &Request<Incoming>, health: &Health, metrics: &Metrics) -> Result<Response, Rejection> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    match request.uri().path() {
        "/healthz" | "/readyz" | "/metrics" if !is_read => {
            Err(Rejection(StatusCode::METHOD_NOT_ALLOWED, format!("{} is not allowed; use GET", request.method())))
        }
        "/healthz" => Ok(response::ok(TEXT, "ok\n")),
        "/readyz" => match health.probe() {
            None => Ok(response::ok(TEXT, "ok\n")),
            Some(reason) => Err(Rejection(StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}"))),
        },
        "/metrics" => Ok(response::ok(OPEN_METRICS, metrics.render())),
        _ => Err(Rejection(StatusCode::NOT_FOUND, "there is nothing here; get /healthz, /readyz or /metrics".into())),
    }
}
