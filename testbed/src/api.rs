//! The Kubernetes API, by kind name.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use podsmith_api::json::{items, text};
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_TYPE, HeaderValue, WARNING};
use reqwest::{Certificate, Method, Url};
use serde_json::{Value, json};

use crate::credentials::User;
use crate::discovery::{Resource, discover};
use crate::http;
use crate::object::name;

/// A request that the API server accepted.
#[derive(Clone, Debug)]
pub struct Admitted {
    /// The reply: usually the object as stored.
    pub object: Value,
    /// The texts of the `Warning` headers.
    pub warnings: Vec<String>,
}

/// A request that failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The HTTP status; absent if there was no answer, or the request went through kubectl.
    pub code: Option<u16>,
    /// The reason, as a user would read it.
    pub message: String,
    /// The texts of the `Warning` headers.
    pub warnings: Vec<String>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// One user's access to a control plane, cheap to clone.
///
/// A kind is named `Pod` or `PodGroup`, or `PodGroup.scheduling.volcano.sh` where two groups have it. Unless bound to a
/// namespace ([`Api::within`], [`crate::Namespace`]), lists cover all namespaces and other calls use `default`.
#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    pub(crate) namespace: Option<String>,
}

struct Connection {
    client: Client,
    server: String,
    user: User,
    resources: Mutex<HashMap<String, Resource>>,
}

impl Api {
    pub(crate) fn connect(server: &str, certificate: &str, user: User) -> Self {
        let certificate = Certificate::from_pem(certificate.as_bytes()).expect("a PEM certificate");
        let client = http::client_builder().tls_certs_only([certificate]).build().expect("build an HTTP client");
        let connection = Connection { client, server: server.into(), user, resources: Mutex::default() };
        Self { connection: Arc::new(connection), namespace: None }
    }

    /// The same access, bound to a namespace that exists already.
    pub fn within(&self, namespace: &str) -> Self {
        Self { connection: self.connection.clone(), namespace: Some(namespace.into()) }
    }

    /// The API server's URL.
    pub fn server_url(&self) -> &str {
        &self.connection.server
    }

