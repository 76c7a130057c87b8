//! Accepts TLS connections, serves HTTP/1.1 and HTTP/2 on them, and drains them at the end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use podsmith_runtime::Metrics;
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::limiter::{EvictingLimiter, Permit};
use super::routes::ReviewHandler;

/// Over HTTP/1.1, an API server opens one for each request in flight, and allows 600 of those by default.
const MAX_CONNECTIONS: usize = 2048;
const MAX_STREAMS: u32 = 128;
const MAX_HEADER_BYTES: usize = 32 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s after which the API server closes an idle connection, so that it never reuses one that podsmith
/// is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// No admission request lasts longer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

struct Connections {
    tls: TlsAcceptor,
    http: Builder<TokioExecutor>,
    handler: Arc<ReviewHandler>,
    metrics: Arc<Metrics>,
}

/// Serves until `accepting` is cancelled and the requests in flight are answered.
pub async fn serve(
    listener: TcpListener,
    tls: Arc<ServerConfig>,
    handler: ReviewHandler,
    metrics: Arc<Metrics>,
    accepting: CancellationToken,
) {
    allow_more_open_files();
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_HEADER_BYTES).auto_date_header(false);
    http.http2().max_concurrent_streams(MAX_STREAMS).auto_date_header(false);
    let connections = Arc::new(Connections { tls: tls.into(), http, handler: Arc::new(handler), metrics });
    let (limiter, draining) = (EvictingLimiter::new(MAX_CONNECTIONS), GracefulShutdown::new());

    while let Some((socket, peer)) = accepting.run_until_cancelled(accept(&listener, &limiter)).await {
        let (connections, permit, drain) = (connections.clone(), limiter.acquire(), draining.watcher());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = connections.serve(socket, peer, &permit, drain) => {}
                () = permit.evicted() => tracing::debug!(%peer, "closed the most idle connection, to make room"),
                // Only a request counts as use, whatever else the client sends.
                () = permit.unused_for(IDLE_TIMEOUT) => {}
            }
        });
    }
    drop(listener);
    tokio::time::timeout(DRAIN_TIMEOUT, draining.shutdown()).await.ok();
}

pub(super) async fn accept(listener: &TcpListener, limiter: &EvictingLimiter) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                if Errno::from_io_error(&error) == Some(Errno::MFILE) {
                    limiter.evict_one();
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
    }
}

impl Connections {
    async fn serve(&self, socket: TcpStream, peer: SocketAddr, permit: &Permit, drain: Watcher) {
        socket.set_nodelay(true).ok();
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.tls.accept(socket)).await;
        let stream = match handshake.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => stream,
            Err(error) => return self.metrics.handshake_failed(peer, &error),
        };
        let service = service_fn(|request| {
            permit.touch();
            self.handler.clone().handle(request).map(Ok::<_, Infallible>)
        });
        if let Err(error) = drain.watch(self.http.serve_connection(TokioIo::new(stream), service)).await {
            tracing::debug!(%peer, %error, "the connection broke");
        }
    }
}

/// Some container runtimes start a process with a soft limit of 1,024.
fn allow_more_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(4 * MAX_CONNECTIONS as u64);
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
}
