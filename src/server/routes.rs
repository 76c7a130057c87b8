//! `POST /mutate`: from an HTTP request to the chain and back.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode, Version};
use hyper::body::Incoming;
use podsmith_api::{Cluster, Error, Object};
use podsmith_engine::admission::review::{BadReview, Review};
use podsmith_engine::admission::{Admission, Decision, Outcome, Request};
use podsmith_runtime::registration::Webhook;
use podsmith_runtime::{ActiveChain, ClusterView, Health, Metrics, Routing};
use serde_json::Value;

use super::body::{BodyReader, MAX_SMALL_BODY};
use super::response::{self, Rejection, Response};
use super::threads::at_low_priority;
use super::waiting::WaitingReviews;

/// What the API server allows by default, for a request that does not say.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ReviewHandler {
    active: ActiveChain,
    view: ClusterView,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
    bodies: BodyReader,
    waiting: WaitingReviews,
}

impl ReviewHandler {
    pub fn new(active: ActiveChain, view: ClusterView, metrics: Arc<Metrics>, health: Arc<Health>) -> Self {
        Self { active, view, metrics, health, bodies: BodyReader::default(), waiting: WaitingReviews::default() }
    }

    pub async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let mut response = match self.respond(&head, body).await {
            Ok(json) => response::ok("application/json", json),
            Err(rejection) => {
                self.metrics.rejected(rejection.0);
                rejection.into_response("POST")
            }
        };
        // hyper drops the body for HEAD only over HTTP/1.1.
        if head.method == Method::HEAD {
            *response.body_mut() = Default::default();
        }
        // Moves the client to another replica now: closing an idle HTTP/1.1 connection later could race with a request.
        if self.health.is_stopping() && head.version == Version::HTTP_11 {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn respond(self: &Arc<Self>, head: &Parts, body: Incoming) -> Result<Vec<u8>, Rejection> {
        let started = Instant::now();
        // Answer a little before the API server gives up, so that the user learns why.
        let deadline = started + timeout_of(head).mul_f32(0.9);
        let routing = self.active.routing.load_full();
        let webhook = route(&routing, head)?;
        let (body, mut body_permit) = self.bodies.read(head, body, deadline).await?;
        if body.len() <= MAX_SMALL_BODY {
            let review = parse(&body, webhook)?;
            if !review.is_costly(&body) {
                return self.answer(&routing, webhook, review, &body, started, deadline).await;
            }
        }

        self.bodies.reserve(body.len(), &mut body_permit)?;
        let (handler, routing, webhook) = (self.clone(), routing.clone(), webhook.cloned());
        let answer = at_low_priority(async move {
            let _permits = (body_permit, handler.bodies.parse_permit(&body, deadline).await?);
            let review = parse(&body, webhook.as_ref())?;
            handler.answer(&routing, webhook.as_ref(), review, &body, started, deadline).await
        });
        answer.await.map_err(|error| Rejection(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
    }

    async fn answer(
        &self,
        routing: &Routing,
        webhook: Option<&Webhook>,
        mut review: Review<'_>,
        body: &[u8],
        started: Instant,
        deadline: Instant,
    ) -> Result<Vec<u8>, Rejection> {
        let decision = if review.is_write() {
            let (object, old) = (review.take_object(), review.old_object().map_err(bad_request)?);
            self.admit(routing, webhook, &review, body, (object, old), deadline).await
        } else {
            Decision::default()
        };
        log(&review, &decision);
        let response = review.response(&decision);
        self.metrics.admitted(&routing.chain, &review.kind.kind, &decision, started.elapsed());
        Ok(response)
    }

    async fn admit(
        &self,
        routing: &Routing,
        webhook: Option<&Webhook>,
        review: &Review<'_>,
        body: &[u8],
        ((object, unparsed_spec), old): ((Value, Option<&str>), Option<Value>),
        deadline: Instant,
    ) -> Decision {
        let stated = [&review.namespace, Object::new(&object).namespace()];
        let namespace = stated.into_iter().find(|name| !name.is_empty()).unwrap_or("default").to_owned();
        let api_version = review.kind.api_version();
        let mut request = Request::new(&api_version, &review.kind.kind, &namespace);
        (request.old, request.dry_run) = (old, review.dry_run == Some(true));
        request.unparsed_spec = unparsed_spec;
        (request.defaulted, request.field_manager) =
            (matches!(self.view, ClusterView::Live(_)), review.field_manager());
        request.namespace_matches = webhook.map(|webhook| &webhook.namespaces);

        let (chain, mut admission) = (routing.chain.as_ref(), Admission::new(&routing.chain, request, object));
        let run = async {
            match &self.view {
                ClusterView::Files(files) => admission.advance(Cluster::new(files, chain)),
                ClusterView::Live(caches) => {
                    podsmith_control::read(&mut caches.view(), chain, |cluster| admission.advance(cluster)).await
                }
            }
        };
        let end = match self.waiting.run(AssertUnwindSafe(run).catch_unwind(), body, deadline).await {
            Ok(Ok(end)) => end,
            Ok(Err(_)) => Err(Error::Failed("podsmith panicked; its log has the cause".into())),
            Err(cause) => Err(Error::Failed(format!("podsmith gave up, because {cause}; try again"))),
        };
        // podsmith could not find out whether any plugin applies. On a fail-open webhook that admits the object, just
        // as a timeout would.
        if let Err(Error::Failed(cause)) = &end
            && webhook.is_some_and(|webhook| !webhook.fails_closed)
        {
            let mut unchanged = Decision::default();
            unchanged.warn("podsmith", format_args!("admitted unchanged: {cause}"));
            tracing::warn!(uid = &*review.uid, cause, "the object asks for no plugin, so it is admitted unchanged");
            return unchanged;
        }
        admission.finish(end).1
    }
}

fn parse<'b>(body: &'b [u8], webhook: Option<&Webhook>) -> Result<Review<'b>, Rejection> {
    Review::parse(body, webhook.is_some_and(|webhook| webhook.fails_closed)).map_err(bad_request)
}

fn bad_request(error: BadReview) -> Rejection {
    Rejection(StatusCode::BAD_REQUEST, error.to_string())
}

/// The webhook that the path names. One from an earlier config is served like plain `/mutate`.
fn route<'r>(routing: &'r Routing, head: &Parts) -> Result<Option<&'r Webhook>, Rejection> {
    let path = head.uri.path();
    let is_plugin_route = || routing.chain.config().plugins.iter().any(|plugin| plugin.interest.routes.contains(&path));
    let webhook = match path.strip_prefix("/mutate/") {
        Some(id) => routing.webhooks.get(id),
        None if path == "/mutate" || is_plugin_route() => None,
        None => return Err(Rejection(StatusCode::NOT_FOUND, "there is nothing here; post reviews to /mutate".into())),
    };
    if head.method != Method::POST {
        return Err(Rejection(StatusCode::METHOD_NOT_ALLOWED, format!("{} is not allowed; use POST", head.method)));
    }
    Ok(webhook)
}

/// The API server appends `?timeout=10s`.
fn timeout_of(head: &Parts) -> Duration {
    let stated = head.uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")));
    let seconds = stated.and_then(|timeout| timeout.strip_suffix('s')?.parse::<u64>().ok());
    seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.clamp(1, 30)))
}

/// A refusal may quote the object, so only its field is logged.
fn log(review: &Review<'_>, decision: &Decision) {
    let (uid, kind, namespace) = (&*review.uid, &*review.kind.kind, &*review.namespace);
    let first = decision.refusals.first();
    match decision.outcome() {
        Outcome::Failed => {
            let cause =
                decision.refusals.iter().find(|refusal| refusal.field.is_root()).map(|refusal| &refusal.problem);
            tracing::error!(uid, kind, namespace, cause, "could not admit");
        }
        Outcome::Refused => tracing::info!(uid, kind, namespace, field = first.map(|r| r.field.to_string()), "refused"),
        outcome => tracing::debug!(uid, kind, namespace, outcome = outcome.as_str(), "admitted"),
    }
}