    /// This user's kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.connection.user.kubeconfig
    }

    /// Creates an object and returns it as stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        accepted(self.try_create(object), format_args!("create {object}"))
    }

    /// Creates an object.
    pub fn try_create(&self, object: &Value) -> Result<Admitted, Refusal> {
        self.request(Method::POST, &self.collection_of(object), Some(object))
    }

    /// Returns the object as it would be stored, and stores nothing.
    #[track_caller]
    pub fn dry_run(&self, object: &Value) -> Value {
        accepted(self.try_dry_run(object), format_args!("dry-run {object}"))
    }

    /// Sends a creation through admission, and stores nothing.
    pub fn try_dry_run(&self, object: &Value) -> Result<Admitted, Refusal> {
        self.request(Method::POST, &format!("{}?dryRun=All", self.collection_of(object)), Some(object))
    }

    /// Replaces an object.
    pub fn try_replace(&self, object: &Value) -> Result<Admitted, Refusal> {
        self.request(Method::PUT, &self.path_of(object), Some(object))
    }

    /// Creates or replaces an object, whoever owns its fields.
    pub fn try_server_side_apply(&self, object: &Value) -> Result<Admitted, Refusal> {
        let path = format!("{}?fieldManager=testbed&force=true", self.path_of(object));
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object))
    }

    /// Reads an object that has to exist.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        accepted(self.request(Method::GET, &self.path(kind, name), None), format_args!("get {kind} {name}"))
    }

    /// Reads an object, if it exists.
    #[track_caller]
    pub fn try_get(&self, kind: &str, name: &str) -> Option<Value> {
        match self.request(Method::GET, &self.path(kind, name), None) {
            Err(Refusal { code: Some(404), .. }) => None,
            reply => Some(accepted(reply, format_args!("get {kind} {name}"))),
        }
    }

    /// The objects that match a label selector (all, if it is empty), in order of name.
    #[track_caller]
    pub fn list(&self, kind: &str, selector: &str) -> Vec<Value> {
        let resource = self.resource(kind);
        let mut url = Url::parse(self.server_url()).expect("the server's URL");
        url.query_pairs_mut().append_pair("labelSelector", selector);
        let collection = resource.collection_path(self.namespace.as_deref());
        let path = format!("{collection}?{}", url.query().unwrap_or_default());
        let list = accepted(self.request(Method::GET, &path, None), format_args!("list {kind} {selector}"));
        let mut objects = items(&list["items"]).to_vec();
        // Lists of built-in kinds leave these out.
        for object in &mut objects {
            object["apiVersion"] = json!(resource.api_version);
            object["kind"] = json!(resource.kind);
        }
        objects
    }

    /// Applies a JSON merge patch and returns the result. `name` may end in a subresource, as in `web/scale`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        accepted(self.try_patch(kind, name, patch), format_args!("patch {kind} {name} with {patch}"))
    }

    /// Applies a JSON merge patch.
    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<Admitted, Refusal> {
        self.request(Method::PATCH, &self.path(kind, name), Some(patch))
    }

    /// Deletes an object and, as kubectl does, its dependents. It does not wait for them to go.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        let path = format!("{}?propagationPolicy=Background", self.path(kind, name));
        accepted(self.request(Method::DELETE, &path, None), format_args!("delete {kind} {name}"));
    }

    /// An object's URL path, for [`Api::request`].
    pub fn path(&self, kind: &str, name: &str) -> String {
        format!("{}/{name}", self.collection(kind, None))
    }

    /// Sends any request. A `PATCH` is a JSON patch if its body is an array, and a merge patch otherwise.
    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Admitted, Refusal> {
        let content_type = match body {
            Some(Value::Array(_)) if method == Method::PATCH => "application/json-patch+json",
            _ if method == Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body)
    }

    pub(crate) fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Admitted, Refusal> {
        let Connection { client, server, user, .. } = &*self.connection;
        let mut request = client.request(method, format!("{server}{path}")).bearer_auth(&user.token);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, content_type).body(body.to_string());
        }
        let no_response = |error| Refusal { code: None, message: http::describe(&error), warnings: Vec::new() };
        let response = request.send().map_err(no_response)?;
        let status = response.status();
        let warnings = response.headers().get_all(WARNING).iter().map(warning_text).collect();
        let body = response.text().map_err(no_response)?;
        let object = serde_json::from_str(&body).unwrap_or_else(|_| json!(body));
        if status.is_success() {
            return Ok(Admitted { object, warnings });
        }
        let message = object["message"].as_str().unwrap_or(&body).into();
        Err(Refusal { code: Some(status.as_u16()), message, warnings })
    }

    pub(crate) fn path_of(&self, object: &Value) -> String {
        format!("{}/{}", self.collection_of(object), name(object))
    }

    fn collection_of(&self, object: &Value) -> String {
        let kind = format!("{}.{}", text(&object["kind"]), text(&object["apiVersion"]));
        self.collection(&kind, object["metadata"]["namespace"].as_str())
    }

    fn collection(&self, kind: &str, namespace: Option<&str>) -> String {
        self.resource(kind).collection_path(namespace.or(self.namespace.as_deref()).or(Some("default")))
    }

    /// Asks the API server, and not the cache of known kinds.
    pub(crate) fn discover(&self, kind: &str) -> Result<Resource, String> {
        let get = |path: &str| self.request(Method::GET, path, None).map(|reply| reply.object);
        discover(kind, |path| get(path).map_err(|refusal| refusal.to_string()))
    }

    fn resource(&self, kind: &str) -> Resource {
        if let Some(known) = self.connection.resources.lock().get(kind) {
            return known.clone();
        }
        let resource = self.discover(kind).unwrap_or_else(|reason| panic!("{reason}"));
        self.connection.resources.lock().insert(kind.into(), resource.clone());
        resource
    }
}

#[track_caller]
pub(crate) fn accepted(reply: Result<Admitted, Refusal>, action: fmt::Arguments<'_>) -> Value {
    match reply {
        Ok(admitted) => admitted.object,
        Err(refusal) => panic!("{refusal}\nwhile trying to {action}"),
    }
}

/// The header reads `299 - "text"`, and escapes only `"` and `\`, as JSON does.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let unquoted = header.find('"').and_then(|start| serde_json::from_str(&header[start..]).ok());
    unquoted.unwrap_or_else(|| header.into_owned())
}
