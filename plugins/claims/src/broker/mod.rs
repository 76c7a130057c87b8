//! A client of the Open Service Broker API 2.17.

mod access;
mod catalog;
mod classify;
mod request;
mod response;

use std::error::Error;
use std::time::Duration;

use jiff::SignedDuration;
use parking_lot::Mutex;
use podsmith_control::Client;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, RETRY_AFTER};
use tokio::sync::Semaphore;

pub use access::Redactor;
pub use catalog::{Plan, Service};
pub use classify::{CallContext, classify};
pub use request::Request;
pub use response::{Body, Credentials, Outcome, Response};

use crate::config::ClaimBroker;

/// The most concurrent calls to one broker, so that thousands of claims cannot use up the webhook's file descriptors.
const MAX_CALLS: usize = 128;
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A broker of the config.
pub struct Broker {
    name: String,
    url: Url,
    config: ClaimBroker,
    /// podsmith's namespace, which holds the broker's Secrets.
    own_namespace: String,
    /// The cached HTTP client, with the CA bundle that it was built for.
    client: Mutex<Option<(Option<Vec<u8>>, reqwest::Client)>>,
    calls: Semaphore,
}

impl Broker {
    pub(crate) fn new(name: String, url: Url, config: ClaimBroker, own_namespace: &str) -> Self {
        Self {
            name,
            url,
            config,
            own_namespace: own_namespace.to_owned(),
            client: Mutex::default(),
            calls: Semaphore::new(MAX_CALLS),
        }
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn serves(&self, namespace: &str) -> bool {
        self.config.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace))
    }

    pub(crate) fn polling_limit(&self, of_plan: Option<u32>) -> SignedDuration {
        SignedDuration::from_secs(self.config.max_polling_seconds.get().min(of_plan.unwrap_or(u32::MAX)).into())
    }

    /// Makes one call. The broker's credentials are redacted from the response's description.
    pub(crate) async fn call(&self, cluster: &Client, request: &Request) -> Response {
        let _permit = self.calls.acquire().await;
        let access = match self.access(cluster).await {
            Ok(access) => access,
            Err(response) => return response,
        };
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v2").extend(&request.path);
        }
        if !request.query.is_empty() {
            // Not every server reads `+` as a space. A `+` in a value is escaped already.
            let query = url.query_pairs_mut().extend_pairs(&request.query).finish().query().map(str::to_owned);
            url.set_query(query.map(|query| query.replace('+', "%20")).as_deref());
        }
        let mut call = (access.client.request(request.method.clone(), url))
            .header("X-Broker-API-Version", "2.17")
            .header("X-Broker-API-Request-Identity", crate::record::new_id());
        if let Some(authorization) = access.authorization {
            call = call.header(AUTHORIZATION, authorization);
        }
        if let Some(body) = &request.body {
            call = call.json(body);
        }
        let mut response = self.send(call).await.unwrap_or_else(|error| self.unanswered(error));
        response.description = access.redactor.clean(&response.description);
        response
    }

    async fn send(&self, call: reqwest::RequestBuilder) -> reqwest::Result<Response> {
        let mut http = call.send().await?;
        let retry_after = http.headers().get(RETRY_AFTER).and_then(|value| response::retry_after(value.to_str().ok()?));
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_RESPONSE_BYTES
            && let Some(chunk) = http.chunk().await?
        {
            bytes.extend(chunk);
        }
        Ok(Response { retry_after, ..Response::answered(&self.name, http.status().as_u16(), bytes) })
    }

    fn unanswered(&self, error: reqwest::Error) -> Response {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error);
        let (outcome, what) = if error.is_connect() || error.is_builder() {
            (Outcome::Unsent, format!("cannot be reached: {cause}"))
        } else if error.is_timeout() {
            (Outcome::TimedOut, format!("did not answer in {} s", self.config.timeout_seconds))
        } else {
            (Outcome::Disconnected, format!("did not answer: {cause}"))
        };
        Response::unanswered(outcome, format!("the broker {} {what}", self.name))
    }
}
