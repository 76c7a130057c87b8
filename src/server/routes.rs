//! `POST /mutate`: from an HTTP request to the chain and back.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use http::header::{ALLOW, CONNECTION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode, Version};
use podsmith_api::{Error, Object};
use podsmith_control::Reader;
use serde_json::Value;

use super::active::{Active, Routing};
use super::body::Bodies;
use super::waiting::Waiting;
use super::{Health, Metrics};
use crate::admission::review::Review;
use crate::admission::{Admission, Outcome, Request, Verdict};
use crate::cluster::Files;
use crate::cluster::live::Caches;
use crate::cluster::registration::Entry;

/// What the API server allows by default, for a request that does not say.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Webhook {
    active: Active,
    backend: Backend,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
    bodies: Bodies,
    waiting: Waiting,
}

pub enum Backend {
    Files(Files),
    Live(Caches),
}

/// A request that never reached the chain.
pub(super) struct Rejection(pub StatusCode, pub String);

/// Plugins bring routes of their own, which change with the config, so one handler takes every path.
pub fn router(webhook: Webhook) -> Router {
    Router::new().fallback(handle).with_state(Arc::new(webhook))
}

async fn handle(State(webhook): State<Arc<Webhook>>, request: http::Request<Body>) -> Response {
    let (head, body) = request.into_parts();
    let mut response = match webhook.answer(&head, body).await {
        Ok(answer) => ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], answer).into_response(),
        Err(Rejection(status, message)) => {
            webhook.metrics.rejected(status);
            let allow = (status == StatusCode::METHOD_NOT_ALLOWED).then_some([(ALLOW, "POST")]);
            (status, allow, message + "\n").into_response()
        }
    };
    // Moves the client to another replica now: closing an idle HTTP/1.1 connection later could race with a request.
    if webhook.health.is_stopping() && head.version == Version::HTTP_11 {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

impl Webhook {
    pub fn new(active: Active, backend: Backend, metrics: Arc<Metrics>, health: Arc<Health>) -> Self {
        Self { active, backend, metrics, health, bodies: Bodies::default(), waiting: Waiting::default() }
    }

    async fn answer(&self, head: &Parts, body: Body) -> Result<Vec<u8>, Rejection> {
        let started = Instant::now();
        // Answer a little before the API server gives up, so that the user learns why.
        let deadline = started + timeout_of(head).mul_f32(0.9);
        let routing = self.active.routing.load_full();
        let entry = route(&routing, head)?;
        let (body, _share) = self.bodies.read(head, body, deadline).await?;
        let _turn = self.bodies.turn_to_parse(&body, deadline).await?;

        let bad = |error| Rejection(StatusCode::BAD_REQUEST, format!("{error}"));
        let mut review = Review::parse(&body, entry.is_some_and(|entry| entry.fails_closed)).map_err(bad)?;
        let verdict = if review.is_write() {
            let (object, old) = (review.take_object(), review.old_object().map_err(bad)?);
            self.admit(&routing, entry, &review, &body, (object, old), deadline).await
        } else {
            Verdict::default()
        };
        log(&review, &verdict);
        let answer = review.answer(&verdict);
        self.metrics.admitted(&routing.chain, &review.kind.kind, &verdict, started.elapsed());
        Ok(answer)
    }

    async fn admit(
        &self,
        routing: &Routing,
        entry: Option<&Entry>,
        review: &Review<'_>,
        body: &[u8],
        ((object, unread_spec), old): ((Value, Option<&str>), Option<Value>),
        deadline: Instant,
    ) -> Verdict {
        let stated = [&review.namespace, Object::new(&object).namespace()];
        let namespace = stated.into_iter().find(|name| !name.is_empty()).unwrap_or("default").to_owned();
        let api_version = review.kind.api_version();
        let sent = || Some(serde_json::from_slice::<Value>(body).ok()?.pointer_mut("/request/object")?.take());
        let mut request = Request::new(&api_version, &review.kind.kind, &namespace);
        (request.old, request.dry_run) = (old, review.dry_run == Some(true));
        request.sent = Some(&sent);
        request.unread_spec = unread_spec;
        (request.defaulted, request.field_manager) = (matches!(self.backend, Backend::Live(_)), review.field_manager());
        request.namespace_matches = entry.map(|entry| &entry.namespaces);

        let reader: &mut dyn Reader = match &self.backend {
            Backend::Files(files) => &mut files.clone(),
            Backend::Live(caches) => &mut caches.view(),
        };
        let mut admission = Admission::new(&routing.chain, request, object);
        let run = podsmith_control::read(reader, routing.chain.as_ref(), |cluster| admission.advance(cluster));
        let end = match self.waiting.see_out(AssertUnwindSafe(run).catch_unwind(), body, deadline).await {
            Ok(Ok(end)) => end,
            Ok(Err(_)) => Err(Error::Failed("podsmith panicked; its log has the cause".into())),
            Err(cause) => Err(Error::Failed(format!("podsmith gave up, because {cause}; try again"))),
        };
        // This is no plugin's error, but a failure to find out whether any applies.
        if let Err(Error::Failed(cause)) = &end
            && entry.is_some_and(|entry| !entry.fails_closed)
        {
            let mut unchanged = Verdict::default();
            unchanged.warn("podsmith", format_args!("admitted unchanged: {cause}"));
            tracing::warn!(uid = &*review.uid, cause, "the object did not ask, so it is admitted unchanged");
            return unchanged;
        }
        admission.finish(end).1
    }
}

/// The registration entry that the path names. One from an earlier config is served like plain `/mutate`.
fn route<'r>(routing: &'r Routing, head: &Parts) -> Result<Option<&'r Entry>, Rejection> {
    let path = head.uri.path();
    let is_plugins = || routing.chain.config().plugins.iter().any(|plugin| plugin.interest.routes.contains(&path));
    let entry = match path.strip_prefix("/mutate/") {
        Some(id) => routing.entries.get(id),
        None if path == "/mutate" || is_plugins() => None,
        None => return Err(Rejection(StatusCode::NOT_FOUND, "there is nothing here; post reviews to /mutate".into())),
    };
    if head.method != Method::POST {
        return Err(Rejection(StatusCode::METHOD_NOT_ALLOWED, format!("{} is not allowed; use POST", head.method)));
    }
    Ok(entry)
}

/// The API server appends `?timeout=10s`.
fn timeout_of(head: &Parts) -> Duration {
    let stated = head.uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")));
    let seconds = stated.and_then(|timeout| timeout.strip_suffix('s')?.parse::<u64>().ok());
    seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.clamp(1, 30)))
}

/// A refusal may quote the object, so only its field is logged.
fn log(review: &Review<'_>, verdict: &Verdict) {
    let (uid, kind, namespace) = (&*review.uid, &*review.kind.kind, &*review.namespace);
    let first = verdict.refusals.first();
    match verdict.outcome() {
        Outcome::Failed => {
            let cause = verdict.refusals.iter().find(|refusal| refusal.field.is_root()).map(|refusal| &refusal.problem);
            tracing::error!(uid, kind, namespace, cause, "could not admit");
        }
        Outcome::Refused => tracing::info!(uid, kind, namespace, field = first.map(|r| r.field.to_string()), "refused"),
        outcome => tracing::debug!(uid, kind, namespace, outcome = outcome.as_str(), "admitted"),
    }
}
