//! Watches that yield raw JSON, and retry after any failure of the API server.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream, Stream, StreamExt};
use kube::api::{Api, ObjectMeta};
use kube::runtime::watcher::{self, watcher};
use podsmith_api::Resource;
use podsmith_control::{Backoff, Client};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use tokio::sync::Notify;

/// Small enough that a page of large objects does not show in the process's memory.
const PAGE_SIZE: u32 = 100;
const RETRY: Backoff = Backoff { first: Duration::from_millis(100), max: Duration::from_secs(3) };
/// An API server that is starting may answer 403 or 404 until it has loaded its roles and CRDs. So a watch that has
/// worked before reports those only once they have lasted this long.
const REFUSAL_GRACE: Duration = Duration::from_secs(20);

/// What a watch reports.
pub enum Event {
    /// A full list begins. Objects that it does not include have been deleted.
    ListStarted,
    /// The list is complete.
    ListDone,
    /// An object was listed, added or changed.
    Applied(Value),
    /// An object was deleted, or no longer matches the selector.
    Deleted(Value),
    /// The kind is not served. The watch keeps trying.
    NotServed,
    /// The watch is not allowed. It keeps trying.
    Forbidden(String),
}

/// What to watch.
#[derive(Clone)]
pub struct Scope {
    pub resource: Resource,
    /// Empty for all namespaces.
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

/// Watches for ever. `retry_now` cuts short the wait after a failure.
pub fn watch_objects(
    client: &Client,
    scope: Scope,
    retry_now: Arc<Notify>,
) -> impl Stream<Item = Event> + Send + use<> {
    let state = WatchState {
        client: client.clone(),
        scope,
        retry_now,
        events: None,
        delay: None,
        failures: 0,
        has_listed: false,
        refused_since: None,
    };
    stream::unfold(state, |mut state| async move { Some((state.next().await, state)) })
}

/// Each version of one object, or `None` while there is none.
pub fn watch_object(
    client: &Client,
    resource: Resource,
    namespace: &str,
    name: &str,
) -> impl Stream<Item = Option<Value>> + Send + use<> {
    let scope =
        Scope { resource, namespace: namespace.into(), labels: String::new(), fields: format!("metadata.name={name}") };
    let mut present = false;
    watch_objects(client, scope, Arc::default()).filter_map(move |event| {
        let was_present = std::mem::replace(&mut present, matches!(event, Event::Applied(_)));
        std::future::ready(match event {
            Event::Applied(object) => Some(Some(object)),
            Event::Deleted(_) => Some(None),
            Event::ListDone if !was_present => Some(None),
            _ => None,
        })
    })
}

struct WatchState {
    client: Client,
    scope: Scope,
    retry_now: Arc<Notify>,
    events: Option<BoxStream<'static, watcher::Result<watcher::Event<RawObject>>>>,
    delay: Option<Duration>,
    failures: u32,
    has_listed: bool,
    refused_since: Option<Instant>,
}

impl WatchState {
    async fn next(&mut self) -> Event {
        loop {
            if let Some(delay) = self.delay.take() {
                tokio::time::timeout(delay, self.retry_now.notified()).await.ok();
            }
            let events = self.events.get_or_insert_with(|| start(&self.client, &self.scope));
            let event = match events.next().await {
                Some(Ok(watcher::Event::Init)) => return Event::ListStarted,
                Some(Ok(watcher::Event::InitDone)) => Some(Event::ListDone),
                Some(Ok(watcher::Event::Apply(raw) | watcher::Event::InitApply(raw))) => {
                    raw.parse(self.scope.resource).map(Event::Applied)
                }
                Some(Ok(watcher::Event::Delete(raw))) => raw.parse(self.scope.resource).map(Event::Deleted),
                Some(Err(error)) => match self.handle_error(&error) {
                    Some(event) => return event,
                    None => continue,
                },
                None => {
                    (self.events, self.delay) = (None, Some(RETRY.first));
                    continue;
                }
            };
            (self.failures, self.refused_since) = (0, None);
            let Some(event) = event else { continue };
            self.has_listed |= matches!(event, Event::ListDone);
            return event;
        }
    }

