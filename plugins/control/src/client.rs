//! An API client for raw JSON.

use std::time::Duration;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podsmith_api::Resource;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// No call outlasts this, so a hung API server cannot hold a controller for ever.
const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE: u32 = 100;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A call that failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ApiError {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    /// The API server's reason, such as `AlreadyExists`.
    pub reason: String,
    /// What went wrong.
    pub message: String,
}

impl ApiError {
    /// The object, or its kind, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    /// The object exists already, or has changed since it was read.
    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    /// The caller lacks the right, or an admission plugin such as a quota said no.
    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    /// The API server understood the request and said no.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, 400 | 403 | 422)
    }

    fn local(message: String) -> Self {
        Self { code: 0, reason: String::new(), message }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { code: status.code, reason: status.reason, message: status.message },
            other => Self::local(format!("the API server did not answer: {other}")),
        }
    }
}

/// Calls the API server as the field manager `podsmith`.
#[derive(Clone)]
pub struct Client {
    /// Sends a request again when the API server answers 429, 503 or 504.
    patient: kube::Client,
    once: kube::Client,
}

impl Client {
    /// It connects with its first call.
    pub fn new(config: kube::Config) -> Result<Self, kube::Error> {
        let mut once = config.clone();
        once.default_retry = false;
        Ok(Self { patient: config.try_into()?, once: once.try_into()? })
    }

    /// A client that sends no request twice. For an eviction, whose 429 is a disruption budget's answer: trying again
    /// would hide that, and take the pod at a moment that nobody has looked at.
    pub fn without_retries(&self) -> Self {
        Self { patient: self.once.clone(), once: self.once.clone() }
    }

    /// The connection.
    pub fn kube(&self) -> &kube::Client {
        &self.patient
    }

    /// The objects of a kind in a namespace. The namespace is empty for a cluster-wide kind, or to list them all.
    pub fn at<'a>(&'a self, resource: Resource, namespace: &'a str) -> Target<'a> {
        Target { client: self, resource, namespace, subresource: "", dry_run: false }
    }

    /// Whether the API server has a kind.
    pub async fn serves(&self, resource: Resource) -> Result<bool, ApiError> {
        let discovery = found(self.call(Method::GET, group_path(resource), JSON, None).await)?.unwrap_or_default();
        Ok(discovery["resources"].as_array().into_iter().flatten().any(|served| served["name"] == resource.plural))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: String,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<T, ApiError> {
        let request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(http::header::CONTENT_TYPE, content_type)
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(|error| ApiError::local(error.to_string()))?;
        match tokio::time::timeout(TIMEOUT, self.patient.request(request)).await {
            Ok(answer) => Ok(answer?),
            Err(_) => Err(ApiError::local(format!("the API server did not answer in {TIMEOUT:?}"))),
        }
    }
}

/// A page of a list. Its items stay text until their turn, since parsed they take ten times the memory.
#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: Value,
    items: Option<Vec<Box<RawValue>>>,
}

type Answer = Result<Value, ApiError>;

const JSON: &str = "application/json";

/// The objects of one kind in one namespace.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    client: &'a Client,
    resource: Resource,
    namespace: &'a str,
    subresource: &'static str,
    dry_run: bool,
}

