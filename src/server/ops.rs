//! Probes and metrics, on a plain HTTP port of their own.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use podsmith_runtime::{Health, Metrics};
use tokio::net::TcpListener;

use super::limiter::EvictingLimiter;
use super::listener::accept;

const MAX_CONNECTIONS: usize = 64;
/// For a whole connection, which carries one request.
const TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(listener: TcpListener, health: Arc<Health>, metrics: Arc<Metrics>) -> anyhow::Result<()> {
    let readiness = async move || match health.probe() {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}\n")),
    };
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render())));
    let (service, limiter) = (TowerToHyperService::new(router), EvictingLimiter::new(MAX_CONNECTIONS));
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
