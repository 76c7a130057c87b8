//! A proxy in front of the broker. It records each call, and adds the faults that `openbrokerapi` cannot produce.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use parking_lot::{Condvar, Mutex, RwLock};
use reqwest::blocking::Client;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

/// A call from podsmith.
#[derive(Clone, Debug)]
pub struct BrokerCall {
    /// `catalog`, `provision`, `bind`, `unbind`, `deprovision`, `fetch`, or `poll` and one of the four changes.
    pub kind: String,
    /// The name of the claim that provisioned the instance, or the broker's name for a catalog request.
    pub subject: String,
    pub instance: String,
    pub binding: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub at: Instant,
    /// How many calls of this kind and subject came before it.
    pub earlier: usize,
}

pub enum Answer {
    Http {
        status: u16,
        body: String,
        retry_after: Option<u32>,
    },
    /// The connection ends.
    Disconnect,
}

impl Answer {
    pub fn new(status: u16, body: &str) -> Self {
        Self::Http { status, body: body.into(), retry_after: None }
    }
}

/// Passes the call on to the broker.
pub type Forward<'a> = &'a dyn Fn() -> Answer;
type Hook = Arc<dyn Fn(&BrokerCall, Forward<'_>) -> Answer + Send + Sync>;

pub struct BrokerProxy {
    port: u16,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

struct Shared {
    broker: String,
    client: Client,
    calls: Mutex<Vec<BrokerCall>>,
    called: Condvar,
    hooks: Mutex<HashMap<String, Hook>>,
    /// Each call holds it for reading.
    traffic: RwLock<()>,
}

impl BrokerProxy {
    pub fn start(broker: &str) -> Self {
        let shared = Arc::new(Shared {
            broker: broker.into(),
            client: Client::builder().no_proxy().timeout(None).build().expect("an HTTP client"),
            calls: Mutex::default(),
            called: Condvar::new(),
            hooks: Mutex::default(),
            traffic: RwLock::default(),
        });
        let served = shared.clone();
        let router = Router::new().fallback(async move |request: Parts, body: Bytes| {
            tokio::task::spawn_blocking(move || served.respond(&request, &body)).await.expect("a hook that works")
        });
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime");
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let port = listener.local_addr().expect("a local address").port();
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { port, shared, _runtime: runtime }
    }

    /// The `url` for one broker of the config.
    pub fn url(&self, broker: &str) -> String {
        format!("http://127.0.0.1:{}/{broker}", self.port)
    }

    /// Lets `hook` answer every call about a subject.
    pub fn on(&self, subject: &str, hook: impl Fn(&BrokerCall, Forward<'_>) -> Answer + Send + Sync + 'static) {
        self.shared.hooks.lock().insert(subject.into(), Arc::new(hook));
    }

    /// Lets `hook` answer the first `count` calls of one kind.
    pub fn on_first(
        &self,
        count: usize,
        kind: &'static str,
        subject: &str,
        hook: impl Fn(Forward<'_>) -> Answer + Send + Sync + 'static,
    ) {
        self.on(
            subject,
            move |call, forward| {
                if call.kind == kind && call.earlier < count { hook(forward) } else { forward() }
            },
        );
    }

    pub fn clear(&self, subject: &str) {
        self.shared.hooks.lock().remove(subject);
    }

    pub fn calls(&self, subject: &str) -> Vec<BrokerCall> {
        self.shared.calls.lock().iter().filter(|call| call.subject == subject).cloned().collect()
    }

    /// Waits for the calls in progress, and blocks new ones while `prepare` runs. Then waits until `count` more have
    /// arrived.
    pub fn hold_then_pass(&self, prepare: impl FnOnce(), count: usize) {
        let held = self.shared.traffic.write();
        prepare();
        let mut calls = self.shared.calls.lock();
        let wanted = calls.len() + count;
        drop(held);
        let waited = self.shared.called.wait_while_for(&mut calls, |it| it.len() < wanted, Duration::from_secs(120));
        assert!(!waited.timed_out(), "podsmith has stopped calling the broker");
    }
}

impl Shared {
    fn respond(&self, request: &Parts, body: &Bytes) -> Response {
        let _passing = self.traffic.read();
        let call = self.record(request, body);
        let forward = || self.forward(request, body);
        let hook = self.hooks.lock().get(&call.subject).cloned();
        let response = match hook.map_or_else(forward, |hook| hook(&call, &forward)) {
            Answer::Http { status, body, retry_after: None } => Response::builder().status(status).body(body.into()),
            Answer::Http { status, body, retry_after: Some(seconds) } => {
                Response::builder().status(status).header("retry-after", seconds).body(body.into())
            }
            Answer::Disconnect => {
                let broken = futures::stream::iter([Err::<Bytes, _>(io::Error::other("cut"))]);
                Response::builder().body(Body::from_stream(broken))
            }
        };
        response.expect("a response")
    }

    fn record(&self, request: &Parts, body: &Bytes) -> BrokerCall {
        // /BROKER/v2/service_instances/INSTANCE/service_bindings/BINDING/last_operation
        let path: Vec<_> = request.uri.path().split('/').skip(1).collect();
        let [instance, binding] = [3, 5].map(|index| path.get(index).copied().unwrap_or_default().to_owned());
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut calls = self.calls.lock();
        let kind = match (&request.method, binding.is_empty()) {
            _ if instance.is_empty() => "catalog".into(),
            (&Method::PUT, true) => "provision".into(),
            (&Method::PUT, false) => "bind".into(),
            (&Method::DELETE, true) => "deprovision".into(),
            (&Method::DELETE, false) => "unbind".into(),
            _ if path.last() == Some(&"last_operation") => {
                let before = calls.iter().rfind(|it| it.instance == instance && it.binding == binding);
                format!("poll {}", before.map_or("", |it| it.kind.trim_start_matches("poll ")))
            }
            _ => "fetch".into(),
        };
        let known = calls.iter().find(|it| !instance.is_empty() && it.instance == instance).map(|it| &*it.subject);
        let subject = known.or(body["context"]["instance_name"].as_str()).unwrap_or(path[0]).to_owned();
        let earlier = calls.iter().filter(|it| it.subject == subject && it.kind == kind).count();
        let (headers, at) = (request.headers.clone(), Instant::now());
        let call = BrokerCall { kind, subject, instance, binding, headers, body, at, earlier };
        calls.push(call.clone());
        self.called.notify_all();
        call
    }

    fn forward(&self, request: &Parts, body: &Bytes) -> Answer {
        let target = request.uri.to_string();
        let (_, rest) = target.split_once("/v2/").expect("a path of the API");
        let call = self.client.request(request.method.clone(), format!("{}/v2/{rest}", self.broker));
        let response = call.headers(request.headers.clone()).body(body.clone()).send().expect("the broker answers");
        Answer::new(response.status().as_u16(), &response.text().expect("the broker's answer"))
    }
}

/// Keeps hooks waiting until it is opened.
#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn wait(&self) {
        self.0.1.wait_while(&mut self.0.0.lock(), |is_open| !*is_open);
    }

    pub fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }
}
