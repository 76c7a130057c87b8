//! An API client for raw JSON and for k8s-openapi's types.

use std::marker::PhantomData;
use std::time::Duration;

use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{ApiResource, DynamicObject, Request, Resource as _};
use podsmith_api::{Resource, names};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// No call outlasts this, so a hung API server cannot hold a controller for ever.
const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 100;
const FIELD_MANAGER: &str = "podsmith";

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
    /// The reason of each cause in the status' details, such as `NodeCapacity`.
    pub causes: Vec<String>,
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

    /// The caller lacks the permission, or an admission plugin such as a quota refused the request.
    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    /// The API server refused the request itself, so sending it again will not help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, 400 | 403 | 422)
    }

    fn local(cause: impl ToString) -> Self {
        Self { code: 0, reason: String::new(), message: cause.to_string(), causes: Vec::new() }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let causes = status.details.into_iter().flat_map(|details| details.causes).map(|cause| cause.reason);
                Self { code: status.code, reason: status.reason, message: status.message, causes: causes.collect() }
            }
            other => Self::local(format!("the API server did not answer: {other}")),
        }
    }
}

/// Calls the API server as the field manager `podsmith`.
#[derive(Clone)]
pub struct Client {
    /// Sends a request again when the API server answers 429, 503 or 504.
    with_retries: kube::Client,
    without_retries: kube::Client,
}

impl Client {
    /// Builds the client. It does not connect until its first call.
    pub fn new(config: kube::Config) -> Result<Self, kube::Error> {
        let mut without_retries = config.clone();
        without_retries.default_retry = false;
        Ok(Self { with_retries: config.try_into()?, without_retries: without_retries.try_into()? })
    }

    /// A client that sends no request twice. An eviction needs it: its 429 is a disruption budget's refusal, and a
    /// retry would evict the pod later, when nothing has checked that this is still safe.
    pub fn without_retries(&self) -> Self {
        Self { with_retries: self.without_retries.clone(), ..self.clone() }
    }

    /// The underlying client.
    pub fn kube(&self) -> &kube::Client {
        &self.with_retries
    }

    /// The objects of a kind in a namespace, as JSON. The namespace is empty for a cluster-wide kind, or to list all.
    pub fn at<'a>(&'a self, resource: Resource, namespace: &'a str) -> Api<'a> {
        Api { client: self, resource, namespace, subresource: "", dry_run: false, object: PhantomData }
    }

    /// As [`at`](Self::at), with a type from k8s-openapi. That type drops fields that it does not know, so use it
    /// only for objects that podsmith owns.
    pub fn typed<'a, K: k8s_openapi::Resource>(&'a self, namespace: &'a str) -> Api<'a, K> {
        let resource = Resource::namespaced(K::GROUP, K::VERSION, K::KIND, K::URL_PATH_SEGMENT);
        Api { client: self, resource, namespace, subresource: "", dry_run: false, object: PhantomData }
    }

    /// Whether the API server has a kind.
    pub async fn serves(&self, resource: Resource) -> Result<bool, ApiError> {
        let version = resource.api_version();
        let discovery = match resource.group {
            "" => with_timeout(self.kube().list_core_api_resources(&version)).await,
            _ => with_timeout(self.kube().list_api_group_resources(&version)).await,
        };
        Ok(none_if_not_found(discovery)?
            .is_some_and(|list| list.resources.iter().any(|served| served.name == resource.plural)))
    }
}

/// The objects of one kind in one namespace.
pub struct Api<'a, K = Value> {
    client: &'a Client,
    resource: Resource,
    namespace: &'a str,
    subresource: &'static str,
    dry_run: bool,
    object: PhantomData<fn() -> K>,
}

impl<K> Clone for Api<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Api<'_, K> {}

/// A page of a list. Its items stay text until they are needed, since parsed they take ten times the memory.
#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: kube::api::ListMeta,
    items: Option<Vec<Box<RawValue>>>,
}