impl Target<'_> {
    /// Aims calls at a subresource, such as `resize` or `eviction`.
    #[must_use]
    pub fn subresource(self, subresource: &'static str) -> Self {
        Self { subresource, ..self }
    }

    /// Makes writes go through admission and validation, and store nothing.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// One object, read live.
    pub async fn get(self, name: &str) -> Result<Option<Value>, ApiError> {
        // No object has such a name, and the URL would name something else.
        if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
            return Ok(None);
        }
        found(self.client.call(Method::GET, self.object_url(name)?, JSON, None).await)
    }

    /// The objects that a label selector matches, read live in pages. `keep` takes what is needed from each.
    pub async fn list<T>(self, selector: &str, keep: impl FnMut(Value) -> Option<T>) -> Result<Vec<T>, ApiError> {
        self.list_by(&format!("labelSelector={}", escape(selector)), keep).await
    }

    /// The objects of one name, in any namespace. A right that is limited to that name allows this.
    pub async fn list_named<T>(self, name: &str, keep: impl FnMut(Value) -> Option<T>) -> Result<Vec<T>, ApiError> {
        self.list_by(&format!("fieldSelector={}", escape(&format!("metadata.name={name}"))), keep).await
    }

    async fn list_by<T>(self, filter: &str, mut keep: impl FnMut(Value) -> Option<T>) -> Result<Vec<T>, ApiError> {
        let (mut kept, mut token) = (Vec::new(), String::new());
        loop {
            let query = format!("limit={PAGE}&{filter}&continue={}", escape(&token));
            let page: Page = self.client.call(Method::GET, format!("{}?{query}", self.url()), JSON, None).await?;
            for item in page.items.into_iter().flatten() {
                let item = serde_json::from_str(item.get()).map_err(|error| ApiError::local(error.to_string()))?;
                kept.extend(keep(item));
            }
            match page.metadata["continue"].as_str() {
                None | Some("") => return Ok(kept),
                Some(next) => token = next.to_owned(),
            }
        }
    }

    /// Creates an object; with a subresource, posts to that of the object that `metadata.name` names.
    pub async fn create(self, object: &Value) -> Answer {
        let url = match self.subresource {
            "" => self.url(),
            _ => self.object_url(object["metadata"]["name"].as_str().unwrap_or_default())?,
        };
        self.write(Method::POST, url, JSON, object).await
    }

    /// Replaces an object, if its `resourceVersion` is still the stored one.
    pub async fn replace(self, name: &str, object: &Value) -> Answer {
        self.write(Method::PUT, self.object_url(name)?, JSON, object).await
    }

    /// Sends a JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in it is a precondition.
    pub async fn merge(self, name: &str, patch: &Value) -> Answer {
        self.write(Method::PATCH, self.object_url(name)?, "application/merge-patch+json", patch).await
    }

    /// Sends a strategic merge patch, which merges containers by name. Only for Kubernetes' own kinds.
    pub async fn strategic_merge(self, name: &str, patch: &Value) -> Answer {
        self.write(Method::PATCH, self.object_url(name)?, "application/strategic-merge-patch+json", patch).await
    }

    /// Sends an RFC 6902 patch.
    pub async fn json_patch(self, name: &str, patch: &Value) -> Answer {
        self.write(Method::PATCH, self.object_url(name)?, "application/json-patch+json", patch).await
    }

    /// Applies server-side, taking over the fields from any other manager.
    pub async fn apply(self, name: &str, object: &Value) -> Answer {
        let url = format!("{}?force=true", self.object_url(name)?);
        self.write(Method::PATCH, url, "application/apply-patch+yaml", object).await
    }

    /// Deletes the object that has this uid, and no later one of the same name. Returns whether it was there.
    pub async fn delete(self, name: &str, uid: &str) -> Result<bool, ApiError> {
        let dry_run: &[&str] = if self.dry_run { &["All"] } else { &[] };
        let options = json!({"preconditions": {"uid": uid}, "dryRun": dry_run});
        match self.client.call::<Value>(Method::DELETE, self.object_url(name)?, JSON, Some(&options)).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_not_found() || error.is_conflict() => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn write(self, method: Method, url: String, content_type: &str, body: &Value) -> Answer {
        let joint = if url.contains('?') { '&' } else { '?' };
        let dry_run = if self.dry_run { "&dryRun=All" } else { "" };
        self.client.call(method, format!("{url}{joint}fieldManager=podsmith{dry_run}"), content_type, Some(body)).await
    }

    fn url(self) -> String {
        let (group, plural) = (group_path(self.resource), self.resource.plural);
        match self.namespace {
            "" => format!("{group}/{plural}"),
            namespace => format!("{group}/namespaces/{}/{plural}", escape(namespace)),
        }
    }

    fn object_url(self, name: &str) -> Result<String, ApiError> {
        match (name, self.subresource) {
            ("" | "." | "..", _) => {
                Err(ApiError::local(format!("{name:?} is not the name of a {}", self.resource.kind)))
            }
            (_, "") => Ok(format!("{}/{}", self.url(), escape(name))),
            (_, subresource) => Ok(format!("{}/{}/{subresource}", self.url(), escape(name))),
        }
    }
}

fn group_path(resource: Resource) -> String {
    format!("/{}/{}", if resource.group.is_empty() { "api" } else { "apis" }, resource.api_version())
}

fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

fn found(answer: Answer) -> Result<Option<Value>, ApiError> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
