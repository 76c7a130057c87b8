//! A client of the Open Service Broker API 2.17.

mod access;
mod catalog;
mod reply;
mod request;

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
pub use reply::{Body, Credentials, Outcome, Reply};
pub use request::Request;

use crate::config::ClaimBroker;

/// A claim makes one call at a time. This keeps thousands of them from taking the webhook's file descriptors.
const MAX_CALLS: usize = 128;
const MAX_REPLY_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A broker of the config.
pub struct Broker {
    name: String,
    url: Url,
    config: ClaimBroker,
    /// Where its Secrets are.
    home: String,
    /// A connection pool, and the authority that it trusts.
    pool: Mutex<Option<(Option<Vec<u8>>, reqwest::Client)>>,
    calls: Semaphore,
}

impl Broker {
    pub(crate) fn new(name: String, url: Url, config: ClaimBroker, home: &str) -> Self {
        Self { name, url, config, home: home.to_owned(), pool: Mutex::default(), calls: Semaphore::new(MAX_CALLS) }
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

    /// Makes one call. Whatever text the reply has for people is free of the broker's own credentials.
    pub(crate) async fn call(&self, cluster: &Client, request: &Request) -> Reply {
        let _permit = self.calls.acquire().await;
        let access = match self.access(cluster).await {
            Ok(access) => access,
            Err(reply) => return reply,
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
        let mut call = (access.pool.request(request.method.clone(), url))
            .header("X-Broker-API-Version", "2.17")
            .header("X-Broker-API-Request-Identity", crate::record::new_id());
        if let Some(authorization) = access.authorization {
            call = call.header(AUTHORIZATION, authorization);
        }
        if let Some(body) = &request.body {
            call = call.json(body);
        }
        let mut reply = self.exchange(call).await.unwrap_or_else(|error| self.unanswered(error));
        reply.description = access.redactor.clean(&reply.description);
        reply
    }

    async fn exchange(&self, call: reqwest::RequestBuilder) -> reqwest::Result<Reply> {
        let mut response = call.send().await?;
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| reply::retry_after(value.to_str().ok()?));
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_REPLY_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend(chunk);
        }
        Ok(Reply { retry_after, ..Reply::answered(&self.name, response.status().as_u16(), bytes) })
    }

    fn unanswered(&self, error: reqwest::Error) -> Reply {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error);
        let (outcome, what) = if error.is_connect() || error.is_builder() {
            (Outcome::Unsent, format!("cannot be reached: {cause}"))
        } else if error.is_timeout() {
            (Outcome::TimedOut, format!("did not answer in {} s", self.config.timeout_seconds))
        } else {
            (Outcome::Broken, format!("did not answer: {cause}"))
        };
        Reply::unanswered(outcome, format!("the broker {} {what}", self.name))
    }
}