type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl<K: Serialize + DeserializeOwned> Api<'_, K> {
    /// Sends patches, and [`post_to`](Self::post_to), to a subresource such as `resize` or `eviction`.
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
    pub async fn get(self, name: &str) -> Result<Option<K>, ApiError> {
        match self.requests().map(|requests| requests.get(name, &GetParams::default())) {
            Ok(Ok(request)) => none_if_not_found(self.send(Ok(request)).await),
            // The name or the namespace is invalid, so no object has it.
            _ => Ok(None),
        }
    }

    /// The objects that a label selector matches, read live in pages. `keep` takes what is needed from each.
    pub async fn list<T>(self, selector: &str, keep: impl FnMut(K) -> Option<T>) -> Result<Vec<T>, ApiError> {
        self.list_by(ListParams::default().labels(selector), keep).await
    }

    /// The objects of one name, in any namespace. An RBAC rule that is limited to that name allows this.
    pub async fn list_named<T>(self, name: &str, keep: impl FnMut(K) -> Option<T>) -> Result<Vec<T>, ApiError> {
        self.list_by(ListParams::default().fields(&format!("metadata.name={name}")), keep).await
    }

    /// As [`list`](Self::list), with a field selector too.
    pub async fn list_where<T>(
        self,
        labels: &str,
        fields: &str,
        keep: impl FnMut(K) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        self.list_by(ListParams::default().labels(labels).fields(fields), keep).await
    }

    async fn list_by<T>(self, params: ListParams, mut keep: impl FnMut(K) -> Option<T>) -> Result<Vec<T>, ApiError> {
        let (mut kept, mut params) = (Vec::new(), params.limit(PAGE_SIZE));
        loop {
            let page: Page = self.send(self.requests()?.list(&params)).await?;
            for item in page.items.into_iter().flatten() {
                kept.extend(keep(serde_json::from_str(item.get()).map_err(ApiError::local)?));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }

    /// Creates an object.
    pub async fn create(self, object: &K) -> Result<K, ApiError> {
        self.send(self.requests()?.create(&self.post_params(), body(object)?)).await
    }

    /// Posts to the [`subresource`](Self::subresource) of an object.
    pub async fn post_to(self, name: &str, object: &impl Serialize) -> Result<(), ApiError> {
        let request = self.requests()?.create_subresource(self.subresource, name, &self.post_params(), body(object)?);
        self.send::<Value>(request).await.map(drop)
    }

    /// Replaces an object, if its `resourceVersion` is still the stored one.
    pub async fn replace(self, name: &str, object: &K) -> Result<K, ApiError> {
        self.send(self.requests()?.replace(name, &self.post_params(), body(object)?)).await
    }

    /// Sends a JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in it is a precondition.
    pub async fn merge(self, name: &str, patch: &K) -> Result<K, ApiError> {
        self.patch(name, Patch::Merge(patch)).await
    }

    /// Sends a strategic merge patch, which merges containers by name. Only for Kubernetes' own kinds.
    pub async fn strategic_merge(self, name: &str, patch: &K) -> Result<K, ApiError> {
        self.patch(name, Patch::Strategic(patch)).await
    }

    /// Applies server-side, taking over the fields from any other manager.
    pub async fn apply(self, name: &str, object: &K) -> Result<K, ApiError> {
        self.patch(name, Patch::Apply(object)).await
    }

    /// Deletes the object that has this uid, and no later one of the same name. Returns whether it was there.
    pub async fn delete(self, name: &str, uid: &str) -> Result<bool, ApiError> {
        let preconditions = Some(Preconditions { uid: Some(uid.to_owned()), resource_version: None });
        let params = DeleteParams { dry_run: self.dry_run, preconditions, ..DeleteParams::default() };
        match self.send::<Value>(self.requests()?.delete(name, &params)).await {
            Ok(_) => Ok(true),
            Err(error) if error.is_not_found() || error.is_conflict() => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn patch(self, name: &str, patch: Patch<&K>) -> Result<K, ApiError> {
        let force = matches!(patch, Patch::Apply(_));
        let params = PatchParams { dry_run: self.dry_run, force, ..PatchParams::apply(FIELD_MANAGER) };
        let request = match self.subresource {
            "" => self.requests()?.patch(name, &params, &patch),
            subresource => self.requests()?.patch_subresource(subresource, name, &params, &patch),
        };
        self.send(request).await
    }

    fn post_params(self) -> PostParams {
        PostParams { dry_run: self.dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) }
    }

    fn requests(self) -> Result<Request, ApiError> {
        let namespace = Some(self.namespace).filter(|namespace| !namespace.is_empty());
        // kube escapes an object's name in the URL, but not its namespace.
        if namespace.is_some_and(|namespace| !names::is_dns_label(namespace)) {
            return Err(ApiError::local(format!("{:?} is not the name of a namespace", self.namespace)));
        }
        let Resource { group, version, kind, plural, .. } = self.resource;
        let resource =
            ApiResource::from_gvk_with_plural(&kube::api::GroupVersionKind::gvk(group, version, kind), plural);
        Ok(Request::new(DynamicObject::url_path(&resource, namespace)))
    }

    async fn send<T: DeserializeOwned>(self, request: BuiltRequest) -> Result<T, ApiError> {
        with_timeout(self.client.kube().request(request.map_err(ApiError::local)?)).await
    }
}

async fn with_timeout<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    match tokio::time::timeout(TIMEOUT, call).await {
        Ok(response) => Ok(response?),
        Err(_) => Err(ApiError::local(format!("the API server did not answer in {TIMEOUT:?}"))),
    }
}

fn body(object: &impl Serialize) -> Result<Vec<u8>, ApiError> {
    serde_json::to_vec(object).map_err(ApiError::local)
}

fn none_if_not_found<T>(response: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match response {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
