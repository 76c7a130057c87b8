//! Stands between podsmith and the API server, and serves more pods than that server could hold. Each is a copy of one
//! real pod. Every request for another kind is passed on.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use podsmith_api::{Object, Place};
use serde_json::Value;

/// The pods of one workload: the text of a pod, in which `POD-NAME` and `POD-UID` are still to be replaced.
pub struct PodSet {
    pub namespace: String,
    pub workload: String,
    pub text: String,
}

pub struct RecordedPods {
    sets: Vec<PodSet>,
    per_set: usize,
    /// The label keys that every pod has.
    labels: Vec<String>,
    upstream: kube::Client,
    /// When the last page of a cluster-wide list was served.
    pub last_page_at: Mutex<Option<Instant>>,
}

impl RecordedPods {
    /// Serves plain HTTP on loopback, until the runtime is dropped.
    pub async fn serve(sets: Vec<PodSet>, per_set: usize, kubeconfig: &Path) -> (Arc<Self>, SocketAddr) {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("a kubeconfig");
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let upstream = config.expect("a config").try_into().expect("a client");
        let sample: Value = serde_json::from_str(&sets[0].text).expect("a pod");
        let labels = Object::new(&sample).entries(Place::Label).map(|(key, _)| key.to_owned()).collect();
        let pods = Arc::new(Self { sets, per_set, labels, upstream, last_page_at: Mutex::default() });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let address = listener.local_addr().expect("an address");
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle).with_state(pods.clone())).into_future());
        (pods, address)
    }

    fn pod(&self, number: usize) -> String {
        let (set, index) = (&self.sets[number / self.per_set], number % self.per_set);
        let text = set.text.replace("POD-NAME", &format!("{}-{index:05}", set.workload));
        text.replace("POD-UID", &format!("00000000-0000-4000-8000-{number:012}"))
    }

    /// It knows the selectors that podsmith sends: a label's presence, `app=WORKLOAD`, and terms that no pod meets.
    fn list(&self, namespace: Option<&str>, query: &HashMap<String, String>) -> String {
        let selector = query.get("labelSelector").map_or("", String::as_str);
        let app = selector.split(',').find_map(|term| term.strip_prefix("app="));
        let holds =
            |term: &str| term.is_empty() || term.starts_with("app=") || self.labels.iter().any(|key| key == term);
        let is_selected =
            |set: &PodSet| namespace.is_none_or(|it| it == set.namespace) && app.is_none_or(|it| it == set.workload);
        let number = |key: &str| query.get(key).and_then(|number| number.parse::<usize>().ok());
        let (start, limit) = (number("continue").unwrap_or(0), number("limit").unwrap_or(usize::MAX));
        let total = if selector.split(',').all(holds) { self.sets.len() } else { 0 };
        let sets = (start / self.per_set..total).filter(|set| is_selected(&self.sets[*set]));
        let mut numbers = sets.flat_map(|set| set * self.per_set..(set + 1) * self.per_set).filter(|it| *it >= start);
        let items: Vec<_> = numbers.by_ref().take(limit).map(|number| self.pod(number)).collect();
        let next = numbers.next().map(|number| number.to_string());
        if next.is_none() && namespace.is_none() && !items.is_empty() {
            *self.last_page_at.lock() = Some(Instant::now());
        }
        let (next, items) = (next.unwrap_or_default(), items.join(","));
        format!(
            r#"{{"apiVersion":"v1","kind":"PodList","metadata":{{"resourceVersion":"1","continue":"{next}"}},"items":[{items}]}}"#
        )
    }
}

async fn handle(State(pods): State<Arc<RecordedPods>>, request: Request) -> Response {
    let url = reqwest::Url::parse(&format!("http://localhost{}", request.uri())).expect("a URL");
    let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
    let namespace = match url.path().split('/').collect::<Vec<_>>()[..] {
        ["", "api", "v1", "pods"] => None,
        ["", "api", "v1", "namespaces", namespace, "pods"] if request.method() == "GET" => Some(namespace),
        _ => return forward(&pods.upstream, request).await,
    };
    if query.contains_key("watch") {
        return Body::from_stream(futures::stream::pending::<std::io::Result<Vec<u8>>>()).into_response();
    }
    ([("content-type", "application/json")], pods.list(namespace, &query)).into_response()
}

async fn forward(upstream: &kube::Client, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let body = body.collect().await.map(|body| body.to_bytes().to_vec()).unwrap_or_default();
    match upstream.send(http::Request::from_parts(head, body.into())).await {
        Ok(response) => response.map(Body::new),
        Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()).into_response(),
    }
}