    fn handle_error(&mut self, error: &watcher::Error) -> Option<Event> {
        use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
        let code = match error {
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchError(status) => status.code,
            _ => 0,
        };
        self.delay = Some(RETRY.delay_with_jitter(self.failures));
        self.failures = self.failures.saturating_add(1);
        // A missing CRD is normal, and 410 only means that the watch has to list again.
        if ![404, 410].contains(&code) && self.failures.is_power_of_two() {
            tracing::warn!(resource = %self.scope.resource, %error, "the watch failed; trying again");
        }
        let event = match code {
            403 => Event::Forbidden(format!("podsmith may not list and watch {}", self.scope.resource)),
            404 => Event::NotServed,
            _ => {
                self.refused_since = None;
                return None;
            }
        };
        self.events = None;
        let is_in_grace =
            self.has_listed && self.refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL_GRACE;
        (!is_in_grace).then_some(event)
    }
}

fn start(client: &Client, scope: &Scope) -> BoxStream<'static, watcher::Result<watcher::Event<RawObject>>> {
    let api = match scope.namespace.as_str() {
        "" => Api::all_with(client.kube().clone(), &scope.resource),
        namespace => Api::namespaced_with(client.kube().clone(), namespace, &scope.resource),
    };
    watcher(api, watcher::Config::default().labels(&scope.labels).fields(&scope.fields).page_size(PAGE_SIZE)).boxed()
}

/// An object as text, with the metadata that the watcher needs. A page of parsed pods would take ten times the memory.
#[derive(Debug, Clone)]
struct RawObject {
    meta: ObjectMeta,
    text: Vec<u8>,
}

impl RawObject {
    fn parse(self, resource: Resource) -> Option<Value> {
        let skipped = |error: &_| tracing::warn!(%resource, name = self.meta.name, %error, "cannot read an object");
        let mut object: Map<_, _> = serde_json::from_slice(&self.text).inspect_err(skipped).ok()?;
        // The items of a list do not state their type.
        object.insert("apiVersion".into(), resource.api_version().into());
        object.insert("kind".into(), resource.kind.into());
        Some(object.into())
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            resource_version: Option<String>,
        }

        // A `RawValue` would fail for an event whose `object` comes before its `type`.
        let mut text = Vec::new();
        serde_transcode::transcode(deserializer, &mut serde_json::Serializer::new(&mut text))
            .map_err(D::Error::custom)?;
        text.shrink_to_fit();
        let Head { metadata: Identity { name, resource_version } } =
            serde_json::from_slice(&text).map_err(D::Error::custom)?;
        Ok(Self { meta: ObjectMeta { name, resource_version, ..ObjectMeta::default() }, text })
    }
}

impl kube::Resource for RawObject {
    type DynamicType = Resource;
    type Scope = kube::core::DynamicResourceScope;

    fn kind(resource: &Resource) -> Cow<'_, str> {
        resource.kind.into()
    }

    fn group(resource: &Resource) -> Cow<'_, str> {
        resource.group.into()
    }

    fn version(resource: &Resource) -> Cow<'_, str> {
        resource.version.into()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

#[cfg(test)]
mod tests {
    use kube::api::WatchEvent;
    use podsmith_api::resources::POD;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_event_is_parsed_whichever_of_its_keys_comes_first() {
        let pod = json!({"metadata": {"name": "é\"", "resourceVersion": "7"}, "spec": {"a": [1, -1.5, null, {}]}});
        for line in [format!(r#"{{"type":"ADDED","object":{pod}}}"#), format!(r#"{{"object":{pod},"type":"ADDED"}}"#)] {
            let WatchEvent::<RawObject>::Added(raw) = serde_json::from_str(&line).unwrap() else { panic!("{line}") };
            assert_eq!(raw.meta.resource_version.as_deref(), Some("7"));
            let whole = json!({"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"], "spec": pod["spec"]});
            assert_eq!(raw.parse(POD), Some(whole));
        }
    }
}
